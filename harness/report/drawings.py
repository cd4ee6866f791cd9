"""Where things go in the page's two kinds of picture."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from harness.results.format import Bisection, DrawnNode, ReleasePoint, StoredFinding

_STEP, _MARGIN = 34, 36
_LEAST_WIDTH = 440  # A band's caption has to fit.
NODE_WIDTH, _NODE_GAP, _LINE = 230, 26, 15


@dataclass(frozen=True)
class Band:
    """The two releases that a finding names, by their places in a bisection's list."""

    number: int
    finding: StoredFinding
    good: int
    bad: int


def boundaries(bisection: Bisection, findings: Sequence[StoredFinding]) -> list[Band]:
    """They come from the findings and not from the dots, so that picture and words cannot disagree."""
    tried = {x.version: at for at, x in enumerate(bisection.releases) if x.cell or x.order}
    ok = [at for at in tried.values() if bisection.releases[at].state == "OK"]
    found = []
    for number, x in enumerate(findings, 1):
        if x.package == bisection.package:
            good, bad = (
                tried.get(x.last_good or x.first_good or ""),
                tried.get(x.first_bad or x.last_bad or ""),
            )
        else:  # Of packages that only fail together, a finding names the first bad releases alone.
            bad = tried.get(x.packages.get(bisection.package or "", "")) if x.kind == "together" else None
            good = min(ok, key=lambda at: abs(at - (bad or 0)), default=None)
        if good is not None and bad is not None and bisection.model in x.models:
            found += [Band(number, x, good, bad)] if good in ok and bad not in ok else []
    return found


def in_order(
    bisections: Sequence[Bisection], findings: Sequence[StoredFinding]
) -> list[tuple[Bisection, list[Band]]]:
    """The bisections that have something to show, in the order of their findings."""
    found = [(x, boundaries(x, findings)) for x in bisections if x.releases or x.suspects]
    return sorted(found, key=lambda x: (x[1][0].number if x[1] else len(findings) + 1, not x[0].releases))


@dataclass(frozen=True)
class Timeline:
    width: int
    points: list[tuple[ReleasePoint, int, int | None]]
    """Each with its place in the row of releases, and on the line of dates."""
    ticks: list[tuple[str, int]]


def timeline(bisection: Bisection) -> Timeline:
    """Releases come in bursts, so they stand evenly in a row, each tied to its day on a line below."""
    releases = bisection.releases
    step = max(_STEP, min(640 // max(len(releases) - 1, 1), 90))
    span = step * max(len(releases) - 1, 1)
    days = [_day(point.date) for point in releases]
    dated = sorted(filter(None, days))

    def place(day: datetime.date) -> int:
        return _MARGIN + span * (day - dated[0]).days // max((dated[-1] - dated[0]).days, 1)

    points = [
        (point, _MARGIN + step * at, place(day) if day else None)
        for at, (point, day) in enumerate(zip(releases, days, strict=True))
    ]
    ticks = [(str(day), place(day)) for day in dict.fromkeys(dated[:1] + dated[-1:])]
    for year in range(dated[0].year + 1, dated[-1].year + 1) if dated else ():
        x = place(datetime.date(year, 1, 1))
        ticks += [(str(year), x)] if all(abs(x - other) > 55 for _, other in ticks) else []
    return Timeline(max(span + 2 * _MARGIN + 30, _LEAST_WIDTH), points, ticks)


def _day(text: str | None) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(text or "")
    except ValueError:
        return None


@dataclass(frozen=True)
class Box:
    node: DrawnNode
    x: int
    y: int
    height: int


@dataclass(frozen=True)
class Diagram:
    width: int
    height: int
    boxes: list[Box]
    edges: list[tuple[int, int, int, int]]

    @property
    def focus(self) -> Box | None:
        """The node that a window too small for the picture opens on."""
        order = {"gone": 0, "added": 0, "rewired": 1, "changed": 2, "same": 3}
        return min(self.boxes, key=lambda x: (order[x.node.change], not x.node.failing), default=None)


def diagram(nodes: list[DrawnNode]) -> Diagram:
    """In layers from top to bottom; `nodes` are in the graph's order."""
    depths: list[int] = []
    for node in nodes:
        depths.append(max((depths[x] + 1 for x in node.parents if 0 <= x < len(depths)), default=0))
    layers = [
        [at for at, depth in enumerate(depths) if depth == layer]
        for layer in range(max(depths, default=-1) + 1)
    ]
    widest = max(map(len, layers), default=1)
    boxes, y = {}, 4
    for layer in layers:
        height = 44 + _LINE * max(len(nodes[at].inputs[:3]) for at in layer)
        for number, at in enumerate(layer):
            x = 4 + (2 * number + widest - len(layer)) * (NODE_WIDTH + _NODE_GAP) // 2
            boxes[at] = Box(nodes[at], x, y, height)
        y += height + _NODE_GAP
    edges = [
        (above.x + NODE_WIDTH // 2, above.y + above.height, box.x + NODE_WIDTH // 2, box.y)
        for box in boxes.values()
        for above in (boxes[parent] for parent in box.node.parents if parent in boxes)
    ]
    return Diagram(
        widest * (NODE_WIDTH + _NODE_GAP) - _NODE_GAP + 8, y - _NODE_GAP + 4, list(boxes.values()), edges
    )
