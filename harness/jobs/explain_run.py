"""`explain`: where the damage is done, by which pass, the smallest model that shows it, and the ways out."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.analysis.signatures import headline
from harness.analysis.wording import about_reference, counted, listed
from harness.engine import stages
from harness.engine.pipeline import Trace
from harness.engine.session import Engine
from harness.engine.store import MODEL, Artefact
from harness.graph import reading
from harness.graph.difference import difference
from harness.jobs import assembly, bug_folder, interruption
from harness.jobs.bench import Bench, Measured
from harness.jobs.reduction import Reduced, reduce_model
from harness.jobs.workarounds import Diagnosis, as_workaround
from harness.plan.cells import Cell
from harness.results.format import Explanation, GraphDifference, Results


def explain(engine: Engine, cell: Cell, budget: float, out: Path, notes: list[str]) -> Results:
    """`budget` is in seconds, counted from when the failure has been seen."""
    engine.check_files([cell])
    bench = Bench(engine)
    diagnosis = Diagnosis(bench, cell)

    def results(verdict: str, **fields: Any) -> Results:
        return assembly.assemble(
            engine,
            bench.results(aside=False),
            bench.results(aside=True),
            job="explain",
            name=f"explain {cell.model.name}",
            notes=notes,
            verdict=verdict,
            workarounds=[as_workaround(*cure) for cure in diagnosis.ranked()],
            **fields,
        )

    def cut_short() -> Results:
        words = f"The search for the cause of {cell.model.name}'s failure was not finished."
        tried = list(diagnosis.tried.values())
        begun = [Explanation(model=cell.model.name, cell=cell.id, summary=words, tried=tried)]
        return results(words, explanations=begun) if tried else results("Nothing was explained yet.")

    with interruption.keeping(cut_short):
        failing = bench.measure(cell)
        if failing.result.status != "NG":
            words = "is OK under these versions" if failing.result.status == "OK" else "could not be tested"
            return results(f"{cell.model.name} {words}, so there is nothing to explain.")
        found = _search(diagnosis, failing, budget, out)
    reduced = f"{bug_folder.NAME}/{MODEL}" if found.bug_folder else None
    return results(found.summary, explanations=[found], reduced=reduced)


def _search(diagnosis: Diagnosis, failing: Measured, budget: float, out: Path) -> Explanation:
    engine, cell, result = diagnosis.bench.engine, failing.cell, failing.result
    deadline = time.monotonic() + budget

    def go_on() -> bool:
        return time.monotonic() < deadline

    coarse = diagnosis.locate(result.stage)
    good_side: Callable[[Cell], Cell] | None = coarse.applied if coarse and diagnosis.cures else None
    trace = engine.trace(cell)
    reduced = reduce_model(engine, trace, result, good_side, go_on)
    if coarse:
        diagnosis.refine(coarse.stage, reduced.cell if reduced else None, go_on)
    cures = diagnosis.ranked()

    details = [f"It fails at {result.stage}: {headline(result.message)}", *about_reference([result])]
    details += diagnosis.details
    if not cures:
        details.append(
            "No workaround was found: "
            + ("none of those tried works." if diagnosis.tried else "no option bears on this failure.")
        )
    if reduced:
        details += _about_reduced(reduced, bool(good_side))
        script = bug_folder.write_bug_folder(engine, reduced.cell, engine.measure(reduced.cell), out)
        details.append(f"The folder {bug_folder.NAME} has it, with its inputs and pins. {script}")
    else:
        bug_folder.clear(out)
        details.append("No reduced model was found.")
    focus = [result.node] if result.node else [*(reduced.nodes[-1:] if reduced else ())]
    same_stage = [measured for remedy, measured in cures if coarse and remedy.stage == coarse.stage]
    return Explanation(
        model=result.model,
        cell=result.id,
        stage=coarse.stage if coarse else None,
        culprits=diagnosis.culprits,
        summary=_summary(failing, coarse.stage if coarse else None, diagnosis.culprits),
        details=details,
        tried=list(diagnosis.tried.values()),
        difference=_difference(engine, trace, same_stage[0], coarse.stage, focus)
        if coarse and same_stage
        else None,
        first_wrong_tensor=reduced.first_wrong if reduced else None,
        reduced_nodes=reduced.node_count if reduced else None,
        reduced_bytes=reduced.size if reduced else None,
        bug_folder=bug_folder.NAME if reduced else None,
    )


def _summary(failing: Measured, stage: str | None, culprits: list[str]) -> str:
    cell, result = failing.cell, failing.result
    if not stage:
        return (
            f"{result.model} fails at {result.stage}, and no option that was tried changes that: no "
            "cause was found."
        )
    package = (cell.setup.simplifier if stage == "simplify" else cell.side("load").runtime) or ""
    where = "in simplify" if stage == "simplify" else "by the runtime's optimiser"
    shows = f", though it shows at {result.stage}" if result.stage != stage else ""
    cause = (
        f"It goes away without {listed(culprits)}."
        if culprits
        else "No single pass was found to be the cause."
    )
    return f"The damage is done {where}, in {package} {result.versions.get(package, '')}{shows}. {cause}"


def _about_reduced(reduced: Reduced, checked: bool) -> list[str]:
    good = "is OK on the good side" if checked else "has no good side to be checked on"
    words = [
        f"A reduced model of {counted(reduced.node_count, 'node')} and {reduced.size:,} bytes fails "
        f"in the same way, and {good}. "
        "Its first bad release may differ from the whole model's."
    ]
    words += [f"The first tensor that goes wrong is {reduced.first_wrong}."] if reduced.first_wrong else []
    words += (
        ["It holds some of your weights: with made-up ones it did not fail."] if reduced.own_weights else []
    )
    return words + (
        []
        if reduced.finished
        else ["The time budget ended the search; a larger --budget may shrink it further."]
    )


def _difference(
    engine: Engine, bad: Trace, cure: Measured, stage: str, focus: list[str]
) -> GraphDifference | None:
    def graph(trace: Trace) -> Artefact | None:
        if stage == "simplify" or not trace.loaded:
            return trace.loaded
        cell = replace(trace.cell, asked=("load",))
        step = stages.in_runtime(
            cell, "optimized", trace.provided["load"].environment, {"model": trace.loaded}, None
        )
        return engine.steps.artefact(step, engine.steps.outcome(step), "model", MODEL)

    before, after = graph(engine.trace(cure.cell)), graph(bad)
    if not before or not after:
        return None
    good_model, bad_model = (reading.read_model(engine.steps.path(artefact)) for artefact in (before, after))
    return difference(good_model, bad_model, focus)
