"""Choose the pairs of a matrix: for each failure, the neighbours across which it comes or goes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.axes.releases import ReleaseDays, rank
from harness.checks import signatures
from harness.checks.check import OK, Check
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.judges.printed.judge import is_compared
from harness.plan.cells import Repeat
from harness.probing.measurements import Measurements
from harness.regressions import compare, merging, slowdowns
from harness.regressions.compare import InGrid, Lost
from harness.regressions.findings import Finding, Flaky, NeverWorked
from harness.results.format import WRONG_NUMPY, SideAtFault
from harness.search.grid import Dimension, Grid, grids
from harness.search.lines import Boundary, Transition
from harness.spec.pins import SKIP
from harness.stages import registry

Region = dict[Dimension, set[str]]
"""The part of a grid that a pair accounts for: on each of these axes, these values."""


class Neighbours:
    """The failures of a matrix's cells. Making it marks the cells that lose a check without failing."""

    def __init__(
        self, measurements: Measurements, cells: Sequence[Measured], days: Mapping[str, ReleaseDays]
    ) -> None:
        self._measurements, self._grids = measurements, list(grids(cells, days))
        self._bugs = [bug for grid in self._grids for bug in _bugs(measurements, grid)]

    def lost(self) -> list[Lost]:
        slower = (lost for grid in self._grids for lost in slowdowns.in_grid(self._measurements, grid))
        return [*(lost for bug in self._bugs for lost in bug.lost()), *slower]

    def on_every_line(self) -> Iterator[Lost]:
        """Each line's boundary by itself. A shard needs that, as it cannot know which one counts."""
        return (lost for bug in self._bugs for lost in bug.on_every_line())

    def never_worked(self) -> list[Finding]:
        """With no OK cell nothing is blamed."""
        return merging.across_models(
            bug.never_worked(self._measurements) for bug in self._bugs if not bug.good
        )


def _bugs(measurements: Measurements, grid: Grid) -> Iterator["_Bug"]:
    failing = [
        (cell, *item) for cell in grid.cells for item in _failed_checks(measurements, grid, cell).items()
    ]
    kinds = signatures.kinds(failure for _, failure, _ in failing)
    groups: dict[tuple[Check, str], dict[Measured, Failure]] = {}
    for cell, failure, check in failing:
        groups.setdefault((check, kinds[failure.signature]), {}).setdefault(cell, failure)
    found = {check: {axis: grid.transitions(axis, check) for axis in grid.axes} for check, _ in groups}
    return (_Bug(grid, check, cells, found[check]) for (check, _), cells in groups.items())


def _failed_checks(measurements: Measurements, grid: Grid, cell: Measured) -> dict[Failure, Check]:
    """One check for each of the cell's failures. Where one loses many tests, the first stands for all."""
    found: dict[Failure, Check] = {}
    for earlier in _earlier(grid, cell):
        for lost in compare.compare(measurements, earlier, cell):
            if lost.failure.is_of_command:
                measurements.note_lost(lost.pair)
                found.setdefault(lost.failure, lost.pair.check)
    # That a release was built for another numpy says only that the matrix pairs them badly.
    mismatched = {stage.signature for stage in cell.result.stages if stage.kind == WRONG_NUMPY}
    for failure in cell.faults:
        if failure not in found and failure.signature not in mismatched and not failure.is_timing:
            checks = cell.checks_failed_by(failure)
            check = next(filter(grid.good, checks), checks[0])
            if grid.good(check) or not failure.at_import:
                found[failure] = check
    return found


def _earlier(grid: Grid, cell: Measured) -> list[Measured]:
    """The earlier cells against which a command has to be compared: a test can go without failing."""
    before = grid.before(cell) if cell.steps(registry.TEST.name) else []
    by_missed_tests = {frozenset(x.suite.passed.keys() - cell.suite.passed.keys()): x for x in before}
    printing = list(filter(is_compared, before))[:1] if is_compared(cell) else []
    return [*(earlier for tests, earlier in by_missed_tests.items() if tests), *printing]


@dataclass(eq=False)
class _Front:
    """One boundary of an axis, as it was seen on several lines."""

    axis: Dimension
    transitions: list[Transition] = field(default_factory=list)
    wider: list[Transition] = field(default_factory=list)
    """From lines with a gap, which say the same less exactly."""

    @property
    def all(self) -> list[Transition]:
        return [*self.transitions, *self.wider]

    @property
    def run(self) -> list[Measured]:
        return [cell for transition in self.all for _, cell in transition.run]

    @property
    def evidence(self) -> list[Transition]:
        """Pairs across which nothing else moved need no probe, and all of them count."""
        clean = [
            x for x in self.transitions if [change.name for change in x.pair.changes] == [self.axis.package]
        ]
        return clean or self.transitions[:1]


class _Bug:
    """The cells of one grid that have the same failure."""

    def __init__(
        self,
        grid: Grid,
        check: Check,
        failing: dict[Measured, Failure],
        transitions: dict[Dimension, list[Transition]],
    ) -> None:
        self._grid, self._check, self._failing = grid, check, failing
        self.good = grid.good(check)
        self._fronts = [
            front
            for axis, found in transitions.items()
            for front in self._fronts_on(axis, [x for x in found if x.pair.bad in failing])
        ]

    def _fronts_on(self, axis: Dimension, transitions: list[Transition]) -> list[_Front]:
        alike: dict[tuple[bool, str, str], _Front] = {}
        for x in transitions:
            alike.setdefault((x.is_fix, x.good, x.bad), _Front(axis)).transitions.append(x)
        spans = {key: sorted(rank(label, self._grid.days(axis)) for label in key[1:]) for key in alike}
        for key, (low, high) in spans.items():
            inner = (
                x for x in alike if x != key and x[0] == key[0] and low <= spans[x][0] <= spans[x][1] <= high
            )
            if narrower := next(inner, None):
                alike[narrower].wider += alike.pop(key).all
        return list(alike.values())

    def _boundary(self, axis: Dimension, transitions: Sequence[Transition]) -> Boundary:
        boundary = transitions[0].as_boundary(axis.package, self._grid.days(axis))
        return replace(boundary, pairs=tuple(transition.pair for transition in transitions))

    def on_every_line(self) -> Iterator[Lost]:
        for front in self._fronts:
            for transition in front.all:
                pair, boundary = transition.pair, self._boundary(front.axis, [transition])
                if lost := compare.lost_check(pair.good, pair.bad, self._check):
                    yield replace(lost, grid=InGrid((pair.bad.id,), (boundary,)))

    def lost(self) -> Iterator[Lost]:
        joint = self._joint()
        joined = {front for group in joint for front in group}
        chosen = [
            (self._to_corner(group, corner), group, self._region(group)) for group, corner in joint.items()
        ]
        chosen += [(x.evidence[0].pair, (x,), self._region([x])) for x in self._fronts if x not in joined]
        for cell in self._failing if self.good else ():
            if not any(self._inside(cell, region) for _, _, region in chosen):
                pair, region = self._to_nearest_good(cell)
                chosen = [x for x in chosen if x[1] or not self._inside(x[0].bad, region)]
                chosen.append((pair, (), region))
        suspected = {axis for _, _, region in chosen for axis in region}
        for pair, fronts, region in chosen:
            if lost := compare.lost_check(pair.good, pair.bad, self._check):
                yield replace(lost, grid=self._in_grid(pair, fronts, region, suspected))

    def never_worked(self, measurements: Measurements) -> Finding:
        """A time-out is tried again, since a machine can cause one."""
        bad, failure = next(iter(self._failing.items()))
        tests = (failure.case,) if self._check.is_of_tests and failure.case else ()
        finding = Finding(
            failure, NeverWorked(), (bad.model,), tuple(cell.id for cell in self._failing), tests
        )
        if failure.kind == "Timeout":
            again = measurements.one(bad.cell.repeated(Repeat(1, (failure.stage,), failure.stage)))
            if again.verdict(Check(failure.stage, must_reach=True)) == OK:
                return finding.without_blame(Flaky(), {"the same versions": {"NG": 1, "OK": 1}})
        return finding

    def _inside(self, cell: Measured, region: Region) -> bool:
        return all(self._grid.place[cell][axis] in values for axis, values in region.items())

    def _region(self, fronts: Sequence[_Front]) -> Region:
        return {front.axis: {self._grid.place[cell][front.axis] for cell in front.run} for front in fronts}

    def _joint(self) -> dict[tuple[_Front, ...], Measured]:
        """The groups of boundaries that meet in one cell, which going back on any one of them makes OK."""
        by_cell: dict[Measured, dict[_Front, None]] = {}
        for front in (front for front in self._fronts if not front.transitions[0].is_fix):
            for cell in front.run:
                if self._grid.place[cell][front.axis] == front.transitions[0].bad:
                    by_cell.setdefault(cell, {})[front] = None
        groups: dict[tuple[_Front, ...], Measured] = {}
        for cell, group in by_cell.items():
            if len(group) > 1:
                groups.setdefault(tuple(group), cell)
        return groups

    def _to_corner(self, group: Sequence[_Front], corner: Measured) -> Pair:
        """A bisection starts from the good side, so that should go back on all the boundaries."""
        place = self._grid.place
        back = place[corner] | {front.axis: front.transitions[0].good for front in group}
        beside = (x.pair.good for x in group[0].all if corner in dict(x.run).values())
        return Pair(
            next((cell for cell in self.good if place[cell] == back), None) or next(beside),
            corner,
            self._check,
        )

    def _to_nearest_good(self, bad: Measured) -> tuple[Pair, Region]:
        """For a failing cell that no line of the grid joins to an OK cell."""
        grid, here = self._grid, self._grid.place[bad]
        tool = bad.result.tools.get(registry.SIMPLIFY.name)
        simplifying = [
            x for x in grid.axes if x.package in (*registry.SIMPLIFIERS, tool) and here[x] not in (SKIP, "")
        ]
        alike = [x for x in self.good if any(grid.place[x][axis] not in (SKIP, "") for axis in simplifying)]
        good = min(alike or self.good, key=lambda cell: len(grid.differences(cell, bad)))
        pair, differences = Pair(good, bad, self._check), grid.differences(good, bad)
        if not alike and differences == simplifying[:1] != []:  # No release of the simplifier is OK.
            return pair, {
                simplifying[0]: {place[simplifying[0]] for place in grid.place.values()} - {SKIP, ""}
            }
        return pair, {axis: {here[axis]} for axis in differences}

    def _in_grid(
        self, pair: Pair, fronts: Sequence[_Front], region: Region, suspected: set[Dimension]
    ) -> InGrid:
        place = self._grid.place
        inside = [cell for cell in self._grid.cells if self._inside(cell, region)]
        cleared, only_with = [], {}
        for axis in (axis for axis in self._grid.axes if region and axis not in region):
            failing = dict.fromkeys(place[cell][axis] for cell in inside if cell in self._failing)
            if {place[cell][axis] for cell in inside if cell.verdict(self._check) == OK} - failing.keys():
                only_with[str(axis)] = list(failing)
            elif (
                axis not in suspected and len(failing.keys() & {place[x][axis] for x in self.good} - {""}) > 1
            ):
                cleared.append(axis.package)
        return InGrid(
            cells=tuple(cell.id for cell in inside if cell in self._failing),
            boundaries=tuple(self._boundary(front.axis, front.evidence) for front in fronts),
            earlier=self._grid.good_side(fronts[0].axis, fronts[0].evidence[0]) if len(fronts) == 1 else (),
            cleared=tuple(cleared),
            only_with=only_with,
            side=self._side(pair, region),
        )

    def _side(self, pair: Pair, region: Region) -> SideAtFault | None:
        sides = {axis.loading for axis in region}
        if not self._grid.crossed or len(sides) != 1:
            return None
        # An axis of the matrix's own applies to both sides, so look at whether the model changed.
        good, bad = (
            [(x.status, x.output) for x in cell.result.stages if registry.role_of(x.stage).makes_model]
            for cell in (pair.good, pair.bad)
        )
        return "consumer" if sides.pop() or good == bad else "producer"
