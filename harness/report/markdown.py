"""Markdown, for an issue or a CI job's summary."""

import re
from collections.abc import Iterator, Sequence

from harness.report import (
    answers,
    legend,
    news,
    overview,
    pivot,
    search_view,
    terminal,
    timings,
    upstream,
    ways_out,
)
from harness.results.format import Results, StoredFinding, Workaround
from harness.words import counted, headline, listed, shortened

MARK = "[//]: # (Written by onnx-matrix.)"
"""A comment, by which a later job knows that it may replace the file."""
_MOST_ROWS = 200
_LONGEST_DIFF, _MOST_ISSUES = 3000, 50


def text(words: str) -> str:
    """Words that stay words: no markup, no HTML, no mention, one line."""
    line = terminal.harmless(" ".join(words.split()))
    escaped = re.sub(r"([\\`*\[\]|~#!$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9]))", r"\\\1", line)
    for mark, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("@", "&#64;"), ("://", "&#58;//")):
        escaped = escaped.replace(mark, entity)
    return escaped


def block(content: str, language: str = "text") -> str:
    content = terminal.harmless(content)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}{language}\n{content}\n{fence}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(map(text, row)) + " |" for row in rows[:_MOST_ROWS]]
    more = [f"\n{len(rows) - _MOST_ROWS} more rows are in the report."] * (len(rows) > _MOST_ROWS)
    return "\n".join([lines[0], "|" + " --- |" * len(rows[0]), *lines[1:], *more])


def _finding(finding: StoredFinding) -> list[str]:
    details = [f"- {text(detail)}" for detail in finding.details]
    details += [f"- {title}: <{url}>" for title, url in upstream.links(finding).items()]
    diff = finding.source.diff if finding.source and len(finding.source.diff) < _LONGEST_DIFF else ""
    return [
        f"**{text(finding.summary)}**",
        block(headline(finding.message)),
        "\n".join(details),
        diff and block(diff.rstrip(), "diff"),
    ]


def _ways_out(finding: StoredFinding) -> Iterator[str]:
    for number, way in enumerate(finding.ways_out):
        yield text(f"{'Or' if number else 'To avoid it,'} {ways_out.words(way)}")
        if command := ways_out.command(way):
            yield block(command, "sh")


def _applied(results: Results) -> list[str]:
    if not (applied := results.applied):
        return []
    return [text(applied.words), applied.command and block(applied.command, "sh"), text(applied.about_caps)]


def _checks(results: Results) -> list[str]:
    if not results.gate:
        return []
    is_one = len({cell.model for cell in results.cells}) < 2
    rows = [
        [x.name if is_one else f"{x.model}: {x.name}", x.state, shortened(headline(x.message), 160)]
        for x in overview.gate_checks(results)
    ]
    passed = f"{counted(results.gate.passed, 'check')} passed both before and after the upgrade."
    return [passed, _table([["check", "result", "error"], *rows]) if rows else ""]


def _tried(row: search_view.TriedCell, is_start: bool) -> list[str]:
    moves = listed((f"{x.name} {x.good} → {x.bad}" for x in row.changes), 6)
    versions = ": ".join(filter(None, [row.end, moves])) or (
        "the start" if is_start else "no version differs"
    )
    words = "; ".join([versions, *row.otherwise])
    mark = terminal.mark(row.cell) + f" ({legend.SOME_TESTS})" * bool(
        row.cell.only and row.cell.status == "OK"
    )
    return [str(row.number), words, ": ".join(filter(None, [mark, row.message]))]


def _tables(results: Results) -> list[str]:
    if searches := search_view.of(results):
        tried = ([_tried(row, row is x.start) for row in x.rows] for x in searches)
        tables = (
            f"What was tried on {text(x.subject)}:\n\n{_table([['no.', x.title.lower(), 'result'], *own])}"
            for x, own in zip(searches, tried, strict=True)
        )
        return [*tables, search_view.about_repeats(results)]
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


def _workarounds(workarounds: Sequence[Workaround]) -> list[str]:
    return [x for y in workarounds for x in (f"Tried and OK: {text(y.words)}", block(y.python, "python"))]


def _explanation(explained: answers.Explained, said: str = "") -> list[str]:
    """`said` is a sentence that stands further up already."""
    summary = explained.explanation.summary
    details = "\n".join(f"- {text(detail)}" for detail in explained.details)
    return [text(summary) if summary != said else "", details, *_workarounds(explained.workarounds)]


def as_markdown(results: Results) -> str:
    found = answers.of(results)
    parts = [f"## {text(results.name or 'onnx-matrix')}", text(results.verdict)]
    parts += [f"- **{news.title(change)}**: {text(change.words)}" for change in results.changes]
    parts += [
        f"- {text(x.model)}, {text(x.package)}: {text(x.specifier or 'no release works')}"
        for x in results.support
    ]
    parts += [text(disagreement.words) for disagreement in results.disagreements]
    for answer in found.answers[:_MOST_ROWS]:
        finding = answer.finding
        if terminal.is_told_with_its_fault(finding, results.findings):
            continue
        commands = upstream.patch_command(finding), finding.command
        parts += [*_finding(finding), *_ways_out(finding)]
        parts += [*(block(command, "sh") for command in commands if command)]
        parts += [part for explained in answer.explained for part in _explanation(explained)]
    parts += [part for x in found.apart(_MOST_ROWS) for part in _explanation(x, results.verdict)]
    parts += [
        text(results.recommendation.words) if results.recommendation else "",
        *_applied(results),
        *_checks(results),
        *_tables(results),
    ]
    parts.append(legend.in_a_line(results.cells if results.matrix else results.by_id().values()))
    parts += [_table(rows), text(timings.LEGEND)] if (rows := timings.rows(results.cells)) else []
    parts.append("\n".join(f"- {text(remark)}" for remark in terminal.remarks(results)[:_MOST_ROWS]))
    return "\n\n".join(filter(None, [*parts, MARK])) + "\n"


def as_upstream_issue(results: Results) -> str | None:
    return f"{issue}\n\n{MARK}\n" if (issue := upstream_block(results)) else None


def upstream_block(results: Results) -> str:
    """For each release that a search has blamed: the verdict, its cause, the system, and how to repeat it."""
    found = answers.of(results).answers if results.job in ("bisect", "upgrade", "nightly") else []
    told = (x for x in found if not terminal.is_told_with_its_fault(x.finding, results.findings))
    blames = [x for x in answers.by_cause(told) if x.finding.kind in ("introduced", "together", "fixed")]
    return "\n\n---\n\n".join(_issue(answer, results) for answer in blames[:_MOST_ISSUES])


def _issue(answer: answers.AnsweredFinding, results: Results) -> str:
    parts = _finding(answer.finding)
    for explanation in (x.explanation for x in answer.explained):
        attached = f" The reproducer is {explanation.bug_folder}/." if explanation.bug_folder else ""
        parts.append(text(explanation.summary + attached))
    for other in answer.symptoms:
        parts += [
            text(f"With the same cause, {listed(other.models, 3)} at {other.stage}:"),
            block(other.message),
        ]
    bad = results.by_id().get(next((key for _, key in answer.finding.pairs), ""))
    environments = (
        [results.environments[key] for key in bad.environments.values() if key in results.environments]
        if bad
        else []
    )
    pythons = listed(dict.fromkeys(f"Python {x.python}" for x in environments))
    system = text(
        "System: " + ", ".join(filter(None, [results.host.platform, results.host.processor, pythons]))
    )
    return "\n\n".join(
        filter(None, [*dict.fromkeys(parts), system, "To repeat it:", block(results.command, "sh")])
    )
