"""A nightly's history as the page shows it: the newest night first."""

from collections import Counter
from dataclasses import dataclass

from harness.report import legend, news, pivot
from harness.results.format import CellResult, Night, Results, Status

_MOST_ROWS = 300


@dataclass(frozen=True)
class HistoryItem:
    """One cell on one night."""

    status: Status
    cell: str | None
    """Its id on that night, if that was stored."""
    versions: str
    change: str


@dataclass(frozen=True)
class Row:
    cell: CellResult
    subject: str
    labels: str
    entries: list[HistoryItem | None]


@dataclass(frozen=True)
class History:
    nights: list[Night]
    rows: list[Row]
    """Tonight's cells, with those that changed last at the top."""
    left_out: int


def of(results: Results, axes: list[str]) -> History | None:
    if not results.history:
        return None
    nights = results.history[::-1]
    titles = [{key: news.title(x) for x in night.changes or () for key in x.cells} for night in nights]
    sizes = Counter(cell.slot for cell in results.cells)

    def age(cell: CellResult) -> tuple[int, bool]:
        ids = (cell.id, *cell.formerly)
        changed = (at for at, of_night in enumerate(titles) if any(key in of_night for key in ids))
        return next(changed, len(nights)), cell.status == "OK"

    rows = [
        Row(
            cell,
            legend.subject(cell),
            ", ".join(f"{axis} {label}" for axis, label in pivot.headings(cell).items() if axis in axes),
            [_entry(cell, *night, sizes[cell.slot] == 1) for night in zip(nights, titles, strict=True)],
        )
        for cell in sorted(results.cells, key=age)[:_MOST_ROWS]
    ]
    return History(nights, rows, len(results.cells) - len(rows))


def _entry(cell: CellResult, night: Night, titles: dict[str, str], alone_in_slot: bool) -> HistoryItem | None:
    key = next((x for x in (cell.id, *cell.formerly) if x in night.statuses), None)
    # The first release stored only the last cell of a slot fully, and a range puts many into one.
    by_slot = alone_in_slot if night.changes is None else bool(key)
    status = night.statuses.get(key or (cell.slot if by_slot else ""))
    versions = night.versions.get(key or "") or night.versions.get(cell.slot if by_slot else "", "")
    return HistoryItem(status, key, versions, titles.get(key or "", "")) if status else None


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


def night_in_words(name: str) -> str:
    """A night is named by when it began, as in 2026-01-31T031500."""
    return f"{name[:10]} {name[11:13]}:{name[13:15]}"
