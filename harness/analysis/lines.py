"""Boundaries along one axis, with all else equal."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from harness.results.format import CellResult, Finding, Window
from harness.spec.pins import label_order

Point = tuple[str, CellResult]
Releases = Mapping[str, str | None]
"""An axis's labels in order, each with its day."""


@dataclass(frozen=True)
class Boundary:
    kind: Literal["introduced", "fixed"]
    good: Point
    bad: Point
    """The nearest to `good` that fails with this signature."""
    masked: tuple[str, ...]
    untestable: tuple[str, ...]
    window: Window
    run: tuple[Point, ...]
    """All in the window that fail with this signature."""

    @property
    def signature(self) -> str | None:
        return self.bad[1].signature


def rank(label: str, releases: Releases) -> Any:
    """A key that sorts labels, or None for one that has no place on the axis, such as `skip`."""
    if any(label_order(known) is None for known in releases):  # Images have only their listed order.
        return list(releases).index(label) if label in releases else None
    return label_order(label)


def boundaries(points: Sequence[Point]) -> list[Boundary]:
    """`points` are in order. An N/A neither breaks a run nor bounds one."""
    tested = [(at, point) for at, point in enumerate(points) if point[1].status != "N/A"]
    runs = [list(group) for _, group in itertools.groupby(tested, key=lambda x: x[1][1].status)]
    found = []
    for number, run in enumerate(runs):
        if run[0][1][1].status != "NG":
            continue
        window = Window(first_bad=run[0][1][0], last_bad=run[-1][1][0])
        sides: list[tuple[Literal["introduced", "fixed"], tuple[int, Point]]] = []
        sides += [("introduced", runs[number - 1][-1])] if number else []
        sides += [("fixed", runs[number + 1][0])] if number + 1 < len(runs) else []
        for signature in dict.fromkeys(point[1].signature for _, point in run):
            same = [(at, point) for at, point in run if point[1].signature == signature]
            for kind, (good_at, good) in sides:
                bad_at, bad = same[0] if kind == "introduced" else same[-1]
                between = points[min(good_at, bad_at) + 1 : max(good_at, bad_at)]
                masked, untestable = (
                    tuple(x for x, cell in between if cell.status == s) for s in ("NG", "N/A")
                )
                found.append(Boundary(kind, good, bad, masked, untestable, window, tuple(x for _, x in same)))
    return found


def as_finding(boundary: Boundary, package: str, releases: Releases) -> Finding:
    (good, good_cell), (bad, bad_cell) = boundary.good, boundary.bad
    ranks = {label: rank(label, releases) for label in (*releases, *boundary.untestable, good, bad)}
    low, high = sorted((ranks[good], ranks[bad]))
    untested = sorted(
        (x for x, at in ranks.items() if low < at < high and x not in boundary.masked), key=ranks.__getitem__
    )
    ends = ("last_good", "first_bad") if boundary.kind == "introduced" else ("first_good", "last_bad")
    return about(bad_cell, boundary.kind, good_cell).model_copy(
        update={
            **dict(zip(ends, (good, bad), strict=True)),
            "package": package,
            "window": boundary.window,
            "untested": untested,
            "masked": list(boundary.masked),
            "dates": {label: day for label in (good, bad) if (day := releases.get(label))},
            "cells": [cell.id for _, cell in boundary.run],
        }
    )


def untested_of(joint: Mapping[str, Boundary], releases: Mapping[str, Releases]) -> list[str]:
    """For a finding that takes several packages, each with its boundary."""
    return [
        f"{package} {label}"
        for package, boundary in joint.items()
        for label in as_finding(boundary, package, releases.get(package, {})).untested
    ]


def about(bad: CellResult, kind: Any, good: CellResult | None = None, **fields: Any) -> Finding:
    """A finding on the failure of one cell."""
    return Finding(
        kind=kind,
        models=[bad.model],
        signature=bad.signature,
        stage=bad.stage,
        message=bad.message,
        pairs=[(good.id, bad.id)] if good else [],
        **{"cells": [bad.id], **fields},
    )
