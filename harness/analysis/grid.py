"""One model's cells under one runtime, as points in a space of versions."""

from collections.abc import Iterator, Mapping, Sequence

from harness.analysis import lines
from harness.analysis.drift import Environments
from harness.analysis.lines import Boundary, Releases
from harness.results.format import CellResult
from harness.spec.pins import SKIP

LOADING = " (loading)"
"""Ends the name of an axis of a crossed cell's loading side."""

Place = dict[str, str]


def package_of(axis: str) -> str:
    return axis.removesuffix(LOADING)


def grids(
    cells: Sequence[CellResult], environments: Environments, releases: Mapping[str, Releases]
) -> Iterator["Grid"]:
    groups: dict[tuple[str, str | None], list[CellResult]] = {}
    for cell in cells:
        groups.setdefault((cell.model, cell.runtime), []).append(cell)
    for group in groups.values():
        if any(cell.status == "NG" for cell in group):
            yield Grid(group, environments, releases)


class Grid:
    def __init__(
        self, cells: list[CellResult], environments: Environments, releases: Mapping[str, Releases]
    ) -> None:
        self.cells = cells
        self.releases = releases
        self.crossed = any(cell.produced_by for cell in cells)
        places = _crossed_places(cells, environments) if self.crossed else _places(cells, environments)
        names = dict.fromkeys(name for place in places for name in place)
        self.axes = [name for name in names if len({place.get(name) for place in places}) > 1]
        self.place = {
            cell.id: {axis: place.get(axis, "") for axis in self.axes}
            for cell, place in zip(cells, places, strict=True)
        }

    def releases_of(self, axis: str) -> Releases:
        return self.releases.get(package_of(axis), {})

    def boundaries(self, axis: str) -> list[Boundary]:
        ranks = {
            x: lines.rank(x, self.releases_of(axis)) for x in {place[axis] for place in self.place.values()}
        }
        by_line: dict[tuple[str, ...], dict[str, CellResult]] = {}
        for cell in self.cells:
            place = self.place[cell.id]
            if ranks[place[axis]] is not None:
                line = by_line.setdefault(tuple(x for name, x in place.items() if name != axis), {})
                if place[axis] not in line or line[place[axis]].status == "N/A":
                    line[place[axis]] = cell
        return [
            boundary
            for line in by_line.values()
            if len(line) > 1
            for boundary in lines.boundaries(sorted(line.items(), key=lambda point: ranks[point[0]]))
        ]

    def differences(self, one: CellResult, other: CellResult) -> list[str]:
        return [axis for axis in self.axes if self.place[one.id][axis] != self.place[other.id][axis]]


def _places(cells: list[CellResult], environments: Environments) -> list[Place]:
    """A pin that reaches no stage of any cell cannot tell cells apart."""
    used = {name for cell in cells for name in cell.used}

    def label(cell: CellResult, name: str) -> str:
        """A freeze file's pin may have given way to the recipe; then what ran counts, not what it said."""
        infos = (environments[key] for key in cell.environments.values() if key in environments)
        installed = (info.packages[name] for info in infos if name in info.packages and info.kind == "uv")
        return (
            cell.pins[name]
            if name in cell.used or cell.pins[name] == SKIP
            else next(installed, cell.pins[name])
        )

    return [
        {x: label(cell, x) for x in cell.pins if x in used} if cell.pins else cell.versions for cell in cells
    ]


def _crossed_places(cells: list[CellResult], environments: Environments) -> list[Place]:
    def reached(stages: tuple[str, ...]) -> set[str]:
        ids = {cell.environments.get(stage) for cell in cells for stage in stages}
        found = [environments[x] for x in ids if x and x in environments]
        return {name for info in found for name in ("python", "interpreter", *info.packages)}

    producing, loading = reached(("export", "simplify")), reached(("check", "load"))
    split = {
        x
        for cell in cells
        for x in {*cell.pins, *cell.loading_pins}
        if cell.pins.get(x) != cell.loading_pins.get(x)
    }
    return [
        {name: x for name, x in place.items() if name in producing or name not in split}
        | {name + LOADING: x for name, x in cell.loading_pins.items() if name in loading and name in split}
        for cell, place in zip(cells, _places(cells, environments), strict=True)
    ]
