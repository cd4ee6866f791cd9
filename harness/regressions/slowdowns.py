"""Choose the pairs for a grid's cells that are slower or larger than their baselines.

Such a cell is NG against the best earlier release, so a second slowdown lies between two NG cells. Each
pair of neighbours whose ratios suggest a step is therefore set against each other.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from harness.checks.check import OK, Check
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.probing.measurements import Measurements
from harness.regressions import compare
from harness.regressions.compare import InGrid, Lost
from harness.search import timing
from harness.search.grid import Dimension, Grid
from harness.search.lines import MeasuredRelease, Transition


def in_grid(measurements: Measurements, grid: Grid) -> Iterator[Lost]:
    failures = (x for cell in grid.cells for x in cell.failures if x.is_timing)
    checks = (Check(x.stage, x.case, must_reach=True) for x in failures)
    for check in dict.fromkeys(checks):
        yield from _Metric(measurements, grid, check).lost()


@dataclass
class _Step:
    """Two neighbouring releases of an axis, on every line that has both."""

    seen: list[Transition] = field(default_factory=list)
    unseen: list[Measured] = field(default_factory=list)
    """A cell of each line on which the two do not differ."""


@dataclass
class _Metric:
    measurements: Measurements
    grid: Grid
    check: Check

    def lost(self) -> list[Lost]:
        steps = ((axis, step) for axis in self.grid.axes for step in self._steps(axis))
        found = [lost for axis, step in steps if (lost := self._at_step(axis, step))]
        onwards = (lost.grid for lost in found if lost.grid and not lost.grid.boundaries[0].is_fix)
        explained = {key for grid in onwards for key in grid.cells}
        return [*found, *self._gradual([cell for cell in self.grid.cells if cell.id not in explained])]

    def _fails(self, cell: Measured) -> bool:
        found = cell.comparison(self.check)
        return bool(found and found.status == "NG")

    def _steps(self, axis: Dimension) -> list[_Step]:
        steps: dict[tuple[str, str], _Step] = {}
        for line in self.grid.lines(axis, self.check):
            timed = [at for at, (_, cell) in enumerate(line) if cell.result.metrics]
            for before, after in itertools.pairwise(timed):
                onwards, back = line[before:], line[after::-1]
                for points, is_fix in ((onwards, False), (back, True)):
                    good, bad = points[0], points[after - before]
                    step = steps.setdefault((good[0], bad[0]), _Step())
                    counts = not is_fix or good[1].verdict(self.check) == OK  # A fix has to be OK again.
                    if counts and timing.seems_worse(Pair(good[1], bad[1], self.check)):
                        step.seen.append(self._transition(points, after - before, is_fix))
                    else:
                        step.unseen.append(bad[1])
        return list(steps.values())

    def _transition(self, points: Sequence[MeasuredRelease], at: int, is_fix: bool) -> Transition:
        """`points` lead from the good release through the bad one, which is the one `at`."""
        timed = (point for point in points[at:] if point[1].result.metrics)
        run = tuple(itertools.takewhile(lambda point: self._fails(point[1]), timed))
        return Transition(
            is_fix,
            points[0][0],
            points[at][0],
            Pair(points[0][1], points[at][1], self.check),
            untestable=tuple(label for label, _ in points[1:at]),
            window=tuple(label for label, _ in (reversed(run) if is_fix else run)),
            run=run,
        )

    def _at_step(self, axis: Dimension, step: _Step) -> Lost | None:
        for transition in step.seen:
            pair = timing.worsening(self.measurements, transition.pair)
            if pair and (lost := compare.lost_check(pair.good, pair.bad, self.check)):
                boundary = replace(transition, pair=pair).as_boundary(axis.package, self.grid.days(axis))
                cells = tuple(cell.id for seen in step.seen for _, cell in seen.run)
                return replace(lost, grid=InGrid(cells, (boundary,), only_with=self._only_with(axis, step)))
        return None

    def _only_with(self, axis: Dimension, step: _Step) -> dict[str, list[str]]:
        place, found = self.grid.place, {}
        for other in (x for x in self.grid.axes if x != axis):
            labels = dict.fromkeys(place[x.pair.bad][other] for x in step.seen)
            if any(place[cell][other] not in labels for cell in step.unseen):
                found[str(other)] = list(labels)
        return found

    def _gradual(self, cells: Sequence[Measured]) -> Iterator[Lost]:
        """A pair for each baseline that some of these cells are worse than. It crosses no one boundary."""
        by_baseline: dict[str, list[Measured]] = {}
        for cell in cells:
            if (found := cell.comparison(self.check)) and found.status == "NG":
                by_baseline.setdefault(found.baseline, []).append(cell)
        for good in (cell for cell in self.grid.cells if cell.id in by_baseline):
            worse = by_baseline[good.id]
            direct = Pair(good, worse[0], self.check)
            direct = direct if timing.holds(direct) else timing.directly(self.measurements, direct)
            if lost := compare.lost_check(direct.good, direct.bad, self.check):
                yield replace(lost, grid=InGrid(tuple(cell.id for cell in worse)))
