"""The claims for a grid's cells that are slower or larger than their baselines.

Such a cell is NG against the best earlier release, so a second slowdown lies between two NG cells. Each
pair of neighbours whose ratios suggest a step is therefore set against each other.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from harness.checks.check import OK, Check
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.judges.speed import timing
from harness.results.format import Window
from harness.search import bisection, claims
from harness.search.claims import Claim
from harness.search.grid import Dimension, Grid
from harness.search.lines import Boundary, MeasuredRelease
from harness.search.prober import Measurements
from harness.stages.benchmark import BENCHMARK


def in_grid(measurements: Measurements, grid: Grid) -> Iterator[Claim]:
    failures = (x for cell in grid.cells for x in cell.failures if x.stage == BENCHMARK.name)
    checks = (Check(x.stage, x.case, must_reach=True) for x in failures)
    for check in dict.fromkeys(checks):
        yield from _Metric(measurements, grid, check).claims()


@dataclass
class _Step:
    """Two neighbouring releases of an axis, on every line that has both."""

    seen: list[Boundary] = field(default_factory=list)
    unseen: list[Measured] = field(default_factory=list)
    """A cell of each line on which the two do not differ."""


@dataclass
class _Metric:
    measurements: Measurements
    grid: Grid
    check: Check

    def claims(self) -> list[Claim]:
        found = [
            claim
            for axis in self.grid.axes
            for step in self._steps(axis)
            if (claim := self._claim(axis, step))
        ]
        explained = {key for claim in found if claim.kind != "fixed" for key in claim.cells}
        return [*found, *self._gradual([x for x in self.grid.cells if x.id not in explained])]

    def _fails(self, cell: Measured) -> bool:
        found = timing.comparison(cell, self.check)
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
                        step.seen.append(self._boundary(points, after - before, is_fix))
                    else:
                        step.unseen.append(bad[1])
        return list(steps.values())

    def _boundary(self, points: Sequence[MeasuredRelease], at: int, is_fix: bool) -> Boundary:
        """`points` lead from the good release through the bad one, which is the one `at`."""
        timed = (point for point in points[at:] if point[1].result.metrics)
        run = tuple(itertools.takewhile(lambda point: self._fails(point[1]), timed))
        first, last = [run[0][0], run[-1][0]][:: -1 if is_fix else 1]
        return Boundary(
            is_fix,
            points[0][0],
            points[at][0],
            Pair(points[0][1], points[at][1], self.check),
            untestable=tuple(label for label, _ in points[1:at]),
            window=Window(first_bad=first, last_bad=last),
            run=run,
        )

    def _claim(self, axis: Dimension, step: _Step) -> Claim | None:
        for boundary in step.seen:
            if pair := timing.worsening(self.measurements, boundary.pair):
                edge = replace(boundary, pair=pair).as_edge(axis.package, self.grid.days(axis))
                claim = bisection.within_matrix(self.measurements, pair, edge)
                cells = tuple(cell.id for x in step.seen for _, cell in x.run)
                return replace(
                    claim, cells=cells, only_with={**claim.only_with, **self._only_with(axis, step)}
                )
        return None

    def _only_with(self, axis: Dimension, step: _Step) -> dict[str, list[str]]:
        place, found = self.grid.place, {}
        for other in (x for x in self.grid.axes if x != axis):
            labels = dict.fromkeys(place[x.pair.bad][other] for x in step.seen)
            if any(place[cell][other] not in labels for cell in step.unseen):
                found[str(other)] = list(labels)
        return found

    def _gradual(self, cells: Sequence[Measured]) -> Iterator[Claim]:
        """A claim that blames no release, for each baseline that some of these cells are worse than."""
        by_baseline: dict[str, list[Measured]] = {}
        for cell in cells:
            if (found := timing.comparison(cell, self.check)) and found.status == "NG":
                by_baseline.setdefault(found.baseline, []).append(cell)
        for good in (x for x in self.grid.cells if x.id in by_baseline):
            worse = by_baseline[good.id]
            claim = claims.ambiguous(Pair(good, worse[0], self.check))
            yield replace(claim, cells=tuple(x.id for x in worse))
