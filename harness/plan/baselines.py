"""Give each cell with a benchmark the cells that can be its baseline."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from harness.plan.cells import Cell, coordinates
from harness.spec.pins import ImagePin, label_order
from harness.stages.base import Role


def with_baselines(cells: Sequence[Cell]) -> list[Cell]:
    """Those are the cells that differ from it only in having an earlier release of one package."""
    lines: dict[Hashable, list[Cell]] = {}
    for cell in (x for x in cells if x.has(Role.BENCHMARK)):
        for line in _lines_through(cell):
            lines.setdefault(line, []).append(cell)

    def earlier(cell: Cell) -> Iterator[Cell]:
        for line in _lines_through(cell):
            yield from (other for other in lines[line] if _is_earlier(other, cell, line[0]))

    return [replace(x, baselines=tuple(earlier(x))) if x.has(Role.BENCHMARK) else x for x in cells]


def _lines_through(cell: Cell) -> Iterator[tuple[str, Hashable]]:
    """For each package of the cell: its name, and all else about the cell."""
    sides = coordinates(cell.setup), coordinates(cell.loading)
    for name in {**sides[0], **sides[1]}:
        rest = tuple(frozenset(x for x in side.items() if x[0] != name) for side in sides)
        yield name, (cell.model.name, tuple(map(cell.package, cell.stages)), rest)


def _is_earlier(other: Cell, cell: Cell, name: str) -> bool:
    sides = (other.setup, cell.setup), (other.loading, cell.loading)
    labels = {(coordinates(x).get(name, ""), coordinates(y).get(name, "")) for x, y in sides}
    orders = [(label_order(theirs), label_order(ours)) for theirs, ours in labels if theirs != ours]
    if all(isinstance(x.loading.pin(name), ImagePin) for x in (other, cell)):
        return other.position < cell.position  # Images have only the order in which they are listed.
    return bool(orders) and all(theirs and ours and theirs < ours for theirs, ours in orders)


def as_bad_end(bad: Cell, good: Cell) -> Cell:
    """Between two states, the good one is the baseline."""
    return bad.against(good) if bad.has(Role.BENCHMARK) else bad
