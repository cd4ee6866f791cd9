"""The report: one page that opens offline, drawn from the results alone."""

import base64
import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup

from harness.report import drawings, grid_view, pivot, terminal
from harness.results.format import CellResult, Results, Status
from harness.words import headline

_TEMPLATES = Path(__file__).parent / "templates"
_MOST_HISTORY_ROWS = 300


@dataclass(frozen=True)
class _HistoryRow:
    cell: CellResult
    title: str
    nights: list[tuple[Status | None, str]]
    changed: int | None
    """The last night on which its status was another than the night before."""


def _history(results: Results, axes: list[str]) -> list[_HistoryRow]:
    last_of_slot = {cell.slot: cell.id for cell in results.cells}
    rows = []
    for cell in results.cells if results.history else ():
        slot = cell.slot if last_of_slot[cell.slot] == cell.id else ""
        nights = [
            (x.statuses.get(cell.id) or x.statuses.get(slot), x.versions.get(slot, ""))
            for x in results.history
        ]
        changes = [
            at for at in range(1, len(nights)) if nights[at - 1][0] and nights[at][0] != nights[at - 1][0]
        ]
        title = ", ".join(f"{axis} {label}" for axis, label in pivot.headings(cell).items() if axis in axes)
        rows.append(_HistoryRow(cell, title, nights, max(changes, default=None)))
    return sorted(rows, key=lambda row: -(row.changed or 0))[:_MOST_HISTORY_ROWS]


def _headline(results: Results) -> tuple[str, str]:
    """The answer in one sentence, and its tone."""
    statuses = {cell.status for cell in results.cells}
    if results.findings:
        return results.findings[0].summary, "ng"
    if results.job == "upgrade" and results.recommendation:
        return results.verdict, "ok"
    if (
        results.job in ("bisect", "explain", "upgrade")
        or "NG" in statuses
        or results.partial
        or results.missing_shards
    ):
        return results.verdict or "Some cells are NG.", "ng" if "NG" in statuses else "na"
    if "OK" not in statuses:
        return "Not one cell could be tested.", "na"
    return (
        ("Every cell that could be tested is OK.", "na") if "N/A" in statuses else ("Every cell is OK.", "ok")
    )


def as_html(results: Results) -> str:
    grid = pivot.pivot(results.cells)
    small, folded = grid_view.fold(grid) if results.matrix else (grid, {})
    script = (_TEMPLATES / "report.js").read_text(encoding="utf-8")
    data = results.model_dump_json(include={"cells", "probes", "environments", "step_details"})
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["headline"] = headline
    page = environment.get_template("report.html").render(
        results=results,
        headline=_headline(results),
        counts=Counter(cell.status for cell in results.cells),
        by_id=results.by_id(),
        grid=grid,
        table=grid_view.as_table(grid),
        folded=folded,
        folded_table=grid_view.as_table(small),
        choices={axis: list(dict.fromkeys(x[at] for x in grid.columns)) for at, axis in enumerate(grid.axes)},
        crossings=pivot.crossings(results.cells),
        environment_pins=pivot.environment_pins(results.cells),
        history=_history(results, grid.axes),
        remarks=terminal.remarks(results),
        headings=pivot.headings,
        drawings=drawings,
        style=Markup((_TEMPLATES / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Inside a script element only "<" can end the data early.
        data=Markup(data.replace("<", "\\u003c")),
    )
    return terminal.harmless(page)
