"""`bisect`: between two states of one model, or for every finding of a matrix."""

from dataclasses import replace

from harness.analysis import conclusions, findings, reach, recommendation
from harness.analysis.wording import counted
from harness.engine.session import Engine
from harness.jobs import assembly, interruption
from harness.jobs.bench import Bench
from harness.jobs.bisect_pair import Answer, Scope, bisect_pair
from harness.jobs.matrix_run import MatrixRun
from harness.plan.cells import Cell
from harness.results.format import CellResult, Finding, Results
from harness.spec.pins import Pin


def bisect_states(engine: Engine, good: Cell, bad: Cell, scope: Scope, notes: list[str]) -> Results:
    engine.check_files([good])
    engine.use_references([good, bad], {good.model.name: good})
    bench = Bench(engine)

    def results(answer: Answer) -> Results:
        measured = assembly.assemble(
            engine,
            bench.results(aside=False),
            bench.results(aside=True),
            job="bisect",
            name=f"bisect {good.model.name}",
            notes=notes,
            bisections=answer.bisections,
            verdict=answer.refusal or f"Measured {counted(len(bench.measured), 'set')} of versions.",
        )
        return conclusions.with_findings(measured, answer.findings)

    # A search that was cut short has not run its boundary again, so it names no release.
    with interruption.keeping(lambda: results(Answer())):
        return results(bisect_pair(bench, good, bad, scope))


def bisect_matrix(job: MatrixRun, grid: Results, every_release: bool) -> Results:
    narrower = Narrower(job, grid, every_release)
    narrowed: list[list[Finding]] = []

    def results() -> Results:
        unsearched = grid.findings[len(narrowed) :]
        return narrower.results([x for found in (*narrowed, unsearched) for x in found], job="bisect")

    with interruption.keeping(lambda: results().model_copy(update={"recommendation": None})):
        narrowed.extend(map(narrower.narrow, grid.findings))
    return results()


class Narrower:
    """Searches once for each finding, on its cheapest model, and checks the answer on the others."""

    def __init__(self, job: MatrixRun, grid: Results, every_release: bool = False) -> None:
        self._job, self._grid, self._cells = job, grid, grid.by_id()
        self.bench = Bench(job.engine)
        axes: dict[str, dict[Pin, None]] = {}
        for pin in (pin for cell in job.plan.cells for pin in cell.setup.pins):
            axes.setdefault(pin.package, {})[pin] = None
        images = {name: list(pins) for name, pins in axes.items() if any(pin.image for pin in pins)}
        self._scope = Scope(every_release, None, images)
        self._answers: list[Answer] = []

    def cost(self, cell: CellResult) -> float:
        return sum(step.seconds for x in cell.stages if (step := self._grid.step_details.get(x.step or "")))

    def narrow(self, finding: Finding) -> list[Finding]:
        ordered = sorted(finding.pairs, key=lambda pair: self.cost(self._cells[pair[1]]))
        answers: list[list[Finding]] = []
        for good, bad in ordered:
            answers.append(self.narrow_pair(self._job.specs[good], self._job.specs[bad], answers))
        return [_with_context(x, finding) for found in answers for x in found] or [finding]

    def narrow_pair(
        self, good: Cell, bad: Cell, leads: list[list[Finding]], scope: Scope | None = None
    ) -> list[Finding]:
        """`leads` are other models' answers. It searches only if none of them holds for this model."""
        for found in leads if good.model is bad.model else ():
            if confirmed := self._confirm(found, bad):
                return confirmed
        scope = replace(scope or self._scope, images=self._scope.images)
        self._answers.append(bisect_pair(self.bench, good, bad, scope))
        return [x.model_copy(update={"searched_on": bad.model.name}) for x in self._answers[-1].findings]

    def _confirm(self, found: list[Finding], cell: Cell) -> list[Finding] | None:
        """The same findings for another model, if it behaves alike on both sides of each."""
        if not found or any(finding.kind not in ("introduced", "fixed", "together") for finding in found):
            return None
        self.bench.engine.say(f"checking the boundary on {cell.model.name}")
        theirs = [self.bench.measured[key] for finding in found for key in finding.pairs[0]]
        if len({x.cell.model.variant for x in theirs}) > 1:
            return None
        ours = [x.result for x in self.bench.measure_all([replace(x.cell, model=cell.model) for x in theirs])]
        if any(
            (a.result.status, a.result.signature) != (b.status, b.signature)
            for a, b in zip(theirs, ours, strict=True)
        ):
            return None
        return [
            x.model_copy(update={"models": [bad.model], "pairs": [(good.id, bad.id)], "cells": [bad.id]})
            for x, good, bad in zip(found, ours[::2], ours[1::2], strict=True)
        ]

    def with_probes(self) -> Results:
        probes = (x.result for key, x in self.bench.measured.items() if key not in self._cells)
        return assembly.with_probes(self.bench.engine, self._grid, probes)

    def results(self, found: list[Finding], **fields: object) -> Results:
        grid = self._grid
        update = {
            "bisections": [bisection for answer in self._answers for bisection in answer.bisections],
            "notes": [*grid.notes, *dict.fromkeys(x.refusal for x in self._answers if x.refusal)],
        }
        results = self.with_probes().model_copy(update=update | fields)
        narrowed = []
        for finding in findings.merge(found, results):
            in_grid = [x.id for x in grid.cells if reach.accounts_for(finding, x, grid.environments)]
            narrowed.append(finding.model_copy(update={"cells": in_grid or finding.cells, "command": ""}))
        results = conclusions.with_findings(results, narrowed)
        return results.model_copy(update={"recommendation": recommendation.after_search(results)})


def _with_context(narrowed: Finding, of_grid: Finding) -> Finding:
    """The pair that was searched differs in few packages. What the grid showed of the others still holds."""
    if narrowed.signature != of_grid.signature:
        return narrowed
    only_with = of_grid.only_with
    if of_grid.kind == "together" and narrowed.package in of_grid.packages:
        only_with = only_with | {x: [label] for x, label in of_grid.packages.items() if x != narrowed.package}
    elif narrowed.package != of_grid.package:
        return narrowed
    cleared = list(dict.fromkeys(of_grid.cleared + narrowed.cleared))
    return narrowed.model_copy(update={"cleared": cleared, "only_with": only_with})
