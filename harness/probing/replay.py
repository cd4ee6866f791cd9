"""A prober that answers from what was measured before, and executes nothing."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from harness.axes.releases import ReleaseDays
from harness.checks.measured import Measured
from harness.plan.cells import Cell
from harness.plan.versions import Versions
from harness.probing.prober import Prober
from harness.results.format import CellResult
from harness.spec.pins import label_order
from harness.spec.releases import Release


class Replay(Prober):
    """A cell that none of the jobs has measured is N/A."""

    width = 1

    def __init__(self, jobs: Sequence[Sequence[Measured]], days: Mapping[str, ReleaseDays]) -> None:
        """Where several jobs have measured a cell, the first of them counts."""
        self._jobs = [{_name(x.cell): x for x in job} for job in jobs]
        self._known = {name: x for job in reversed(self._jobs) for name, x in job.items()}
        self._days = days

    def measure(
        self, cells: Sequence[Cell], fresh: bool = False, done: Callable[[Measured], None] = lambda _: None
    ) -> list[Measured]:
        names = [_name(cell) for cell in cells]
        # The cells of one job were measured on one machine, under the same variables.
        if fresh and (job := next((x for x in reversed(self._jobs) if x.keys() >= set(names)), None)):
            self._known |= {name: job[name] for name in names}
        found = [
            replace(self._known[name], cell=cell) if name in self._known else _untested(cell)
            for name, cell in zip(names, cells, strict=True)
        ]
        for measured in found:
            done(measured)
        return found

    def resolve(self, cell: Cell) -> Versions:
        return self.measure([cell])[0].versions

    def releases(self, package: str, until: datetime.date | None = None) -> list[Release]:
        return [
            Release(label, datetime.date.fromisoformat(day) if day else None, False, False, {})
            for label, day in self._days.get(package, {}).items()
            if label_order(label)
        ]


def _name(cell: Cell) -> str:
    return cell.origin or cell.id


def _untested(cell: Cell) -> Measured:
    return Measured(cell, CellResult(id=cell.id, model=cell.model.name, status="N/A"), {})
