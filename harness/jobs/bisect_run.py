"""`bisect`: between two states of one model, or for every finding of a matrix."""

from dataclasses import replace

from harness.analysis import conclusions, findings, recommendation
from harness.analysis.wording import counted
from harness.engine.session import Engine
from harness.jobs import assembly, interruption
from harness.jobs.bench import Bench
from harness.jobs.bisect_pair import Answer, Scope, bisect_pair
from harness.jobs.matrix_run import MatrixRun
from harness.plan.cells import Cell
from harness.results import CellResult, Finding, Results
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
        found = self.narrow_pairs([(self._job.specs[good], self._job.specs[bad]) for good, bad in ordered])
        # What the grid cleared stays cleared, though the pair that was searched does not differ in it.
        return [
            x.model_copy(update={"cleared": list(dict.fromkeys(finding.cleared + x.cleared))})
            if (x.signature, x.package) == (finding.signature, finding.package)
            else x
            for x in found
        ] or [finding]

    def narrow_pairs(self, pairs: list[tuple[Cell, Cell]], scope: Scope | None = None) -> list[Finding]:
        answers: list[list[Finding]] = []
        for good, bad in pairs:
            confirmed = next(
                filter(None, (self._confirm(found, bad) for found in answers if good.model is bad.model)),
                None,
            )
            if not confirmed:
                self._answers.append(
                    bisect_pair(
                        self.bench, good, bad, replace(scope or self._scope, images=self._scope.images)
                    )
                )
                confirmed = [
                    x.model_copy(update={"searched_on": bad.model.name}) for x in self._answers[-1].findings
                ]
            answers.append(confirmed)
        return [finding for found in answers for finding in found]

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
            "notes": [*grid.notes, *(answer.refusal for answer in self._answers if answer.refusal)],
        }
        results = self.with_probes().model_copy(update=update | fields)
        narrowed = []
        for finding in findings.merge(found, results):
            in_grid = [
                x.id for x in grid.cells if x.signature == finding.signature and x.model in finding.models
            ]
            narrowed.append(finding.model_copy(update={"cells": in_grid or finding.cells, "command": ""}))
        results = conclusions.with_findings(results, narrowed)
        return results.model_copy(update={"recommendation": recommendation.after_search(results)})
