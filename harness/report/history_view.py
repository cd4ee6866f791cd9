"""A nightly's history as the page shows it: the newest night first."""

import functools
from collections.abc import Collection
from dataclasses import dataclass

from harness.report import legend, news, pivot
from harness.results.format import CellResult, Night, Results, Status

_MOST_ROWS = 300


@dataclass(frozen=True)
class HistoryItem:
    """One cell on one night."""

    status: Status
    cell: str
    """Its id on that night."""
    versions: dict[str, str]
    change: str


@dataclass(frozen=True)
class HistoryRow:
    cell: CellResult
    subject: str
    entries: list[HistoryItem | None]

    @functools.cached_property
    def moving(self) -> list[str]:
        """The packages of the cell's heading that had another version on an earlier night."""
        nights = [x.versions for x in self.entries if x and x.versions]
        return [name for name in pivot.headings(self.cell) if len({x.get(name) for x in nights}) > 1]

    def labels(self, names: Collection[str]) -> str:
        """Those that hold for every night of the row. Without `names`, all of them."""
        steady = {x: label for x, label in pivot.headings(self.cell).items() if x not in self.moving}
        fixed = (f"{x} {label}" for x, label in steady.items() if x in (names or steady))
        return ", ".join([*fixed, *(f"{name} of each night" for name in self.moving)])


@dataclass(frozen=True)
class History:
    nights: list[Night]
    rows: list[HistoryRow]
    """Tonight's cells, with those that changed last at the top."""
    left_out: int
    names: set[str]
    """The headings that differ between cells or between nights."""


def of(results: Results, axes: list[str]) -> History | None:
    if not results.history:
        return None
    nights = results.history[::-1]
    titles = [{key: news.title(x) for x in night.changes or () for key in x.cells} for night in nights]

    def row(cell: CellResult) -> HistoryRow:
        entries = [_entry(cell, *night) for night in zip(nights, titles, strict=True)]
        return HistoryRow(cell, legend.subject(cell), entries)

    def age(row: HistoryRow) -> tuple[int, bool]:
        changed = (at for at, entry in enumerate(row.entries) if entry and entry.change)
        return next(changed, len(nights)), row.cell.status == "OK"

    rows = sorted(map(row, results.cells), key=age)[:_MOST_ROWS]
    return History(
        nights, rows, len(results.cells) - len(rows), {*axes, *(x for y in rows for x in y.moving)}
    )


def _entry(cell: CellResult, night: Night, titles: dict[str, str]) -> HistoryItem | None:
    key = next((x for x in (cell.id, *cell.formerly) if x in night.statuses), None)
    return (
        HistoryItem(night.statuses[key], key, night.packages.get(key, {}), titles.get(key, ""))
        if key
        else None
    )


def gone(results: Results) -> dict[str, tuple[str, Status]]:
    """By id, for each cell that only earlier nights have: the last of them, and its status then.

    A night's statuses are by slot too. A slot that is gone is among these, where no link asks for it.
    """
    tonight = {key for cell in results.cells for key in (cell.id, cell.slot)}
    return {
        key: (night.name, status)
        for night in results.history
        for key, status in (night.probes | night.statuses).items()
        if key not in tonight
    }
