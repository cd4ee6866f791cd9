"""`explain`: where the damage is done, by which pass, the smallest model that shows it, and the ways out."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.assembly import interruption, measured
from harness.checks.measured import Measured, failure_of
from harness.checks.signatures import Failure
from harness.diagnosis import bug_folder, slowdown
from harness.diagnosis.bug_folder import BugFolder
from harness.diagnosis.nodes import answer
from harness.diagnosis.nodes.answer import NodeAnswer
from harness.diagnosis.reduction import Reduced, failing_node, reduce_model
from harness.diagnosis.workarounds import Diagnosis, GoodSide, as_workaround
from harness.engine import stage_steps
from harness.engine.engine import Engine
from harness.engine.store import MODEL, Artefact
from harness.engine.trace import Trace
from harness.graph import reading
from harness.graph.difference import difference
from harness.graph.flow import Flow
from harness.plan.cells import Cell
from harness.probing.budget import Budget
from harness.probing.measurements import Measurements
from harness.regressions import known
from harness.report.evidence import about_reference
from harness.results.format import Explanation, GraphDifference, Results, WrongNode
from harness.spec.matrix import Known
from harness.stages import registry
from harness.stages.base import Role, Stage
from harness.words import counted, headline, listed


def explain(
    engine: Engine,
    cell: Cell,
    budget: Budget,
    out: BugFolder,
    notes: list[str],
    entries: Sequence[Known] = (),
    about: Failure | None = None,
    good: GoodSide | None = None,
) -> Results:
    """Of several failures it explains `about`, or else the first that is not among the `known` `entries`."""
    engine.check_files([cell])
    measurements = Measurements(engine)

    def results(
        verdict: str, diagnosis: Diagnosis | None = None, explanation: Explanation | None = None
    ) -> Results:
        found = measured.of_search(engine, measurements, "explain", f"explain {cell.model.name}")
        found.notes, found.verdict = notes, verdict
        if diagnosis and explanation:
            found.explanations = [explanation]
            found.workarounds = [as_workaround(*cure, for_cell=cell.id) for cure in diagnosis.ranked()]
            found.reduced = f"{explanation.bug_folder}/{MODEL}" if explanation.reduced_nodes else None
        return found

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
    diagnosis = Diagnosis(measurements, failing, failure, engine.pass_names, good)

    def cut_short() -> Results:
        words = f"The search for the cause of {cell.model.name}'s failure was not finished."
        begun = Explanation(
            model=cell.model.name, cell=cell.id, summary=words, tried=list(diagnosis.tried.values())
        )
        return results(words, diagnosis, begun)

    with interruption.keeping(cut_short):
        found = _search(engine, diagnosis, budget, out)
    return results(found.summary, diagnosis, found)


def _first_unknown(failing: Measured, entries: Sequence[Known]) -> Failure:
    """Of a cell's failures, the first that `known` does not cover, or else the first."""
    failed = [x for x in known.marked(failing, entries).stages if x.status == "NG"]
    return failure_of(min(failed, key=lambda stage: stage.known))


def _search(engine: Engine, diagnosis: Diagnosis, budget: Budget, out: BugFolder) -> Explanation:
    budget.start()
    go_on = functools.partial(budget.allows, "the cause")
    if diagnosis.failure.stage == registry.BENCHMARK.name:
        return slowdown.search(engine, diagnosis, go_on, out)
    coarse = diagnosis.locate()
    cure = coarse if diagnosis.cures else None
    stage = diagnosis.cell.stage(coarse.stage) if coarse else None
    trace = engine.trace(diagnosis.cell).deciding(diagnosis.failure.stage)
    wrong = answer.first_wrong_node(engine, trace, diagnosis, go_on)
    diagnosis.node = wrong.node.name if wrong.node else ""
    reduced = reduce_model(engine, trace, diagnosis, cure, wrong.trail, go_on)
    if stage:
        diagnosis.refine(stage.name, reduced.cell if reduced else None, go_on)
    if not wrong.node and (named := _named_node(engine, trace, diagnosis, reduced)):
        wrong = replace(wrong, node=named, words=[])
    node = failing_node(trace, diagnosis.failure.stage) or diagnosis.node
    focus = [node] if node else reduced.nodes[-1:] if reduced else []
    return Explanation(
        model=diagnosis.failing.model,
        cell=diagnosis.failing.id,
        signature=diagnosis.failure.signature,
        stage=stage.name if stage else None,
        culprits=diagnosis.culprits,
        summary=_summary(engine, diagnosis, stage, wrong),
        details=[*_about_failure(diagnosis, wrong), *_write_reduced(engine, diagnosis, reduced, out)],
        tried=list(diagnosis.tried.values()),
        difference=_difference(engine, trace, diagnosis, stage, focus),
        first_wrong_tensor=next(iter(wrong.trail), None),
        node=wrong.node,
        tensor_errors=wrong.errors,
        **_reduced_fields(reduced, out),
    )


def _named_node(
    engine: Engine, trace: Trace, diagnosis: Diagnosis, reduced: Reduced | None
) -> WrongNode | None:
    """The only node that is left, or the one that the error names."""
    is_alone = reduced and len(reduced.nodes) == 1
    wanted = reduced.nodes[0] if reduced and is_alone else failing_node(trace, diagnosis.failure.stage)
    # Where a pass makes the node fail, the node is not the cause.
    if (
        not wanted
        or (diagnosis.cures and not is_alone)
        or not trace.original
        or not trace.original.is_small_onnx
    ):
        return None
    flow = Flow(reading.read_model(engine.path(trace.original)))
    nodes = (node for node in flow.model.graph.node if wanted == (node.name or node.output[0]))
    return next((answer.described(flow, next(filter(None, node.output))) for node in nodes), None)


def _reduced_fields(reduced: Reduced | None, out: BugFolder) -> dict[str, Any]:
    if not reduced:
        return {}
    sizes = {
        "reduced_nodes": reduced.node_count,
        "reduced_bytes": reduced.size,
        "reduced_operators": reduced.operators,
    }
    return {"bug_folder": out.name(reduced.is_private), **sizes}


def _about_failure(diagnosis: Diagnosis, wrong: NodeAnswer) -> list[str]:
    failure = diagnosis.failure
    words = [f"It fails at {failure.stage}: {headline(failure.message)}"]
    if registry.role_of(failure.stage) is Role.COMPARE:
        words += about_reference([diagnosis.failing.result])
    why_none = "none of those tried works." if diagnosis.tried else "no option could change this failure."
    return [
        *words,
        *wrong.words,
        *diagnosis.details,
        *([] if diagnosis.cures else [f"No workaround was found: {why_none}"]),
    ]


def _write_reduced(
    engine: Engine, diagnosis: Diagnosis, reduced: Reduced | None, out: BugFolder
) -> list[str]:
    if not reduced:
        return ["No reduced model was found."]
    script = bug_folder.of_failure(engine, reduced, diagnosis.failure, out)
    return [*_about_reduced(reduced, diagnosis.good), f"It was saved with its inputs and pins. {script}"]


def _summary(engine: Engine, diagnosis: Diagnosis, stage: Stage | None, wrong: NodeAnswer) -> str:
    result, failed_at = diagnosis.failing.result, diagnosis.failure.stage
    at_node = f" The first node that goes wrong is {answer.in_words(wrong.node)}." if wrong.node else ""
    if not stage and wrong.node:
        return f"No option that was tried changes how {result.model} fails at {failed_at}.{at_node}"
    if not stage:
        nothing = "no option that was tried changes that: no cause was found"
        return f"{result.model} fails at {failed_at}, and {nothing}."
    package = diagnosis.cell.package(stage)
    good = diagnosis.good and engine.resolve(diagnosis.good.cell)
    # Then another package changed what this one does.
    is_unchanged = good and good.labels_of(package) == diagnosis.failing.versions.labels_of(package)
    tool = "" if is_unchanged else f", in {package} {result.versions.get(package, '')}"
    shows = f", though it shows at {failed_at}" if failed_at != stage.name else ""
    culprits = listed(diagnosis.culprits)
    cause = f"It goes away without {culprits}." if culprits else "No single pass was found to be the cause."
    return f"The damage is done {stage.where()}{tool}{shows}. {cause}" + at_node


def _about_reduced(reduced: Reduced, good: GoodSide | None) -> list[str]:
    ways = [reduced.good and f"under {reduced.good.name}", reduced.cure and "with the workaround"]
    passes = f", and is OK {listed(x for x in ways if x)}" if any(ways) else ""
    words = [
        f"A reduced model of {counted(reduced.node_count, 'node')} and {reduced.size:,} bytes fails "
        f"in the same way{passes}."
    ]
    if not reduced.good:
        unlike = f"It was not seen to be OK under {good.name}, so its" if good else "Its"
        words.append(f"{unlike} first bad release may differ from the whole model's.")
    if reduced.is_private:
        words.append("It has your own weights and inputs: with made-up ones it did not fail.")
    if not reduced.finished:
        words.append("The time budget ended the search; a larger --budget may shrink it further.")
    return words


def _difference(
    engine: Engine, bad: Trace, diagnosis: Diagnosis, stage: Stage | None, focus: list[str]
) -> GraphDifference | None:
    """From a graph that works to the one that fails.

    Leaving out one pass shows just what that does. Leaving out a quantiser would change nearly every node.
    """
    failed_at = diagnosis.failure.stage
    good, is_one_pass = diagnosis.good, stage and diagnosis.culprits and not stage.precision
    made = engine.trace(good.cell).deciding(failed_at).model if good and not is_one_pass else None
    if good and made and bad.model and made != bad.model and made.entry == MODEL:
        found = _between(engine, made, bad.model, focus)
        found.good = good.name
        return found
    cure = next((x for remedy, x in diagnosis.ranked() if stage and remedy.stage == stage.name), None)
    if not stage or not cure:
        return None
    before, after = (
        _graph(engine, trace, stage) for trace in (engine.trace(cure.cell).deciding(failed_at), bad)
    )
    return _between(engine, before, after, focus) if before and after else None


def _graph(engine: Engine, trace: Trace, stage: Stage) -> Artefact | None:
    if stage.role.makes_model or not trace.model:
        return trace.model
    if not trace.cell.runtime.shows_optimised_graph:
        return None
    environment, inputs = trace.provided[stage.name].environment, {"model": trace.model}
    step = stage_steps.of_stage(trace.cell, stage, environment, inputs, {}, action="optimized")
    return engine.made_by(step, "model", MODEL)


def _between(engine: Engine, before: Artefact, after: Artefact, focus: list[str]) -> GraphDifference:
    good_model, bad_model = (reading.read_model(engine.path(artefact)) for artefact in (before, after))
    return difference(good_model, bad_model, focus)
