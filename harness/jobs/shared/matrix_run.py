"""Measure a matrix's cells, and find what they show."""

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.axes.releases import ReleaseDays
from harness.checks.measured import Measured
from harness.errors import InputError, nearest
from harness.jobs.shared import (
    assembly,
    conclusions,
    known,
    newest_runtimes,
    preparation,
    recommendation,
    sharding,
)
from harness.judges import matrices
from harness.pipeline.session import Engine
from harness.plan import commands, grid, shards
from harness.plan.cells import Cell
from harness.plan.grid import Plan
from harness.results.format import CellResult, Finding, Results, Shard
from harness.search.claims import Claim
from harness.search.findings import as_finding
from harness.search.prober import Measurements
from harness.search.replay import Replay
from harness.spec.matrix import Matrix
from harness.spec.pins import SKIP


@dataclass(frozen=True)
class CellFilter:
    models: Sequence[str] = ()
    cells: Sequence[str] = ()
    shard: tuple[int, int] | None = None


def plan_matrix(engine: Engine, matrix: Matrix, float_newest: bool = False) -> Plan:
    if matrix.newest_runtimes:
        matrix = newest_runtimes.under_newest_runtimes(matrix, engine.index)
    plan = grid.expand(preparation.for_test(engine, matrix), engine.index, engine.installed, float_newest)
    engine.use_references(plan.cells)
    return plan


def select(plan: Plan, selection: CellFilter) -> list[Cell]:
    names, ids = [model.name for model in plan.matrix.models], {cell.id for cell in plan.cells}
    for name in selection.models:
        if name not in names:
            raise InputError(f"--model {name}: {plan.matrix.source} has no such model", nearest(name, names))
    for wanted in selection.cells:
        if wanted not in ids:
            hint = "`run --dry-run --verbose` lists the cells; an id changes with the versions and options"
            raise InputError(f"--cell {wanted}: {plan.matrix.source} has no such cell", hint)
    return [
        x
        for x in plan.cells
        if x.model.name in (selection.models or names) and x.id in (selection.cells or ids)
    ]


@dataclass
class MatrixRun:
    measurements: Measurements
    plan: Plan
    selection: CellFilter = field(default_factory=CellFilter)
    flags: Sequence[str] = ()
    """The flags of the command line that a cell's own command needs too."""
    done: Callable[[CellResult], None] = lambda result: None
    day: datetime.date | None = None
    """For a report that is kept: today. Its commands then name what `latest` and the ranges stand for."""

    def __post_init__(self) -> None:
        self._selected = select(self.plan, self.selection)
        shard = self.selection.shard
        self.cells = shards.shard(self._selected, *shard) if shard else self._selected

    def measure(self) -> list[Measured]:
        return self.measurements.measure(self.cells, done=lambda measured: self.done(measured.result))

    def claims(self) -> list[Claim]:
        """The confirmed claims of the grid. Call it inside `Measurements.settled`."""
        cells = self.measure()
        if self.selection.shard:
            sharding.prepare_merge(self.measurements, self._selected, cells, self.axis_days())
        return claims_of(self.measurements, cells, self.axis_days(), pool_models=not self.selection.shard)

    def marked(self) -> list[Measured]:
        """The cells as they are shown, which are NG also for the checks that they lose without failing."""
        return list(map(self.measurements.marked, self.measure()))

    def axis_days(self) -> dict[str, ReleaseDays]:
        """The releases of each package whose pin differs between the cells."""
        labels: dict[str, dict[str, None]] = {}
        setups = dict.fromkeys(cell.setup for cell in self._selected)
        for pin in (pin for setup in setups for pin in (*setup.pins, *setup.frozen)):
            labels.setdefault(pin.package, {})[pin.label] = None
        relevant = {pin.package for setup in setups for pin in setup.pins}
        relevant |= {name for measured in self.measurements for name in measured.result.used}
        return {
            x: self.measurements.days(x, found)
            for x, found in labels.items()
            if len(found) > 1 and x in relevant
        }

    def stored(self, cells: Iterable[Measured]) -> list[CellResult]:
        marked = map(self.measurements.marked, cells)
        return [known.marked(x.result, self.plan.matrix.known, self._command(x.cell)) for x in marked]

    def _command(self, cell: Cell) -> str:
        lasting = commands.lasting_flags(self.plan.matrix, cell, self.day) if self.day else []
        return commands.line("run", self.plan.matrix.source, "--cell", cell.id, *lasting, *self.flags)

    def measured_so_far(self) -> list[Measured]:
        return self.measurements.measure([cell for cell in self.cells if cell in self.measurements])

    def results(self, engine: Engine, findings: Iterable[Finding], **fields: Any) -> Results:
        """`fields` are further ones of the results. Without a `recommendation`, the grid's is taken."""
        matrix, shard, cells = self.plan.matrix, self.selection.shard, self.stored(self.measured_so_far())
        firsts = {cell.model.name: cell for cell in reversed(self._selected)}
        starts = {name: commands.model_arguments(cell) for name, cell in firsts.items()}
        notes = known.without_a_cell(cells, matrix.known) if len(cells) == len(self.plan.cells) else []
        days = self.axis_days()
        results = assembly.assemble(
            engine,
            self.measurements,
            cells,
            name=matrix.name,
            matrix=matrix.source,
            as_of=matrix.as_of and str(matrix.as_of),
            selected=len(self._selected) < len(self.plan.cells),
            shard=shard and Shard(index=shard[0], count=shard[1], of=sharding.identity(self._selected)),
            notes=[*self.plan.notes, *notes, *fields.pop("notes", ())],
            unused=unused(cells),
            releases=self.measurements.release_days | days,
            narrow_commands={
                name: commands.line("bisect", *start) for name, start in starts.items() if start
            },
            **fields,
        )
        if "recommendation" in fields:
            return conclusions.with_findings(results, findings)
        return conclusions.with_findings(results, findings, recommendation=recommendation.of_results(results))

    def cut_short(self, engine: Engine, searched: Sequence[Claim] = (), **fields: Any) -> Results:
        """The results of a stopped job. What the executions so far do not confirm is only suspected."""
        _, found = replayed(
            [list(self.measurements)],
            self.measured_so_far(),
            self.measurements.release_days | self.axis_days(),
        )
        others = (
            x.as_suspected or x for x in found if not any(x.failure.same_as(y.failure) for y in searched)
        )
        return self.results(engine, map(as_finding, [*searched, *others]), partial=True, **fields)


def claims_of(
    measurements: Measurements,
    cells: Sequence[Measured],
    days: Mapping[str, ReleaseDays],
    pool_models: bool = True,
) -> list[Claim]:
    idle = tuple(unused([cell.result for cell in cells]))
    return [replace(x, unused=idle) for x in matrices.confirmed(measurements, cells, days, pool_models)]


def replayed(
    jobs: Sequence[Sequence[Measured]], cells: Sequence[Measured], days: Mapping[str, ReleaseDays]
) -> tuple[Measurements, list[Claim]]:
    """The claims of these cells, going by what the jobs have measured."""
    measurements, asked = Measurements(Replay(jobs, days)), [x.cell for x in cells]
    return measurements, measurements.settled(
        lambda: claims_of(measurements, measurements.measure(asked), days)
    )


def unused(cells: Sequence[CellResult]) -> list[str]:
    """The pinned packages that no stage of any cell installs."""
    tested = (cell for cell in cells if cell.status != "N/A")
    stated = {x for cell in tested for x, label in cell.pins.items() if x in cell.versions and label != SKIP}
    return sorted(stated - {name for cell in cells for name in cell.used})
