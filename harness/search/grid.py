"""One model's cells under one runtime, as points in a space of versions."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from harness.axes.releases import ReleaseDays, rank
from harness.checks.check import OK, Check
from harness.checks.measured import Measured
from harness.search import lines
from harness.search.lines import MeasuredRelease, Transition
from harness.spec.pins import SKIP
from harness.stages import registry


class Dimension(NamedTuple):
    package: str
    loading: bool = False
    """Whether it belongs to the loading side of a crossed matrix."""

    def __str__(self) -> str:
        return f"{self.package} (loading)" if self.loading else self.package


Place = dict[Dimension, str]


def grids(cells: Sequence[Measured], days: Mapping[str, ReleaseDays]) -> Iterator["Grid"]:
    """The grids that have a failure, or a command, which can lose a check without one."""
    groups: dict[tuple[str, str | None], list[Measured]] = {}
    for cell in cells:
        groups.setdefault((cell.model, cell.result.runtime), []).append(cell)
    return (
        Grid(group, days)
        for group in groups.values()
        if any(x.faults or x.steps(registry.TEST.name) for x in group)
    )


class Grid:
    def __init__(self, cells: list[Measured], days: Mapping[str, ReleaseDays]) -> None:
        self.cells = cells
        self._days = days
        self._good: dict[Check, list[Measured]] = {}
        self.crossed = any(cell.result.produced_by for cell in cells)
        places = _crossed_places(cells) if self.crossed else _places(cells)
        names = dict.fromkeys(axis for place in places for axis in place)
        # A cell whose environment does not name a simplifier goes without it, as under `skip`.
        unnamed = {axis: SKIP for axis in names if axis.package in registry.ALL_SIMPLIFIERS}
        places = [unnamed | place for place in places]
        self.axes = [axis for axis in names if len({place.get(axis) for place in places}) > 1]
        self.place = {
            cell: {axis: place.get(axis, "") for axis in self.axes}
            for cell, place in zip(cells, places, strict=True)
        }

    def days(self, axis: Dimension) -> ReleaseDays:
        """A pin of 1.1 that installed 1.1+cpu is no release of its own."""
        days = self._days.get(axis.package, {})
        local = {label.partition("+")[0] for label in days if "+" in label}
        hidden = local and local - {place.get(axis) for place in self.place.values()}
        return {label: day for label, day in days.items() if label not in hidden}

    def good(self, check: Check) -> list[Measured]:
        if check not in self._good:
            self._good[check] = [cell for cell in self.cells if cell.verdict(check) == OK]
        return self._good[check]

    def transitions(self, axis: Dimension, check: Check) -> list[Transition]:
        return [found for line in self.lines(axis, check) for found in lines.transitions(line, check)]

    def good_side(self, axis: Dimension, transition: Transition) -> tuple[Measured, ...]:
        """The OK cells of its line that lead up to the transition, with the farthest first."""
        good, check = transition.pair.good, transition.pair.check
        lines = ([cell for _, cell in line] for line in self.lines(axis, check))
        line = next(cells for cells in lines if good in cells)
        leading = line[: line.index(good) : -1] if transition.is_fix else line[: line.index(good)]
        return tuple(cell for cell in leading if cell.verdict(check) == OK)

    def lines(self, axis: Dimension, check: Check) -> list[list[MeasuredRelease]]:
        """The lines of cells that differ only on this axis, each in the order of its releases."""
        ranks = {x: rank(x, self.days(axis)) for x in {place[axis] for place in self.place.values()}}
        by_line: dict[tuple[str, ...], dict[str, Measured]] = {}
        for cell, place in self.place.items():
            if ranks[place[axis]] is not None:
                line = by_line.setdefault(tuple(x for other, x in place.items() if other != axis), {})
                if place[axis] not in line or not line[place[axis]].verdict(check):
                    line[place[axis]] = cell
        ordered = (sorted(line.items(), key=lambda point: ranks[point[0]]) for line in by_line.values())
        return [line for line in ordered if len(line) > 1]

    @functools.cached_property
    def _numbers(self) -> dict[Measured, list[int | None]]:
        """For each cell, the number of its release on each axis. A label such as `skip` has none."""
        order = {}
        for axis in self.axes:
            ranks = {x[axis]: rank(x[axis], self.days(axis)) for x in self.place.values()}
            labels = sorted((x for x in ranks if ranks[x] is not None), key=ranks.__getitem__)
            order[axis] = {label: number for number, label in enumerate(labels)}
        return {cell: [order[x].get(place[x]) for x in self.axes] for cell, place in self.place.items()}

    def before(self, cell: Measured) -> list[Measured]:
        """The cells that differ from this one only in having earlier releases, with the earliest first."""
        ours = self._numbers[cell]
        earlier = (
            other
            for other, theirs in self._numbers.items()
            if theirs != ours
            and all(
                x == y or (x is not None and y is not None and x < y)
                for x, y in zip(theirs, ours, strict=True)
            )
        )
        return sorted(earlier, key=lambda other: sum(filter(None, self._numbers[other])))

    def differences(self, one: Measured, other: Measured) -> list[Dimension]:
        return [axis for axis in self.axes if self.place[one][axis] != self.place[other][axis]]


def _installed(cell: Measured, package: str, stated: str) -> str:
    """The stated version, or the local build of it that was installed, such as 1.1+cpu."""
    return min((x for x in cell.versions.labels_of(package) if x.startswith(f"{stated}+")), default=stated)


def _places(cells: list[Measured]) -> list[Place]:
    """A pin that applies in no stage of any cell cannot tell cells apart, and makes no axis."""
    used = {name for cell in cells for name in cell.result.used}

    def label(cell: Measured, name: str) -> str:
        """A freeze file's pin may have given way to the recipe. Then the version that ran counts."""
        stated = cell.result.pins[name]
        return (
            _installed(cell, name, stated)
            if name in cell.result.used or stated == SKIP
            else min(cell.versions.labels_of(name), default=stated)
        )

    return [{Dimension(x): label(cell, x) for x in cell.result.pins if x in used} for cell in cells]


def _crossed_places(cells: list[Measured]) -> list[Place]:
    """A package that the two sides of some cell have in different versions makes an axis for each side."""

    def installed(making: bool) -> set[str]:
        stages = (item for cell in cells for item in cell.versions.stages.items())
        return {
            x for name, stage in stages if registry.role_of(name).makes_model == making for x in stage.labels
        }

    producing, loading = installed(making=True), installed(making=False)
    sides = [(cell.result.pins, cell.result.loading_pins) for cell in cells]
    split = {x for ours, theirs in sides for x in {*ours, *theirs} if ours.get(x) != theirs.get(x)}
    return [
        {axis: x for axis, x in place.items() if axis.package in producing or axis.package not in split}
        | {Dimension(x, loading=True): _installed(cell, x, theirs[x]) for x in theirs if x in loading & split}
        for cell, (_, theirs), place in zip(cells, sides, _places(cells), strict=True)
    ]
