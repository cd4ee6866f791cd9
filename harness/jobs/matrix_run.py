"""Run a matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from harness.analysis import conclusions, drift, findings
from harness.engine.session import Engine
from harness.errors import InputError, nearest
from harness.jobs import assembly, commands, holds, interruption, sharding
from harness.plan import grid, shards
from harness.plan.cells import Cell
from harness.plan.grid import Plan
from harness.results.format import CellResult, Results, Shard
from harness.spec.matrix import Matrix


@dataclass(frozen=True)
class Selection:
    models: Sequence[str] = ()
    cells: Sequence[str] = ()
    shard: tuple[int, int] | None = None


def plan_matrix(engine: Engine, matrix: Matrix, float_newest: bool = False) -> Plan:
    plan = grid.expand(matrix, engine.index, engine.installed, float_newest)
    engine.use_references(plan.cells)
    return plan


def select(plan: Plan, selection: Selection) -> list[Cell]:
    names, ids = [model.name for model in plan.matrix.models], {cell.id for cell in plan.cells}
    for name in selection.models:
        if name not in names:
            raise InputError(f"--model {name}: {plan.matrix.source} has no such model", nearest(name, names))
    for wanted in selection.cells:
        if wanted not in ids:
            hint = "`run --dry-run` lists the cells; an id changes with the cell's versions and options"
            raise InputError(f"--cell {wanted}: {plan.matrix.source} has no such cell", hint)
    return [
        x
        for x in plan.cells
        if x.model.name in (selection.models or names) and x.id in (selection.cells or ids)
    ]


@dataclass
class MatrixRun:
    engine: Engine
    plan: Plan
    selection: Selection = field(default_factory=Selection)
    flags: Sequence[str] = ()
    """Those of the command line that a repeat needs too."""

    def __post_init__(self) -> None:
        self._selected = select(self.plan, self.selection)
        shard = self.selection.shard
        self.cells = shards.shard(self._selected, *shard) if shard else self._selected
        self._shard = shard and Shard(index=shard[0], count=shard[1], of=sharding.identity(self._selected))
        self.specs = {cell.id: cell for cell in self.plan.cells}
        self._measured: dict[str, CellResult] = {}
        self._probes: dict[str, CellResult] = {}

    def run(self, done: Callable[[CellResult], None] = lambda result: None) -> Results:
        def note(result: CellResult) -> None:
            command = commands.line("run", self.plan.matrix.source, "--cell", result.id, *self.flags)
            update = {"known": assembly.mark_known(result, self.plan.matrix), "command": command}
            self._measured[result.id] = result.model_copy(update=update)
            done(self._measured[result.id])

        self.engine.check_files(self.cells)
        with interruption.keeping(lambda: conclusions.conclude(self.results(partial=True))):
            self.engine.measure_all(self.cells, note)
            self._hold_what_moved()
        return conclusions.conclude(self.results())

    def results(self, partial: bool = False) -> Results:
        matrix = self.plan.matrix
        cells = [self._measured[cell.id] for cell in self.cells if cell.id in self._measured]
        firsts = {cell.model.name: cell for cell in reversed(self._selected)}
        starts = {name: commands.model_arguments(cell) for name, cell in firsts.items()}
        releases = assembly.axis_releases(self.engine, self._selected)
        for package in self._moved_alone():
            releases.setdefault(package, assembly.releases_of(self.engine, package))
        whole = len(cells) == len(self.plan.cells)
        return assembly.assemble(
            self.engine,
            cells,
            list(self._probes.values()),
            name=matrix.name,
            matrix=matrix.source,
            as_of=matrix.as_of and str(matrix.as_of),
            partial=partial,
            selected=len(self._selected) < len(self.plan.cells),
            shard=self._shard,
            notes=[*self.plan.notes, *(assembly.idle_known(cells, matrix) if whole else ())],
            releases=releases,
            narrow_commands={
                name: commands.line("bisect", *start) for name, start in starts.items() if start
            },
        )

    def _moved_alone(self) -> set[str]:
        """Unpinned packages that a probe may have singled out, so that their releases are needed."""
        known = self._measured | self._probes
        pairs = ((known[x] for x in probe.holds) for probe in self._probes.values() if probe.holds)
        moves = (drift.moved(one, other, self.engine.environments, one.pins) for one, other in pairs)
        return {name for moved in moves for name in moved}

    def _hold_what_moved(self) -> None:
        """Try each boundary again with the unpinned packages held, where they moved with the axis."""
        beside = sharding.neighbours(self.engine, self._selected, self._measured) if self._shard else []
        neighbours = self.engine.measure_all(beside)
        self._probes |= {cell.id: cell for cell in neighbours}
        while True:
            results = self.results()
            cells = sorted([*results.cells, *neighbours], key=lambda cell: cell.position)
            wanted = findings.wanted_probes(results.model_copy(update={"cells": cells}), bool(self._shard))
            if not wanted:
                return
            known = results.by_id()
            held = [
                holds.held_like(self.specs[base], known[other], self.engine.environments)
                for base, other in wanted
            ]
            for pair, cell, result in zip(wanted, held, self.engine.measure_all(held), strict=True):
                probe = result.model_copy(
                    update={
                        "id": "-".join(pair),
                        "holds": pair,
                        "command": commands.explain_command(cell, result),
                    }
                )
                self._probes[probe.id], self.specs[probe.id] = probe, cell
