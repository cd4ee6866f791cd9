"""The claims that a matrix's cells support. The grid chooses the pairs, and `search` judges each of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from harness.axes.releases import rank
from harness.checks import signatures
from harness.checks.check import OK, Check
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.search import bisection, claims
from harness.search.claims import Claim
from harness.search.grid import Dimension, Grid
from harness.search.lines import Boundary
from harness.search.prober import Measurements
from harness.spec.pins import SKIP
from harness.stages import registry

Failing = Sequence[tuple[Measured, Check, Failure]]
"""The checks that a grid's cells do not pass."""
Region = dict[Dimension, set[str]]
"""The part of a grid that a claim accounts for: on each of these axes, these values."""


def claims_in(measurements: Measurements, grid: Grid, failing: Failing) -> list[Claim]:
    """They are not confirmed yet."""
    return [claim for bug in _bugs(measurements, grid, failing) for claim in bug.claims()]


def every_boundary(measurements: Measurements, grid: Grid, failing: Failing) -> Iterator[Claim]:
    """A claim for each line's boundary by itself. A shard needs that, as it cannot know which one counts."""
    for bug in _bugs(measurements, grid, failing):
        for front in bug.fronts:
            yield from (bug.judge(front.axis, x) for x in (*front.boundaries, *front.wider))


def _bugs(measurements: Measurements, grid: Grid, failing: Failing) -> Iterator["_Bug"]:
    kinds = signatures.kinds(failure for _, _, failure in failing)
    groups: dict[tuple[Check, str], dict[Measured, Failure]] = {}
    for cell, check, failure in failing:
        groups.setdefault((check, kinds[failure.signature]), {}).setdefault(cell, failure)
    found = {x: {axis: grid.boundaries(axis, x) for axis in grid.axes} for x in {x for x, _ in groups}}
    for (check, _), cells in groups.items():
        yield _Bug(measurements, grid, check, cells, found[check])


@dataclass(eq=False)
class _Front:
    """One boundary of an axis, as it was seen on several lines."""

    axis: Dimension
    boundaries: list[Boundary] = field(default_factory=list)
    wider: list[Boundary] = field(default_factory=list)
    """From lines with a gap, which say the same less exactly."""

    @property
    def run(self) -> list[Measured]:
        return [cell for boundary in (*self.boundaries, *self.wider) for _, cell in boundary.run]


class _Bug:
    """The cells of one grid that have the same failure."""

    def __init__(
        self,
        measurements: Measurements,
        grid: Grid,
        check: Check,
        failing: dict[Measured, Failure],
        boundaries: dict[Dimension, list[Boundary]],
    ) -> None:
        self._measurements, self._grid, self._check, self._failing = measurements, grid, check, failing
        self._good = grid.good(check)
        self.fronts = [
            front
            for axis, found in boundaries.items()
            for front in self._fronts(axis, [x for x in found if x.pair.bad in failing])
        ]

    def _fronts(self, axis: Dimension, boundaries: list[Boundary]) -> list[_Front]:
        alike: dict[tuple[bool, str, str], _Front] = {}
        for x in boundaries:
            alike.setdefault((x.is_fix, x.good, x.bad), _Front(axis)).boundaries.append(x)
        spans = {key: sorted(rank(label, self._grid.days(axis)) for label in key[1:]) for key in alike}
        for key, (low, high) in spans.items():
            inner = (
                x for x in alike if x != key and x[0] == key[0] and low <= spans[x][0] <= spans[x][1] <= high
            )
            if narrower := next(inner, None):
                front = alike.pop(key)
                alike[narrower].wider += [*front.boundaries, *front.wider]
        return list(alike.values())

    def judge(self, axis: Dimension, boundary: Boundary) -> Claim:
        edge = boundary.as_edge(axis.package, self._grid.days(axis))
        return bisection.within_matrix(self._measurements, boundary.pair, edge)

    def _claim(self, front: _Front) -> Claim:
        """Pairs across which nothing else moved need no probe, and all of them are evidence."""
        clean = [x for x in front.boundaries if [c.name for c in x.pair.changes] == [front.axis.package]]
        claim = self.judge(front.axis, (clean or front.boundaries)[0])
        if not clean or len(claim.edges) != 1:
            return claim
        return replace(claim, edges=(replace(claim.edges[0], pairs=tuple(x.pair for x in clean)),))

    def claims(self) -> list[Claim]:
        alone = {front: self._claim(front) for front in self.fronts}
        own = {x: claim for x, claim in alone.items() if [e.package for e in claim.edges] == [x.axis.package]}
        joint = self._joint([front for front, claim in own.items() if claim.kind == "introduced"])
        found = [
            (self._together({x: own[x] for x in group}, corner), self._region(group))
            for group, corner in joint
        ]
        joined = {front for group, _ in joint for front in group}
        found += [(claim, self._region([front])) for front, claim in alone.items() if front not in joined]
        for cell in self._failing:
            if not any(self._inside(cell, region) for _, region in found):
                found.append(self._claim_without_ok_neighbour(cell))
        suspected = {axis for _, region in found for axis in region}
        return [self._in_context(claim, region, suspected) for claim, region in found]

    def _inside(self, cell: Measured, region: Region) -> bool:
        return all(self._grid.place[cell][axis] in values for axis, values in region.items())

    def _region(self, fronts: Sequence[_Front]) -> Region:
        return {x.axis: {self._grid.place[cell][x.axis] for cell in x.run} for x in fronts}

    def _joint(self, fronts: list[_Front]) -> list[tuple[tuple[_Front, ...], Measured]]:
        """The groups of boundaries that meet in one cell, which going back on any one of them makes OK."""
        by_cell: dict[Measured, dict[_Front, None]] = {}
        for front in fronts:
            for cell in front.run:
                if self._grid.place[cell][front.axis] == front.boundaries[0].bad:
                    by_cell.setdefault(cell, {})[front] = None
        groups: dict[tuple[_Front, ...], Measured] = {}
        for cell, group in by_cell.items():
            if len(group) > 1:
                groups.setdefault(tuple(group), cell)
        return list(groups.items())

    def _together(self, group: dict[_Front, Claim], corner: Measured) -> Claim:
        place, first = self._grid.place, next(iter(group))
        # A bisection starts from the good side, so that should go back on all of them.
        back = place[corner] | {front.axis: front.boundaries[0].good for front in group}
        beside = (x.pair.good for x in (*first.boundaries, *first.wider) if corner in dict(x.run).values())
        good = next((cell for cell in self._good if place[cell] == back), None) or next(beside)
        return claims.of_edges([claim.edges[0] for claim in group.values()], Pair(good, corner, self._check))

    def _claim_without_ok_neighbour(self, bad: Measured) -> tuple[Claim, Region]:
        """The claim for a failing cell that no line of the grid joins to an OK cell."""
        grid, here = self._grid, self._grid.place[bad]
        if not self._good:
            failure = self._failing[bad]
            tests = (failure.case,) * (self._check.is_of_tests and bool(failure.case))
            return Claim("never_worked", bad, failure, (bad.model,), (bad.id,), tests=tests), {}
        simplifying = [
            x for x in grid.axes if x.package in registry.SIMPLIFIERS and here[x] not in (SKIP, "")
        ]
        alike = [x for x in self._good if any(grid.place[x][axis] not in (SKIP, "") for axis in simplifying)]
        good = min(alike or self._good, key=lambda cell: len(grid.differences(cell, bad)))
        claim = bisection.within_matrix(self._measurements, Pair(good, bad, self._check), None)
        if claim.simplifier and simplifying:
            return claim, {
                simplifying[0]: {place[simplifying[0]] for place in grid.place.values()} - {SKIP, ""}
            }
        return claim, {axis: {here[axis]} for axis in grid.differences(good, bad)}

    def _in_context(self, claim: Claim, region: Region, suspected: set[Dimension]) -> Claim:
        """The claim with what the rest of the grid shows of the other axes."""
        place = self._grid.place
        inside = [cell for cell in self._grid.cells if self._inside(cell, region)]
        cleared, only_with = [], {}
        for axis in (axis for axis in self._grid.axes if region and axis not in region):
            failing = dict.fromkeys(place[x][axis] for x in inside if x in self._failing)
            if {place[x][axis] for x in inside if x.verdict(self._check) == OK} - failing.keys():
                only_with[str(axis)] = list(failing)
            elif (
                axis not in suspected
                and len(failing.keys() & {place[x][axis] for x in self._good} - {""}) > 1
            ):
                cleared.append(axis.package)
        return replace(
            claim,
            cells=tuple(cell.id for cell in inside if cell in self._failing),
            cleared=tuple(name for name in cleared if name not in claim.blamed),
            only_with={**claim.only_with, **only_with},
            side=self._side(claim, region),
        )

    def _side(self, claim: Claim, region: Region) -> Literal["producer", "consumer"] | None:
        sides = {axis.loading for axis in region}
        if not self._grid.crossed or len(sides) != 1 or not claim.pairs:
            return None
        # An axis of the matrix's own applies to both sides, so look at whether the model changed.
        made: list[Any] = [
            [(x.status, x.output) for x in cell.result.stages if registry.role_of(x.stage).makes_model]
            for cell in (claim.pairs[0].good, claim.pairs[0].bad)
        ]
        return "consumer" if sides.pop() or made[0] == made[1] else "producer"
