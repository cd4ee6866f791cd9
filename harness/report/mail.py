"""A night's summary, which cron mails and the webhook posts."""

from collections.abc import Sequence
from pathlib import Path

from harness.report import beside, legend, news, terminal
from harness.results.format import NightChange, Results
from harness.words import counted

_MOST_CHANGES, _MOST_REASONS = 20, 5


def summary(results: Results, changes: Sequence[NightChange], out: Path, first_night: bool) -> str:
    """`changes` are those that are news. Without any, only a first night has a summary."""
    if not changes and not first_night:
        return ""
    lines = [f"{results.name}: {results.verdict}"]
    lines += ["This is the first night: the baseline that later nights are compared with."] * first_night
    for change in changes[:_MOST_CHANGES]:
        lines += ["", f"{news.title(change)}: {change.words}", *(f"  {x}" for x in news.reasons(change))]
    if len(changes) > _MOST_CHANGES:
        lines += ["", f"The report has {counted(len(changes) - _MOST_CHANGES, 'more change')}."]
    lines += ["", *(terminal.why_untested(results)[:_MOST_REASONS] if first_night else ())]
    lines += [legend.in_a_line(results.cells), f"Report: {out / beside.PAGE}", ""]
    return terminal.harmless("\n".join(lines))
