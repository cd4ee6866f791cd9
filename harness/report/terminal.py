"""Results as plain text, within 100 columns. Colour only repeats what the letters say."""

import functools
import itertools
import operator
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from harness.report import answers, legend, news, pivot, timings, upstream, ways_out
from harness.results.format import Bisection, CellResult, Results, StoredFinding
from harness.words import counted, headline, listed, shapes_in_words, shortened, without_escapes

WIDTH = 100
_MOST_LINES = 120
_MOST_ITEMS = _MOST_ROWS = 20
_COLOURS = {"OK": 32, "NG": 31, "N/A": 33}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """A message from a model or a package must not steer the terminal."""
    return _CONTROL.sub("?", without_escapes(text))


def coloured(text: str) -> str:
    return re.sub(
        r"(?<=  )(OK|NG|N/A)(?=\*?( [\d.]+×)?(  |$))",
        lambda x: f"\x1b[{_COLOURS[x[1]]}m{x[1]}\x1b[0m",
        text,
        flags=re.MULTILINE,
    )


def mark(cell: CellResult | None) -> str:
    if not cell:
        return "."
    return cell.status + "*" * cell.known + (f" {cell.ratio:.2f}×" if cell.ratio else "")


def render(results: Results) -> str:
    """All that --verbose prints. A matrix begins with its table. A search begins with its answer, and
    ends with what it tried.
    """
    found, has_table = answers.of(results), results.job in ("run", "nightly") or results.hosts
    told = [x for x in found.answers if not is_told_with_its_fault(x.finding, results.findings)]
    is_a_tally = results.job == "bisect" and bool(told) and not results.partial
    blocks = [
        *(blocks_of_tables(results) if has_table else ()),
        *blocks_of_timings(results),
        "" if is_a_tally else wrap(results.verdict),
        wrap(legend.in_a_line(results.cells), rest="") if has_table else "",
        *(wrap(f"{news.title(change)}: {change.words}") for change in results.changes),
        *(wrap(x.words) for x in results.disagreements[:_MOST_ITEMS]),
        *(block for answer in told[:_MOST_ITEMS] for block in _answer(answer, results.folder)),
        *([f"{len(told) - _MOST_ITEMS} more findings are in the report."] * (len(told) > _MOST_ITEMS)),
        *(block for x in found.apart(_MOST_ITEMS) for block in _explanation(x, results.verdict)),
        "\n".join(wrap(f"Hint: {hint.model}: {hint.words}") for hint in results.hints),
        wrap(results.recommendation.words) if results.recommendation else "",
        "\n".join(lines_to_apply(results)),
        *(_line_of_releases(bisection, results.cells) for bisection in results.bisections),
        wrap(results.verdict) if is_a_tally else "",
        "" if has_table else wrap(legend.in_a_line(None if results.bisections else results.cells), rest=""),
        "\n".join(wrap(remark) for remark in remarks(results)[:_MOST_ITEMS]),
    ]
    return harmless("\n\n".join(filter(None, blocks)))


def is_told_with_its_fault(finding: StoredFinding, findings: Sequence[StoredFinding]) -> bool:
    """Whether it is a fix that another finding names already."""
    return finding.kind == "fixed" and any(
        x.package == finding.package
        and x.kind != "fixed"
        and (
            finding.first_good
            in (x.newest and x.newest.fixed_in, *(way.versions.get(way.package) for way in x.ways_out))
        )
        for x in findings
    )


def lines_to_apply(results: Results) -> list[str]:
    if not (applied := results.applied):
        return []
    lines = [wrap(applied.words)] if applied.words else []
    lines += ["To apply it:", f"  {applied.command}"] if applied.command else []
    return [*lines, wrap(applied.about_caps)] if applied.caps else lines


def tables(results: Results) -> str:
    """What `render` begins with for a matrix."""
    return harmless("\n\n".join(filter(None, blocks_of_tables(results))))


def why_untested(results: Results) -> list[str]:
    reasons = Counter(headline(cell.message) for cell in results.cells if cell.status == "N/A")
    return [f"N/A in {counted(number, 'cell')}: {reason}" for reason, number in reasons.items()]


def remarks(results: Results) -> list[str]:
    """Why cells are N/A, and every note, each said once."""
    notes: dict[str, list[CellResult]] = {}
    for cell in results.cells:
        for note in cell.notes:
            notes.setdefault(note, []).append(cell)
    return [
        *why_untested(results),
        *(f"Note: {name} is not used: no stage installs it." for name in results.unused),
        *(f"Note: {note}" for note in results.notes),
        *(f"Note ({_which(cells, results.cells)}): {note}" for note, cells in notes.items()),
    ]


def _which(some: Sequence[CellResult], cells: Sequence[CellResult]) -> str:
    """Some of the cells, by what they have in common and the others do not all have."""
    if len(some) == len(cells):
        return "all cells" if len(cells) > 1 else legend.subject(cells[0])
    ours, everyones = (
        functools.reduce(
            operator.and_, ({("", legend.subject(x)), *pivot.headings(x).items()} for x in group)
        )
        for group in (some, cells)
    )
    named = ", ".join(f"{name} {label}".strip() for name, label in sorted(ours - everyones)[:4])
    return f"{counted(len(some), 'cell')}" + (f", with {named}" if named else f", such as {some[0].id}")


def wrap(text: str, first: str = "", rest: str = "  ") -> str:
    return textwrap.fill(text, WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)


def table(rows: Sequence[Sequence[str]], labels: int) -> list[str]:
    """The first `labels` columns are repeated where the table has to be cut into several."""
    most = max(60 // max(labels, 1) - 2, 8)
    rows = [
        [
            shortened(text, min(most, 44) if at < labels else 50 if len(row) < 5 else 34)
            for at, text in enumerate(row)
        ]
        for row in rows
    ]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True)]
    parts: list[list[int]] = [[]]
    for at in range(labels, len(widths)):
        if parts[-1] and sum(widths[x] for x in (*range(labels), *parts[-1], at)) > WIDTH + 2:
            parts.append([])
        parts[-1].append(at)
    return [
        "\n".join(
            "".join(set_cell_size(row[x], widths[x]) for x in (*range(labels), *part)).rstrip()
            for row in rows
        )
        for part in parts
    ]


def blocks_of_tables(results: Results) -> list[str]:
    if results.hosts:
        names = [host.name for host in results.hosts]
        rows = [
            [
                x.model,
                " ".join(pivot.headings(x).values()),
                *(h.statuses.get(x.id, ".") for h in results.hosts),
            ]
            for x in results.cells
        ]
        return table([["model", "versions", *names], *rows[:_MOST_LINES]], 2)
    if crossings := pivot.crossings(results.cells):
        blocks = [
            "\n".join(wrap(f"{name}: {pins}") for name, pins in pivot.environment_pins(results.cells).items())
        ]
        for crossing in crossings[:_MOST_ITEMS]:
            blocks += table(crossing_rows(crossing), 1)
        return blocks + _shapes(results)
    return [*_grid(pivot.pivot(results.cells)), *_shapes(results)] if results.cells else []


def crossing_rows(crossing: pivot.Crossing) -> list[list[str]]:
    rows = [
        [f"exported with {maker}", *(mark(row.get(x)) for x in crossing.loaders)]
        for maker, row in crossing.rows.items()
    ]
    return [[crossing.title, *(f"loaded with {x}" for x in crossing.loaders)], *rows]


def _grid(whole: pivot.Pivot) -> list[str]:
    grid, left_out = pivot.most_telling(whole, _MOST_ROWS)
    numbers = range(len(grid.columns))
    header = [[axis, *(column[at] for column in grid.columns)] for at, axis in enumerate(grid.axes)]
    body = [[model, *(mark(row.get(x)) for x in numbers)] for model, row in grid.rows.items()]
    parts = table([*header, *body], 1)
    if len(parts) > 1 and grid.axes and len(grid.columns) > len(grid.rows) and len(grid.axes) <= 5:
        turned = [
            [*grid.axes, *grid.rows],
            *([*grid.columns[x], *(mark(row.get(x)) for row in grid.rows.values())] for x in numbers),
        ]
        other = table(turned, len(grid.axes))
        parts = other if len(other) < len(parts) else parts
    lines = "\n\n".join(parts).split("\n")
    if len(lines) > _MOST_LINES:
        lines = [*lines[:_MOST_LINES], f"({len(lines) - _MOST_LINES} more lines; the report has them all)"]
    common = ", ".join(f"{name} {label}" for name, label in grid.common.items())
    legend = ["* known"] * any(cell.known for row in grid.rows.values() for cell in row.values())
    rest = [wrap(f"Not shown: {left_out}.")] if left_out else []
    return ["\n".join([*([wrap(f"With {common}:")] if common else []), *lines, *rest, *legend])]


def _shapes(results: Results) -> list[str]:
    """Where a cell's shapes ended differently, each one's status."""
    mixed = [cell for cell in results.cells if len({shape.status for shape in cell.shapes}) > 1]
    axes = pivot.pivot(results.cells).axes if mixed else []
    blocks = []
    for cell in mixed[:_MOST_ITEMS]:
        column = (f"{axis} {label}" for axis, label in pivot.headings(cell).items() if axis in axes)
        lines = [wrap(", ".join([cell.model, *column]) + ":")]
        for shape in cell.shapes:
            ending = (f" ({shape.sample})" if shape.sample else "") + (
                f" at {shape.stage}" if shape.stage else ""
            )
            lines.append(wrap(f"{shape.status:<3}  {shapes_in_words(shape.shapes)}{ending}", "  ", " " * 7))
        blocks.append("\n".join(lines))
    return blocks


def blocks_of_timings(results: Results) -> list[str]:
    """A bisection has its ratios beside the releases."""
    rows = [] if results.job == "bisect" else timings.rows(results.cells)[:_MOST_LINES]
    return [*table(rows, 1), wrap(timings.LEGEND, rest="")] if rows else []


def _answer(answer: answers.AnsweredFinding, folder: str) -> list[str]:
    return [
        _finding(answer.finding, folder),
        *(block for x in answer.explained for block in _explanation(x)),
    ]


def _finding(finding: StoredFinding, folder: str) -> str:
    lines = [wrap(finding.summary + (" (known)" if finding.known else ""))]
    lines.append(wrap(shortened(headline(finding.message), 600), "  > ", "  > "))
    ways = ", or ".join(map(ways_out.action, finding.ways_out))
    advice = ways and f"What to do: {ways}."
    lines += [wrap(words, "  ", "  ") for words in (advice, *finding.details) if words]
    lines += [f"  {title}: {url}" for title, url in upstream.links(finding).items()]
    if command := upstream.patch_command(finding, folder):
        lines += ["  To apply the patch in your environment:", f"    {command}"]
    if finding.command:
        verb = {"bisect": "Narrow it", "explain": "Find out why", None: "Next"}[finding.command_does]
        lines += [f"  {verb}:", broken_command(finding.command)]
    return "\n".join(lines)


def broken_command(command: str) -> str:
    """The command broken before its flags, in a way that a shell joins again."""
    lines = ["   "]
    # Outside quotes: an even number of them follows.
    for part in re.split(r" (?=--\w[^']*(?:'[^']*'[^']*)*$)", command) if '"' not in command else [command]:
        if len(lines[-1]) + len(part) > WIDTH - 3 and lines[-1].strip():
            lines.append("     ")
        lines[-1] += f" {part}"
    return " \\\n".join(lines)


def _line_of_releases(bisection: Bisection, cells: Sequence[CellResult]) -> str:
    words = {"other": "NG in another way", "untestable": "N/A"}
    alike: dict[str, list[str]] = {}
    for x in bisection.suspects:
        alike.setdefault(f"{legend.SUSPECTS[x.verdict]}. {x.evidence}", []).append(
            f"{x.package} {x.good} -> {x.bad}"
        )
    lines = [wrap(f"{listed(moves, 12)}: {result}", "  ", "    ") for result, moves in alike.items()]
    tried = []
    # Releases in a row that were left out for the same reason share a line.
    for _, group in itertools.groupby(bisection.releases, lambda x: (x.cell, x.state, x.note)):
        first, *others = group
        label = f"{first.version} to {others[-1].version}" if others else first.version
        row = [f"  {bisection.package} {label}", "" if others else first.date or ""]
        tried += [[*row, words.get(first.state, first.state), first.note]] * (first.state != "not tried")
    subject = next((legend.subject(x) for x in cells if x.model == bisection.model), bisection.model)
    return "\n".join([f"{subject}:", *lines, *(table(tried, 1) if tried else [])])


def _explanation(explained: answers.Explained, said: str = "") -> Iterator[str]:
    """`said` is a sentence that was printed already."""
    explanation = explained.explanation
    heading = [wrap(explanation.summary)] if explanation.summary != said else []
    yield "\n".join([*heading, *(wrap(detail, "  ", "  ") for detail in explained.details)])
    for number, workaround in enumerate(explained.workarounds, 1):
        lines = [
            f"Workaround {number}, tried and OK: {workaround.words}",
            textwrap.indent(workaround.python, "    "),
            f"    {workaround.yaml}",
        ]
        yield "\n".join(lines)
    if failed := [attempt for attempt in explanation.tried if attempt.status != "OK"]:
        yield "\n".join(["Tried without success:", *(wrap(f"{x.words}: {x.status}", "  ") for x in failed)])
    if explanation.difference and explanation.difference.changes:
        good, more = explanation.difference.good, explanation.difference.elsewhere
        works = f"the graph that {good} made" if good else "the graph that works"
        yield "\n".join(
            [
                f"What changed, from {works} to the one that fails:",
                *(wrap(x, "  ", "    ") for x in explanation.difference.changes),
                *[f"  This list leaves out {counted(more, 'further change')}."] * bool(more),
            ]
        )
