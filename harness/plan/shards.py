"""Split a matrix between machines."""

from collections.abc import Callable, Sequence

from harness.plan.cells import Cell


def _simplifier(cell: Cell) -> object:
    return cell.model.name, cell.setup.pin(cell.setup.simplifier or "")


# From the cells that share most steps to those that share least.
_GROUPINGS: tuple[Callable[[Cell], object], ...] = (
    lambda cell: cell.model.name,
    _simplifier,
    lambda cell: cell.id,
)


def shard(cells: Sequence[Cell], index: int, count: int) -> list[Cell]:
    """Shard `index`, from 1, of `count`.

    It cuts only between groups, the coarsest that give each shard one.
    """
    groups: dict[object, list[Cell]] = {}
    for grouping in _GROUPINGS:
        groups = {}
        for cell in cells:
            groups.setdefault(grouping(cell), []).append(cell)
        if len(groups) >= count:
            break
    ordered = list(groups.values())
    mine = ordered[(index - 1) * len(ordered) // count : index * len(ordered) // count]
    return sorted((cell for group in mine for cell in group), key=lambda cell: cell.position)
