"""The sets of versions that a matrix has measured, from the best to the worst."""

from collections.abc import Collection, Mapping, Sequence

from harness.axes.releases import ReleaseDays, rank
from harness.results.format import CellResult, PinSet
from harness.spec.pins import SKIP
from harness.stages import registry

_MOST = 3


def best(cells: Sequence[CellResult], days: Mapping[str, ReleaseDays]) -> list[PinSet]:
    simplifiers = [
        name
        for name in registry.ALL_SIMPLIFIERS
        if any(
            name in cell.used
            and (name in registry.SIMPLIFIERS or name == cell.tools.get(registry.SIMPLIFY.name))
            for cell in cells
        )
    ]
    has_several_runtimes = len({cell.runtime for cell in cells}) > 1
    sets = []
    for column in columns(cells, days)[:_MOST]:
        sets.append(pin_set(column, simplifiers))
        if has_several_runtimes:  # The runtime is a part of the advice, pinned or not.
            loading = ((cell.tools.get(registry.LOAD.name, ""), cell) for cell in column)
            sets[-1].pins |= {
                x: cell.versions[x] for x, cell in loading if x in cell.versions and x not in cell.pins
            }
    return sets


def faults(pins: PinSet) -> tuple[int, int]:
    """The fewer, the better the set."""
    return len(pins.breaks) + len(pins.untested), pins.failing_stages or len(pins.breaks)


def columns(cells: Sequence[CellResult], days: Mapping[str, ReleaseDays]) -> list[list[CellResult]]:
    """The cells of each set of versions. The sets with the most OK come first, and of those the newest."""
    by_column: dict[object, list[CellResult]] = {}
    for cell in cells:
        # A crossed pair is not a set that can be installed.
        if cell.produced_by == cell.loaded_by and cell.loading_pins in ({}, cell.pins):
            by_column.setdefault((cell.environment, cell.runtime, *cell.pins.items()), []).append(cell)
    ages = _ages([column[0].pins for column in by_column.values()], days)

    def merit(column: list[CellResult]) -> tuple[object, ...]:
        statuses = [cell.status for cell in column]
        newness = [-ages.get(pin, 0) for pin in column[0].pins.items()]
        return -statuses.count("OK"), statuses.count("N/A"), failing_stages(column), sum(newness), newness

    return sorted((x for x in by_column.values() if any(cell.status != "N/A" for cell in x)), key=merit)


def _ages(sets: Sequence[Mapping[str, str]], days: Mapping[str, ReleaseDays]) -> dict[tuple[str, str], int]:
    """For each package and label, its place among the package's labels, from 1 for the oldest."""
    labels: dict[str, set[str]] = {}
    for name, label in (pin for pins in sets for pin in pins.items()):
        labels.setdefault(name, set()).add(label)
    ages: dict[tuple[str, str], int] = {}
    for name, values in labels.items():
        ranks = {x: at for x in values if (at := rank(x, days.get(name, {}))) is not None}
        ages |= {(name, x): number for number, x in enumerate(sorted(ranks, key=ranks.__getitem__), 1)}
    return ages


def failing_stages(column: Sequence[CellResult]) -> int:
    return len({(cell.model, x.stage) for cell in column for x in cell.stages if x.status == "NG"})


def pin_set(column: Sequence[CellResult], simplifiers: Collection[str] = ()) -> PinSet:
    """`simplifiers` are those that other columns use. That this one does without is a part of the advice."""
    used = {name for cell in column for name in cell.used}
    first = next(cell for cell in column if cell.status != "N/A")
    pins = {
        x: label for x, label in first.pins.items() if (x in used or label == SKIP) and x in first.versions
    }
    simplifies = any(registry.SIMPLIFY.name in cell.environments for cell in column)
    return PinSet(
        cell=first.id,
        pins=(pins or first.versions) | dict.fromkeys(() if simplifies else simplifiers, SKIP),
        breaks=[cell.model for cell in column if cell.status == "NG"],
        untested=[cell.model for cell in column if cell.status == "N/A"],
        failing_stages=failing_stages(column),
    )
