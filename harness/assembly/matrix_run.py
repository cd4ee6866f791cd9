"""Measure a matrix's cells, and find what they show."""

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.assembly import measured
from harness.axes.releases import ReleaseDays
from harness.checks.measured import Measured
from harness.engine.engine import Engine
from harness.errors import InputError, nearest
from harness.plan import commands, grid, shards
from harness.plan.cells import Cell
from harness.plan.grid import Plan
from harness.probing.measurements import Measurements
from harness.probing.replay import Replay
from harness.regressions import known, reach, sharding
from harness.regressions.effort import WITHIN_GRID, Effort
from harness.regressions.findings import Finding, Unconfirmed
from harness.regressions.investigate import Investigation
from harness.regressions.neighbours import Neighbours
from harness.regressions.recommend import Columns, recommend
from harness.report import conclusions
from harness.request import idle, newest_runtimes, projects
from harness.results.format import CellResult, Results, Shard
from harness.spec.matrix import Matrix
from harness.spec.pins import SKIP
from harness.spec.releases import OWN_PYTHON


@dataclass(frozen=True)
class CellFilter:
    models: Sequence[str] = ()
    cells: Sequence[str] = ()
    shard: tuple[int, int] | None = None


def plan_matrix(engine: Engine, matrix: Matrix, float_newest: bool = False) -> Plan:
    if matrix.newest_runtimes:
        matrix = newest_runtimes.under_newest_runtimes(matrix, engine.index)
    python = next(iter(matrix.pythons), OWN_PYTHON)
    matrix = replace(
        matrix, models=tuple(x for model in matrix.models for x in engine.models_of(model, python))
    )
    plan = grid.expand(projects.built(engine, matrix), engine.index, engine.installed, float_newest)
    idle.refuse(engine, plan.cells, in_matrix=True)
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
        self.investigation = Investigation(self.measurements)
        # Images have only the order in which the matrix lists them.
        self.measurements.name_builds(
            pin for x in dict.fromkeys(x.setup for x in self.plan.cells) for pin in x.named_builds
        )

    def measure(self) -> list[Measured]:
        return self.measurements.measure(self.cells, done=lambda measured: self.done(measured.result))

    def neighbours(self) -> Neighbours:
        return Neighbours(self.measurements, self.measure(), self.axis_days())

    def findings(self, effort: Effort) -> list[Finding]:
        def work() -> list[Finding]:
            cells, days = self.measure(), self.axis_days()
            if self.selection.shard:
                sharding.prepare_merge(self.measurements, self._selected, cells, days)
            return _findings(
                self.investigation, cells, days, sharding.OF_A_SHARD if self.selection.shard else effort
            )

        found = self.investigation.conclude(work)
        return list(map(self.with_own_cells, found)) if effort.new_releases else found

    def with_own_cells(self, finding: Finding) -> Finding:
        """The finding of a search, with the matrix's cells that it accounts for in place of its probes."""
        accounted = tuple(cell.id for cell in self.marked() if reach.accounts_for(finding, cell))
        return replace(finding, cells=accounted or finding.cells)

    def columns(self) -> Columns | None:
        """None for a part of the matrix."""
        is_whole = len(self.cells) == len(self.plan.cells) and not self.selection.shard
        return Columns(self.marked(), self.axis_days()) if is_whole else None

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
        found = []
        for cell in map(self.measurements.marked, cells):
            result, matrix = known.marked(cell, self.plan.matrix.known), self.plan.matrix
            lasting = commands.lasting_flags(matrix, cell.cell, self.day) if self.day else []
            words = matrix.source, "--cell", cell.id, *lasting, *self.flags
            result.command = commands.line("run", *words)
            if cell.failures:
                result.explain_command = commands.line("explain", *words)
            found.append(result)
        return found

    def measured_so_far(self) -> list[Measured]:
        return self.measurements.measure([cell for cell in self.cells if cell in self.measurements])

    def results(self, engine: Engine, job: str) -> Results:
        """They have no findings yet."""
        matrix, shard, so_far = self.plan.matrix, self.selection.shard, self.measured_so_far()
        days = self.axis_days()
        results = measured.assemble(engine, self.measurements, self.stored(so_far), is_shard=bool(shard))
        results.job, results.name, results.matrix = job, matrix.name, matrix.source
        results.as_of = str(matrix.as_of) if matrix.as_of else None
        results.selected = len(self._selected) < len(self.plan.cells)
        results.shard = (
            Shard(index=shard[0], count=shard[1], of=sharding.identity(self._selected)) if shard else None
        )
        results.notes = list(self.plan.notes)
        if len(so_far) == len(self.plan.cells):
            results.notes += known.without_a_cell(so_far, matrix.known)
        results.unused, results.releases = unused(results.cells), self.measurements.release_days | days
        for name, cell in {cell.model.name: cell for cell in reversed(self._selected)}.items():
            if start := commands.model_arguments(cell):
                results.narrow_commands[name] = commands.line("bisect", *start)
        return results

    def cut_short(self, engine: Engine, job: str) -> Results:
        """The results of a stopped job. What the executions so far do not confirm is only suspected."""
        days, searched = self.measurements.release_days | self.axis_days(), self.investigation.so_far
        _, found = replayed([list(self.measurements)], self.measured_so_far(), days, WITHIN_GRID)
        others = (
            finding.as_suspected() if isinstance(finding.cause, Unconfirmed) else finding
            for finding in found
            if not any(finding.failure.same_as(other.failure) for other in searched)
        )
        results = self.results(engine, job)
        results.partial = True
        return conclusions.conclude(
            results, recommend(self.measurements, [*searched, *others], None, WITHIN_GRID)
        ).results


def _findings(
    investigation: Investigation, cells: Sequence[Measured], days: Mapping[str, ReleaseDays], effort: Effort
) -> list[Finding]:
    neighbours, idle = (
        Neighbours(investigation.measurements, cells, days),
        unused([cell.result for cell in cells]),
    )
    found = [*investigation.investigate(neighbours.lost(), effort), *neighbours.never_worked()]
    return [replace(x, others=replace(x.others, unused=x.others.unused or tuple(idle))) for x in found]


def replayed(
    jobs: Sequence[Sequence[Measured]],
    cells: Sequence[Measured],
    days: Mapping[str, ReleaseDays],
    effort: Effort,
) -> tuple[Measurements, list[Finding]]:
    """The findings of these cells, going by what the jobs have measured."""
    measurements, asked = Measurements(Replay(jobs, days)), [cell.cell for cell in cells]
    investigation = Investigation(measurements)
    return measurements, investigation.conclude(
        lambda: _findings(investigation, measurements.measure(asked), days, effort)
    )


def unused(cells: Sequence[CellResult]) -> list[str]:
    """The pinned packages that no stage of any cell installs."""
    tested = (cell for cell in cells if cell.status != "N/A")
    stated = {x for cell in tested for x, label in cell.pins.items() if x in cell.versions and label != SKIP}
    return sorted(stated - {name for cell in cells for name in cell.used})
