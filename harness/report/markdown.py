"""Markdown, for an issue or a CI job's summary."""

import re
from collections.abc import Sequence

from harness.report import pivot, terminal
from harness.results.format import Finding, Results
from harness.words import headline

_MOST_ROWS = 200


def text(words: str) -> str:
    """Words that stay words: no markup, no HTML, no mention, one line."""
    escaped = re.sub(
        r"([\\`*\[\]|~#!$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9]))", r"\\\1", " ".join(words.split())
    )
    for mark, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("@", "&#64;"), ("://", "&#58;//")):
        escaped = escaped.replace(mark, entity)
    return terminal.harmless(escaped)


def block(content: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}{language}\n{terminal.harmless(content)}\n{fence}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(map(text, row)) + " |" for row in rows[:_MOST_ROWS]]
    more = [f"\n{len(rows) - _MOST_ROWS} more rows are in the report."] * (len(rows) > _MOST_ROWS)
    return "\n".join([lines[0], "|" + " --- |" * len(rows[0]), *lines[1:], *more])


def _finding(finding: Finding) -> list[str]:
    details = "\n".join(f"- {text(detail)}" for detail in finding.details)
    return [f"**{text(finding.summary)}**", block(headline(finding.message)), details]


def _tables(results: Results) -> list[str]:
    if crossings := pivot.crossings(results.cells):
        return [_table(terminal.crossing_rows(crossing)) for crossing in crossings]
    grid = pivot.pivot(results.cells)
    rows = [
        [*column, *(terminal.mark(row.get(at)) for row in grid.rows.values())]
        for at, column in enumerate(grid.columns)
    ]
    common = ", ".join(f"{name} {label}" for name, label in grid.common.items())
    return (
        [text(f"With {common}:") if common else "", _table([[*grid.axes, *grid.rows], *rows])] if rows else []
    )


def as_markdown(results: Results) -> str:
    parts = [f"## {text(results.name or 'onnx-matrix')}", text(results.verdict)]
    parts += [f"- **{change.kind}**: {text(change.words)}" for change in results.changes]
    parts += [text(disagreement.words) for disagreement in results.disagreements]
    for finding in results.findings[:_MOST_ROWS]:
        parts += [*_finding(finding), block(finding.command, "sh") if finding.command else ""]
    parts += [f"- {text(detail)}" for explanation in results.explanations for detail in explanation.details]
    for workaround in results.workarounds:
        parts += [f"Tried and OK: {text(workaround.words)}", block(workaround.python, "python")]
    parts += [text(results.recommendation.words) if results.recommendation else "", *_tables(results)]
    parts.append("\n".join(f"- {text(remark)}" for remark in terminal.remarks(results)[:_MOST_ROWS]))
    return "\n\n".join(filter(None, parts)) + "\n"


def upstream_block(results: Results) -> str:
    """Short enough to paste into an issue: the verdict, the message, and the command that repeats it."""
    parts = [
        part
        for finding in results.findings
        if finding.signature == results.findings[0].signature
        for part in _finding(finding)
    ]
    return "\n\n".join([*dict.fromkeys(parts), "To repeat it:", block(results.command, "sh")])
