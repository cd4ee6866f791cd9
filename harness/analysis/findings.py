"""Findings from a grid. A package is blamed only where two measured cells differ in it alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.analysis import drift, holding, lines
from harness.analysis.grid import LOADING, Grid, grids, package_of
from harness.analysis.holding import Judgement, Wanted
from harness.analysis.lines import Boundary
from harness.results.format import CellResult, Finding, Results, Window
from harness.spec import tools
from harness.spec.pins import SKIP


def find(results: Results) -> list[Finding]:
    found = [
        x
        for grid in grids(results.cells, results.environments, results.releases)
        for x in _Study(grid, results).findings()
    ]
    return merge(found, results)


def wanted_probes(results: Results, every_pair: bool) -> list[Wanted]:
    """What has to be measured before `find` can blame.

    A shard needs every pair, as it cannot know which is taken.
    """
    wanted: list[Wanted | None] = []
    for grid in grids(results.cells, results.environments, results.releases):
        study = _Study(grid, results)
        for edge in study.edges:
            pairs = (
                [study.judge(edge.axis, x) for x in edge.boundaries]
                if every_pair
                else [study.settle(edge)[1]]
            )
            wanted += [judgement.wanted for judgement in pairs]
    return list(dict.fromkeys(filter(None, wanted)))


def merge(findings: Sequence[Finding], results: Results) -> list[Finding]:
    """One finding for all the models on which the same was seen."""
    merged: dict[str, Finding] = {}
    for new in findings:
        key = new.model_dump_json(include={*_IDENTITY})
        old = merged.setdefault(key, new)
        if old is not new:
            update: dict[str, Any] = {
                name: list(dict.fromkeys([*getattr(old, name), *getattr(new, name)]))
                for name in ("models", "cells", "pairs")
            }
            update["cleared"] = [name for name in old.cleared if name in new.cleared]
            update["only_with"] = {k: v for k, v in old.only_with.items() if new.only_with.get(k) == v}
            if old.window and new.window:  # Only what holds for all of them.
                releases = results.releases.get(old.package or "", {})
                starts, ends = zip(
                    *((x.first_bad, x.last_bad) for x in (old.window, new.window)), strict=True
                )
                update["window"] = Window(
                    first_bad=max(starts, key=lambda x: lines.rank(x, releases)),
                    last_bad=min(ends, key=lambda x: lines.rank(x, releases)),
                )
            merged[key] = old.model_copy(update=update)
    return list(merged.values())


_IDENTITY = (
    "kind", "package", "last_good", "first_bad", "last_bad", "first_good", "packages", "untested", "masked",
    "signature", "side",
)  # fmt: skip


@dataclass
class _Edge:
    """The same boundary, as seen on several lines."""

    axis: str
    boundaries: list[Boundary]
    wider: list[Boundary] = field(default_factory=list)
    """From lines with a gap, which say the same less exactly."""

    @property
    def run(self) -> list[CellResult]:
        return [cell for boundary in (*self.boundaries, *self.wider) for _, cell in boundary.run]


class _Study:
    def __init__(self, grid: Grid, results: Results) -> None:
        self._grid = grid
        self._environments = results.environments
        self._probes = {probe.holds: probe for probe in results.probes if probe.holds}
        self._cells = {cell.id: cell for cell in (*self._probes.values(), *grid.cells)}
        self._good = [cell for cell in grid.cells if cell.status == "OK"]
        self.edges = [edge for axis in grid.axes for edge in self._edges(axis)]

    def _edges(self, axis: str) -> list[_Edge]:
        def span(boundary: Boundary) -> list[Any]:
            return sorted(
                lines.rank(label, self._grid.releases_of(axis)) for label, _ in (boundary.good, boundary.bad)
            )

        alike: dict[tuple[object, ...], _Edge] = {}
        for x in self._grid.boundaries(axis):
            alike.setdefault((x.signature, x.kind, x.good[0], x.bad[0]), _Edge(axis, [])).boundaries.append(x)
        spans = {key: span(edge.boundaries[0]) for key, edge in alike.items()}
        for key, (low, high) in spans.items():
            inner = (
                x
                for x in alike
                if x != key and x[:2] == key[:2] and low <= spans[x][0] and spans[x][1] <= high
            )
            if narrower := next(inner, None):
                edge = alike.pop(key)
                alike[narrower].wider += [*edge.boundaries, *edge.wider]
        return list(alike.values())

    def judge(self, axis: str, boundary: Boundary) -> Judgement:
        return holding.judge(
            boundary.good[1], boundary.bad[1], package_of(axis), self._probes, self._environments
        )

    def settle(self, edge: _Edge) -> tuple[Boundary, Judgement]:
        """A pair across which nothing else moved, if there is one; else the first, with its probes."""
        for boundary in edge.boundaries:
            if not drift.moved(
                boundary.good[1], boundary.bad[1], self._environments, [package_of(edge.axis)]
            ):
                return boundary, self.judge(edge.axis, boundary)
        return edge.boundaries[0], self.judge(edge.axis, edge.boundaries[0])

    def findings(self) -> Iterator[Finding]:
        failures: dict[str | None, list[CellResult]] = {}
        for cell in self._grid.cells:
            if cell.status == "NG":
                failures.setdefault(cell.signature, []).append(cell)
        for signature, bad in failures.items():
            edges = [edge for edge in self.edges if edge.boundaries[0].signature == signature]
            yield from self._about(bad, edges)

    def _about(self, bad: list[CellResult], edges: list[_Edge]) -> list[Finding]:
        """Each finding comes with the region of the grid that it accounts for."""
        place = self._grid.place
        found: list[tuple[Finding, dict[str, set[str]]]] = []
        confirmed = []
        for edge in edges:
            boundary, judgement = self.settle(edge)
            if judgement.blame == "package":
                confirmed.append((edge, boundary, judgement))
            else:
                finding = holding.not_alone(judgement, package_of(edge.axis), boundary, self._grid.releases)
                found.append((finding, self._region([edge])))
        joint = self._joint([edge for edge, _, _ in confirmed])
        found += [(self._together(group, corner), self._region(group)) for group, corner in joint]
        for edge, boundary, judgement in confirmed:
            if not any(edge is member for group, _ in joint for member in group):
                finding = lines.as_finding(boundary, package_of(edge.axis), self._grid.releases_of(edge.axis))
                pair = {"pairs": [(judgement.good.id, judgement.bad.id)]}
                found.append((finding.model_copy(update=pair), self._region([edge])))

        def inside(cell: CellResult, region: dict[str, set[str]]) -> bool:
            return all(place[cell.id][axis] in values for axis, values in region.items())

        for cell in bad:
            if not any(inside(cell, region) for _, region in found):
                found.append(self._unbounded(cell))
        suspected = {axis for _, region in found for axis in region}
        return [
            finding.model_copy(
                update={
                    "cells": [cell.id for cell in bad if inside(cell, region)],
                    "side": self._side(finding, region),
                    **self._others(
                        finding, [x for x in self._grid.cells if inside(x, region)], region, suspected
                    ),
                }
            )
            for finding, region in found
        ]

    def _region(self, edges: list[_Edge]) -> dict[str, set[str]]:
        return {edge.axis: {self._grid.place[cell.id][edge.axis] for cell in edge.run} for edge in edges}

    def _joint(self, edges: list[_Edge]) -> list[tuple[list[_Edge], CellResult]]:
        """Where going back on any one of several axes cures the same cell, it takes them all.

        Each group comes with that cell, which lies at the first bad release of every one.
        """
        by_cell: dict[str, dict[int, _Edge]] = {}
        for number, edge in enumerate(edges):
            for cell in edge.run if edge.boundaries[0].kind == "introduced" else ():
                if self._grid.place[cell.id][edge.axis] == edge.boundaries[0].bad[0]:
                    by_cell.setdefault(cell.id, {})[number] = edge
        groups: dict[tuple[int, ...], tuple[list[_Edge], CellResult]] = {}
        for key, group in by_cell.items():
            if len(group) > 1:
                groups.setdefault(tuple(group), (list(group.values()), self._cells[key]))
        return list(groups.values())

    def _together(self, group: list[_Edge], corner: CellResult) -> Finding:
        place = self._grid.place
        # A search starts from the good side, so that should go back on all of them.
        back = place[corner.id] | {edge.axis: edge.boundaries[0].good[0] for edge in group}
        nearest = (
            x.good[1] for x in (*group[0].boundaries, *group[0].wider) if corner in dict(x.run).values()
        )
        good = next((cell for cell in self._good if place[cell.id] == back), None) or next(nearest)
        joint = {package_of(edge.axis): edge.boundaries[0] for edge in group}
        packages = {package: boundary.bad[0] for package, boundary in joint.items()}
        untested = lines.untested_of(joint, self._grid.releases)
        return lines.about(corner, "together", good, packages=packages, untested=untested)

    def _unbounded(self, bad: CellResult) -> tuple[Finding, dict[str, set[str]]]:
        """For a failure that no line leads to from an OK cell."""
        grid, here = self._grid, self._grid.place[bad.id]
        if not self._good:
            return lines.about(bad, "never_worked"), {}
        simplifier = next(
            (x for x in grid.axes if x in tools.SIMPLIFIERS and here[x] not in (SKIP, "")), None
        )
        alike = [x for x in self._good if simplifier and grid.place[x.id][simplifier] not in (SKIP, "")]
        good = min(alike or self._good, key=lambda cell: len(grid.differences(cell, bad)))
        axes = grid.differences(good, bad)
        if simplifier and not alike and set(axes) <= set(tools.SIMPLIFIERS):
            values = {place[simplifier] for place in grid.place.values()} - {SKIP, ""}
            return lines.about(bad, "never_worked", good, package=simplifier), {simplifier: values}
        moved = drift.moved(good, bad, self._environments, [])
        suspects = {package_of(x): here[x] or moved.get(package_of(x), ("", "unpinned"))[1] for x in axes}
        moved = {name: pair for name, pair in moved.items() if name not in suspects}
        suspects |= {name: theirs for name, (_, theirs) in moved.items()}
        finding = lines.about(bad, "ambiguous", good, packages=suspects, moved=moved)
        return finding, {axis: {here[axis]} for axis in axes}

    def _side(self, finding: Finding, region: dict[str, set[str]]) -> str | None:
        sides = {axis.endswith(LOADING) for axis in region}
        if not self._grid.crossed or len(sides) != 1 or not finding.pairs:
            return None
        # An axis of the matrix's own reaches both sides, so go by whether the model came out otherwise.
        made = [
            [(x.status, x.output) for x in self._cells[key].stages if x.stage in ("export", "simplify")]
            for key in finding.pairs[0]
        ]
        return "consumer" if sides.pop() or made[0] == made[1] else "producer"

    def _others(
        self, finding: Finding, inside: list[CellResult], region: dict[str, set[str]], suspected: set[str]
    ) -> dict[str, Any]:
        """Which other axes are cleared, and which the failure depends on."""
        cleared, only_with = [], {}
        place = self._grid.place
        for axis in self._grid.axes if region else ():
            failing = dict.fromkeys(place[x.id][axis] for x in inside if x.signature == finding.signature)
            passing = {place[x.id][axis] for x in inside if x.status == "OK"}
            if axis in region:
                continue
            if passing - failing.keys():
                only_with[axis] = list(failing)
            elif (
                axis not in suspected
                and len(failing.keys() & {place[x.id][axis] for x in self._good} - {""}) > 1
            ):
                cleared.append(axis)
        blamed = {finding.package, *finding.packages}
        return {"cleared": [x for x in map(package_of, cleared) if x not in blamed], "only_with": only_with}
