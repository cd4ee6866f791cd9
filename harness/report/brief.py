"""The answer in the terminal: about twenty lines for the first finding, and a few for each further one."""

from collections.abc import Iterator, Sequence

from harness.checks import signatures
from harness.report import answers, evidence, news, support, terminal, upstream, ways_out
from harness.report.answers import AnsweredFinding, Explained
from harness.results.format import CHANGED_OUTPUT, Results, StoredFinding, WayOut
from harness.spec import user_test
from harness.words import clipped, counted, listed

_MOST_FINDINGS, _MOST_NOTES, _MOST_CHANGES = 8, 4, 12
_ONE_LINE = 88
_LONGEST_MESSAGE = 2 * _ONE_LINE


def render(results: Results) -> str:
    found, has_table = answers.of(results), results.job in ("run", "nightly") or results.hosts
    told = [x for x in found.answers if not terminal.is_told_with_its_fault(x.finding, results.findings)]
    told = [] if results.support else answers.by_cause(told)
    is_only_a_tally = results.job == "bisect" and told and not results.partial
    blocks = [
        *(terminal.blocks_of_tables(results) if has_table else _support(results)),
        *terminal.blocks_of_timings(results),
        "" if is_only_a_tally else terminal.wrap(results.verdict),
        *(terminal.wrap(f"{news.title(x)}: {x.words}") for x in results.changes[:_MOST_CHANGES]),
        *(terminal.wrap(x.words) for x in results.disagreements[:_MOST_CHANGES]),
        *(block for answer in told[:1] for block in _first(answer, results)),
        *(_further(answer, results) for answer in told[1:_MOST_FINDINGS]),
        f"The report has {counted(len(told) - _MOST_FINDINGS, 'more finding')}."
        if told[_MOST_FINDINGS:]
        else "",
        *(block for x in found.apart(len(found.answers)) for block in _apart(x, results)),
        "\n".join([*_advice(results), *_notes(results, bool(told))]),
    ]
    return terminal.harmless("\n\n".join(filter(None, blocks)))


def _row(title: str, words: str) -> list[str]:
    return [terminal.wrap(words, f"  {title:<9}", " " * 11)] if words else []


def _heading(finding: StoredFinding) -> list[str]:
    message = clipped(signatures.readable(finding.message), _LONGEST_MESSAGE)
    title = "change" if finding.stage == "compare" or finding.error_kind == CHANGED_OUTPUT else "error"
    return [terminal.wrap(finding.summary + (" (known)" if finding.known else "")), *_row(title, message)]


def _first(answer: AnsweredFinding, results: Results) -> list[str]:
    finding = answer.finding
    lines = [
        *_heading(finding),
        *_row("where", clipped(finding.line, _ONE_LINE)),
        *_row("cause", _cause(finding, answer.explained)),
        *_row("affects", _affected(finding)),
        *_also(answer, results),
        *_row("checked", _checked(finding)),
    ]
    ways = [_way(way, finding) for way in finding.ways_out]
    ways += [_workaround(answer.workaround.python, answer.workaround.words)] if answer.workaround else []
    ways += [f"  {command}"] if (command := upstream.patch_command(finding, results.folder)) else []
    blocks = ["\n".join(lines), "\n".join(["Each of these was tried, and works:", *ways]) if ways else ""]
    if finding.command:
        title = "To narrow it down:" if finding.command_does == "bisect" else "To find out why:"
        blocks.append(f"{title}\n{terminal.broken_command(finding.command)}")
    return blocks


def _further(answer: AnsweredFinding, results: Results) -> str:
    finding = answer.finding
    way = next(map(ways_out.action, finding.ways_out), answer.workaround.words if answer.workaround else "")
    rows = (
        _row("cause", _cause(finding, answer.explained)),
        _row("affects", _affected(finding)),
        _also(answer, results),
        _row("way out", way),
    )
    return "\n".join([*_heading(finding), *(line for row in rows for line in row)])


def _also(answer: AnsweredFinding, results: Results) -> list[str]:
    finding, by_id = answer.finding, results.by_id()
    if answer.symptoms:
        words = (f"{_affected(x) or 'another failure'} at {x.stage}" for x in answer.symptoms)
        return _row("also", f"with the same cause, {listed(words, 2)}")
    cells = [by_id[key] for key in finding.cells if key in by_id]
    errors = evidence.other_errors(finding.tests, finding.signature, cells)
    more = f" (and {counted(len(errors) - 1, 'more error')})" if errors[1:] else ""
    return (
        _row("also", clipped(signatures.readable(errors[0].message), _LONGEST_MESSAGE) + more)
        if errors
        else []
    )


def _apart(explained: Explained, results: Results) -> list[str]:
    """An explanation without a finding, as that of `explain`."""
    explanation, cell = explained.explanation, results.by_id().get(explained.explanation.cell)
    lines = [terminal.wrap(explanation.summary)] if explanation.summary != results.verdict else []
    lines += _row("error", clipped(signatures.readable(cell.message), _LONGEST_MESSAGE) if cell else "")
    ways = [_workaround(x.python, x.words) for x in explained.workarounds[:3]]
    return [
        "\n".join(lines),
        "\n".join(["Each of these was tried, and works:", *ways] if ways else ["No workaround was found."]),
    ]


def _cause(finding: StoredFinding, explained: Sequence[Explained]) -> str:
    source, parts = finding.source, list[str]()
    if source and source.files:
        parts.append(", ".join(filter(None, [listed(source.files, 2), listed(source.functions, 2)])))
        parts[-1] += "" if source.is_finished else " (the time was up, so some may be innocent)"
    if source and source.commit:
        parts.append(f"the commit {source.commit[:10]}")
    for explanation in (x.explanation for x in explained[:1]):
        if explanation.operators:
            parts.append(f"the operator {listed(explanation.culprits, 3)}")
        elif explanation.culprits:
            parts.append(f"it goes away without {listed(explanation.culprits, 3)}")
        if explanation.node:
            parts.append(f"the node {explanation.node.name} ({explanation.node.operator})")
    if explained[1:]:
        parts.append(f"the report has {counted(len(explained) - 1, 'further cause')}")
    if finding.dropped_by:
        parts.append(evidence.about_dropping(finding.package or "", finding.dropped_by))
    if not parts and source and source.is_compiled:
        parts.append("in compiled code")
    return clipped("; ".join(parts), _LONGEST_MESSAGE)


def _affected(finding: StoredFinding) -> str:
    names = finding.tests or [name for name in finding.models if name != user_test.NAME]
    count = f"{counted(len(names), 'test' if finding.tests else 'model')}: " if names[1:] else ""
    words = count + listed(names, 3)
    return words if len(words) <= _ONE_LINE else clipped(count + listed(names, 2), _LONGEST_MESSAGE)


def _checked(finding: StoredFinding) -> str:
    parts = []
    if finding.unsteady or finding.kind == "flaky":
        sides = (
            f"{side} failed {seen.get('NG', 0)} of {sum(seen.values())} runs"
            for side, seen in finding.counts.items()
        )
        parts.append(", ".join(sides))
    elif finding.counts:
        parts.append(
            f"{counted(min(sum(seen.values()) for seen in finding.counts.values()), 'run')} on each side"
        )
    if finding.untested:
        parts.append(
            f"it may have come with {listed(finding.untested, 4)}, which "
            f"{'are' if finding.untested[1:] else 'is'} untested"
        )
    if finding.package and finding.moved and not (finding.source and finding.source.files):
        parts.append(f"{listed(finding.moved, 3)} had to move too, and may be the cause")
    elif finding.cleared:
        parts.append(f"{listed(finding.cleared, 3)} {'are' if finding.cleared[1:] else 'is'} not the cause")
    if finding.newest and finding.newest.status == "NG" and not finding.newest.fixed_in:
        parts.append(f"{finding.newest.version} still fails")
    return "; ".join(filter(None, parts))


def _way(way: WayOut, finding: StoredFinding) -> str:
    if not (command := ways_out.command(way)):
        return terminal.wrap(ways_out.action(way), "  ", "    ")
    remarks = {"fix": "the first release with a fix", "cure": f"{finding.package} can stay", "back": ""}
    python = f"under Python {way.versions['python']}" if "python" in way.versions else ""
    limit = {"this check": "other checks may fail", "nearly": "under 1% of the change is left"}.get(
        way.passes
    )
    remark = ", ".join(filter(None, [remarks[way.reason], python, limit]))
    return f"  {command:<40}  # {remark}" if remark else f"  {command}"


def _workaround(python: str, words: str) -> str:
    return "\n".join(
        f"  {line}" for line in (python if "#" in python else f"{python}  # {words}").splitlines()
    )


def _advice(results: Results) -> Iterator[str]:
    yield from (terminal.wrap(f"Hint: {hint.model}: {hint.words}") for hint in results.hints[:2])
    if results.recommendation and results.job != "bisect" and (results.job != "upgrade" or results.findings):
        yield terminal.wrap(clipped(results.recommendation.words, 400))
    yield from terminal.lines_to_apply(results)


def _notes(results: Results, has_answer: bool) -> list[str]:
    """A search that has its answer leaves its cells' own notes to the page."""
    is_search = has_answer and results.job in ("bisect", "upgrade")
    notes = [f"Note: {note}" for note in results.notes[::-1]] if is_search else terminal.remarks(results)
    notes = [f"Note: {note}" for note in results.notes] if results.support else notes
    most = 2 if is_search else _MOST_NOTES
    more = [f"The report has {counted(len(notes) - most, 'more note')}."] if notes[most:] else []
    return [*(terminal.wrap(clipped(note, 480)) for note in notes[:most]), *more]


def _support(results: Results) -> Iterator[str]:
    if not results.support:
        return
    heading, *rows = support.rows(results)
    for at, package in enumerate(heading[1:], 1):
        width = max(len(row[0]) for row in rows)
        own = [
            f"  {row[0]:<{width}}  {row[at]}"
            for row in rows[:-1][: 3 * _MOST_FINDINGS] + rows[-1:]
            if row[at]
        ]
        yield "\n".join([f"{package}:", *own])
    reasons = [
        terminal.wrap(clipped(f"{support.subject(x, results)}, {x.package} {words}", 196), "", "  ")
        for x in results.support
        for words in x.edges
    ]
    yield "\n".join(
        reasons[:_MOST_CHANGES]
        + (
            [f"The report has {len(reasons) - _MOST_CHANGES} more reasons."]
            if reasons[_MOST_CHANGES:]
            else []
        )
    )
    yield "\n".join(terminal.wrap(f"{x.package}: {words}") for x in results.support for words in x.bounds)
