"""The grid as the page shows it: turned to fit, with the axes that changed nothing folded away."""

from dataclasses import dataclass

from harness.report.pivot import Pivot
from harness.results.format import CellResult
from harness.stages import registry

_WIDE = 14
_LONGEST_LABEL = 36


@dataclass(frozen=True)
class GridTable:
    top: list[str]
    """The names of the headings above the columns; `left` has those before the rows."""
    left: list[str]
    columns: list[tuple[str, ...]]
    rows: list[tuple[tuple[str, ...], list[CellResult | None]]]

    @property
    def widths(self) -> list[int]:
        """In characters, for each heading before the rows. A longer label wraps."""
        labels = zip(self.left, *(labels for labels, _ in self.rows), strict=True)
        return [min(max(map(len, column)), _LONGEST_LABEL) + 2 for column in labels]


def as_table(grid: Pivot) -> GridTable:
    numbers = range(len(grid.columns))
    is_wide = len(grid.columns) > (max(_WIDE, len(grid.rows)) if len(grid.rows) > 1 else 8)
    if is_wide and grid.axes:
        rows = [(grid.columns[at], [row.get(at) for row in grid.rows.values()]) for at in numbers]
        return GridTable(["model"], grid.axes, [(model,) for model in grid.rows], rows)
    rows = [((model,), [row.get(at) for at in numbers]) for model, row in grid.rows.items()]
    return GridTable(grid.axes, ["model"], grid.columns, rows)


def fold(grid: Pivot) -> tuple[Pivot, dict[str, list[str]]]:
    """The smaller grid, and the values of each axis that it lacks."""
    folded: dict[str, list[str]] = {}
    simplifiers = [axis for axis in grid.axes if axis in registry.ALL_SIMPLIFIERS]
    for axis in list(grid.axes):
        # Without one of several simplifiers, its columns would seem to have none.
        if axis not in grid.axes or (axis in simplifiers and simplifiers[1:]):
            continue
        values = {name: [column[at] for column in grid.columns] for at, name in enumerate(grid.axes)}
        # An environment's packages only move with it, so they fold with it or not at all.
        bound = [
            x
            for x in grid.axes
            if len(set(zip(values[axis], values[x], strict=True))) == len(set(values[axis]))
        ]
        if smaller := _without(grid, bound):
            grid = smaller
            folded |= {name: list(dict.fromkeys(values[name])) for name in bound}
    return grid, folded


def _without(grid: Pivot, axes: list[str]) -> Pivot | None:
    kept = [at for at, axis in enumerate(grid.axes) if axis not in axes]
    numbers: dict[tuple[str, ...], int] = {}
    merged = [numbers.setdefault(tuple(column[at] for at in kept), len(numbers)) for column in grid.columns]
    if not kept or len(numbers) == len(grid.columns):
        return None
    rows: dict[str, dict[int, CellResult]] = {}
    for model, row in grid.rows.items():
        for at, cell in row.items():
            first = rows.setdefault(model, {}).setdefault(merged[at], cell)
            if (first.status, first.signature, first.known) != (cell.status, cell.signature, cell.known):
                return None
    return Pivot([grid.axes[at] for at in kept], grid.common, list(numbers), rows)
