"""Cells as a table: a row for each model, a column for each set of versions."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from harness.results.format import CellResult
from harness.spec.pins import SKIP
from harness.stages import registry
from harness.words import counted, listed

ABSENT = "-"
_STAGES_WITHOUT_USERS_CODE = (registry.SIMPLIFY.name, registry.CHECK.name, registry.LOAD.name)


def headings(cell: CellResult) -> dict[str, str]:
    """The environments and versions that name the cell's column."""
    named = {
        "exported with": cell.produced_by,
        "loaded with": cell.loaded_by,
        "environment": cell.environment,
    }
    found = {name: value for name, value in named.items() if value}
    if cell.produced_by:  # The environments' names stand for the pins that differ between the sides.
        return found | {
            x: label
            for x, label in cell.pins.items()
            if cell.loading_pins.get(x) == label and x in cell.versions
        }
    stated = cell.pins if cell.slot else cell.versions  # A probe has versions that it does not state.
    return found | {
        x: f"{label} (not used)" if _is_unused_simplifier(cell, x, label) else label
        for x, label in stated.items()
        if x in cell.versions or x in registry.UNDER_TEST
    }


def _is_unused_simplifier(cell: CellResult, package: str, label: str) -> bool:
    """Whether a simplifier is among the cell's versions although nothing can have run it."""
    if package not in registry.SIMPLIFIERS or label == SKIP or not cell.runtime or not cell.tools:
        return False
    runs_users_code = any(stage not in _STAGES_WITHOUT_USERS_CODE for stage in cell.tools)
    return package not in cell.tools.values() and not (package in cell.used and runs_users_code)


@dataclass(frozen=True)
class Pivot:
    axes: list[str]
    """The headings that differ between columns."""
    common: dict[str, str]
    columns: list[tuple[str, ...]]
    rows: dict[str, dict[int, CellResult]]
    """By model and column number."""

    @property
    def has_gaps(self) -> bool:
        return any(ABSENT in column for column in self.columns)


def pivot(cells: Sequence[CellResult]) -> Pivot:
    described = [headings(cell) for cell in cells]
    # A runtime that `runtimes` names need not be pinned, and then no package tells its column from another.
    if any(
        x.by_request and cell.runtime == name for cell in cells for name, x in registry.RUNTIME_NAMES.items()
    ):
        described = [
            {"runtime": x.runtime or ABSENT} | heading for x, heading in zip(cells, described, strict=True)
        ]
    names = sorted(
        dict.fromkeys(name for heading in described for name in heading),
        key=lambda x: x in registry.ALL_SIMPLIFIERS,
    )
    values = {name: {heading.get(name, ABSENT) for heading in described} for name in names}
    axes = [name for name in names if len(values[name]) > 1]
    numbers: dict[tuple[tuple[str, ...], int], int] = {}
    rows: dict[str, dict[int, CellResult]] = {}
    for cell, heading in zip(cells, described, strict=True):
        column, row, repeat = (
            tuple(heading.get(axis, ABSENT) for axis in axes),
            rows.setdefault(cell.model, {}),
            0,
        )
        # A search's probes may share their headings, and each still gets a place.
        while numbers.setdefault((column, repeat), len(numbers)) in row:
            repeat += 1
        row[numbers[column, repeat]] = cell
    common = {name: min(values[name]) for name in names if name not in axes}
    return Pivot(axes, common, [column for column, _ in numbers], rows)


@dataclass(frozen=True)
class Crossing:
    """One model's exported-with × loaded-with table."""

    title: str
    loaders: list[str]
    rows: dict[str, dict[str, CellResult]]


def crossings(cells: Sequence[CellResult]) -> list[Crossing]:
    crossed = [cell for cell in cells if cell.produced_by and cell.loaded_by]
    shared = [
        x
        for x in (crossed[0].pins if crossed else ())
        if all(c.pins.get(x) == c.loading_pins.get(x) for c in crossed)
    ]
    varying = [x for x in shared if len({cell.pins.get(x) for cell in crossed}) > 1]
    tables: dict[str, Crossing] = {}
    for cell in crossed:
        title = ", ".join([cell.model, *(f"{x} {cell.pins.get(x)}" for x in varying)])
        maker, loader = cell.produced_by or "", cell.loaded_by or ""
        while loader in tables.setdefault(title, Crossing(title, [], {})).rows.get(maker, {}):
            title += "'"
        table = tables[title]
        table.rows.setdefault(maker, {})[loader] = cell
        if loader not in table.loaders:
            table.loaders.append(loader)
    return list(tables.values())


def environment_pins(cells: Sequence[CellResult]) -> dict[str, str]:
    """For a crossed matrix: what each environment's name stands for."""
    found: dict[str, dict[str, str]] = {}
    for cell in cells:
        if cell.produced_by:
            pins = {x: label for x, label in cell.pins.items() if x in cell.versions}
            found[cell.produced_by] = {
                x: label for x, label in found.get(cell.produced_by, pins).items() if pins.get(x) == label
            }
    return {name: ", ".join(f"{x} {label}" for x, label in pins.items()) for name, pins in found.items()}


_KINDS = ("with a regression", "with a fix", "with an old failure", "not tested everywhere", "OK everywhere")


def kind_of(row: Iterable[CellResult]) -> int:
    """A model's place in `_KINDS`. It goes by the neighbouring cells that have the same tools."""
    cells = sorted(row, key=lambda x: x.position)
    steps = {(a.status, b.status) for a, b in itertools.pairwise(cells) if a.tools == b.tools}
    statuses = {cell.status for cell in cells}
    return [("OK", "NG") in steps, ("NG", "OK") in steps, "NG" in statuses, "N/A" in statuses, True].index(
        True
    )


def most_telling(grid: Pivot, most: int) -> tuple[Pivot, str]:
    """Of many models, regressions come first, then fixes, then old failures. The words count the rest."""
    if len(grid.rows) <= most:
        return grid, ""
    kinds = {model: kind_of(row.values()) for model, row in grid.rows.items()}
    ordered = sorted(kinds, key=kinds.__getitem__)
    shown = [model for model in ordered[:most] if kinds[model] < len(_KINDS) - 1] or ordered[:1]
    rest = Counter(kinds[model] for model in ordered[len(shown) :])
    words = listed(f"{counted(number, 'model')} {_KINDS[kind]}" for kind, number in rest.items())
    return replace(grid, rows={model: grid.rows[model] for model in shown}), words
