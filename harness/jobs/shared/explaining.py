"""`explain`: where the damage is done, by which pass, the smallest model that shows it, and the ways out."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.checks.measured import Measured, failure_of
from harness.checks.signatures import Failure
from harness.diagnosis import bug_folder, slowdown
from harness.diagnosis.reduction import Reduced, failing_node, reduce_model
from harness.diagnosis.workarounds import Diagnosis, as_workaround
from harness.engine import stage_steps
from harness.engine.store import MODEL, Artefact
from harness.engine.trace import Trace
from harness.graph import reading
from harness.graph.difference import difference
from harness.jobs.shared import assembly, interruption, known
from harness.pipeline.session import Engine
from harness.plan.cells import Cell
from harness.results.format import Explanation, GraphDifference, Results
from harness.search.prober import Measurements
from harness.search.wording import about_reference
from harness.spec.matrix import Known
from harness.stages import registry
from harness.stages.base import Role, Stage
from harness.words import counted, headline, listed


def explain(
    engine: Engine,
    cell: Cell,
    budget: float,
    out: Path,
    notes: list[str],
    entries: Sequence[Known] = (),
    about: Failure | None = None,
) -> Results:
    """`budget` is in seconds from when the failure is seen.

    Of several failures it explains `about`, or else the first that is not among the `known` `entries`.
    """
    engine.check_files([cell])
    measurements = Measurements(engine)

    def results(verdict: str, diagnosis: Diagnosis | None = None, **fields: Any) -> Results:
        cures = diagnosis.ranked() if diagnosis else []
        workarounds = [as_workaround(*cure).model_copy(update={"for_cell": cell.id}) for cure in cures]
        job = {"job": "explain", "name": f"explain {cell.model.name}", "notes": notes, "verdict": verdict}
        return assembly.of_search(engine, measurements, workarounds=workarounds, **job, **fields)

    with interruption.keeping(lambda: results("Nothing was explained yet.")):
        if cell.has(Role.BENCHMARK) and not cell.baselines:
            cell = slowdown.against_earlier_releases(measurements, cell)
        failing = measurements.one(cell)
    if not failing.failures:
        words = "is OK under these versions" if failing.result.status == "OK" else "could not be tested"
        return results(f"{cell.model.name} {words}, so there is nothing to explain.")
    failure = next(
        (x for x in failing.failures if about and x.same_as(about)), _first_unknown(failing, entries)
    )
    diagnosis = Diagnosis(measurements, failing, failure, engine.pass_names)

    def cut_short() -> Results:
        words = f"The search for the cause of {cell.model.name}'s failure was not finished."
        begun = Explanation(
            model=cell.model.name, cell=cell.id, summary=words, tried=list(diagnosis.tried.values())
        )
        return results(words, diagnosis, explanations=[begun])

    with interruption.keeping(cut_short):
        found = _search(engine, diagnosis, budget, out)
    reduced = f"{found.bug_folder}/{MODEL}" if found.reduced_nodes else None
    return results(found.summary, diagnosis, explanations=[found], reduced=reduced)


def _first_unknown(failing: Measured, entries: Sequence[Known]) -> Failure:
    """Of a cell's failures, the first that `known` does not cover, or else the first."""
    failed = [x for x in known.marked(failing.result, entries, "").stages if x.status == "NG"]
    return failure_of(failing.result, min(failed, key=lambda stage: stage.known))


def _search(engine: Engine, diagnosis: Diagnosis, budget: float, out: Path) -> Explanation:
    deadline = time.monotonic() + budget

    def go_on() -> bool:
        return time.monotonic() < deadline

    if diagnosis.failure.stage == registry.BENCHMARK.name:
        return slowdown.search(engine, diagnosis, go_on, out)
    coarse = diagnosis.locate()
    cure = coarse if diagnosis.cures else None
    stage = diagnosis.cell.stage(coarse.stage) if coarse else None
    trace = engine.trace(diagnosis.cell)
    reduced = reduce_model(engine, trace, diagnosis, cure, go_on)
    if stage:
        diagnosis.refine(stage.name, reduced.cell if reduced else None, go_on)
    node = failing_node(trace, diagnosis.failure.stage)
    focus = [node] if node else reduced.nodes[-1:] if reduced else []
    return Explanation(
        model=diagnosis.failing.model,
        cell=diagnosis.failing.id,
        signature=diagnosis.failure.signature,
        stage=stage.name if stage else None,
        culprits=diagnosis.culprits,
        summary=_summary(diagnosis, stage),
        details=[*_about_failure(diagnosis), *_write_reduced(engine, diagnosis, reduced, bool(cure), out)],
        tried=list(diagnosis.tried.values()),
        difference=_difference(engine, trace, diagnosis, stage, focus) if stage else None,
        **_reduced_fields(reduced),
    )


def _reduced_fields(reduced: Reduced | None) -> dict[str, Any]:
    if not reduced:
        return {}
    sizes = {"reduced_nodes": reduced.node_count, "reduced_bytes": reduced.size}
    return {"first_wrong_tensor": reduced.first_wrong, "bug_folder": bug_folder.name_of(reduced), **sizes}


def _about_failure(diagnosis: Diagnosis) -> list[str]:
    failure = diagnosis.failure
    words = [f"It fails at {failure.stage}: {headline(failure.message)}"]
    if registry.role_of(failure.stage) is Role.COMPARE:
        words += about_reference([diagnosis.failing.result])
    why_none = "none of those tried works." if diagnosis.tried else "no option could change this failure."
    return [
        *words,
        *diagnosis.details,
        *([] if diagnosis.cures else [f"No workaround was found: {why_none}"]),
    ]


def _write_reduced(
    engine: Engine, diagnosis: Diagnosis, reduced: Reduced | None, checked: bool, out: Path
) -> list[str]:
    if not reduced:
        bug_folder.clear(out)
        return ["No reduced model was found."]
    script = bug_folder.of_failure(engine, reduced, diagnosis.failure, out)
    return [*_about_reduced(reduced, checked), f"It was saved with its inputs and pins. {script}"]


def _summary(diagnosis: Diagnosis, stage: Stage | None) -> str:
    result, failed_at = diagnosis.failing.result, diagnosis.failure.stage
    if not stage:
        nothing = "no option that was tried changes that: no cause was found"
        return f"{result.model} fails at {failed_at}, and {nothing}."
    package = diagnosis.cell.package(stage)
    shows = f", though it shows at {failed_at}" if failed_at != stage.name else ""
    culprits = listed(diagnosis.culprits)
    cause = f"It goes away without {culprits}." if culprits else "No single pass was found to be the cause."
    return (
        f"The damage is done {stage.where()}, in {package} {result.versions.get(package, '')}{shows}. {cause}"
    )


def _about_reduced(reduced: Reduced, checked: bool) -> list[str]:
    good = "is OK with the workaround" if checked else "no workaround was there to check it with"
    words = [
        f"A reduced model of {counted(reduced.node_count, 'node')} and {reduced.size:,} bytes fails "
        f"in the same way, and {good}. "
        "Its first bad release may differ from the whole model's."
    ]
    words += [f"The first tensor that goes wrong is {reduced.first_wrong}."] if reduced.first_wrong else []
    words += ["It has your own weights and inputs: with made-up ones it did not fail."] * reduced.is_private
    return words + (
        []
        if reduced.finished
        else ["The time budget ended the search; a larger --budget may shrink it further."]
    )


def _difference(
    engine: Engine, bad: Trace, diagnosis: Diagnosis, stage: Stage, focus: list[str]
) -> GraphDifference | None:
    """From the graph with the stage's cheapest workaround to the graph that fails."""

    def graph(trace: Trace) -> Artefact | None:
        if stage.role.makes_model or not trace.model:
            return trace.model
        if not trace.cell.runtime.shows_optimised_graph:
            return None
        environment, inputs = trace.provided[stage.name].environment, {"model": trace.model}
        step = stage_steps.of_stage(trace.cell, stage, environment, inputs, {}, action="optimized")
        return engine.steps.artefact(step, engine.steps.outcome(step), "model", MODEL)

    cure = next((measured for remedy, measured in diagnosis.ranked() if remedy.stage == stage.name), None)
    before, after = (graph(engine.trace(cure.cell)), graph(bad)) if cure else (None, None)
    if not before or not after:
        return None
    good_model, bad_model = (reading.read_model(engine.steps.path(artefact)) for artefact in (before, after))
    return difference(good_model, bad_model, focus)
