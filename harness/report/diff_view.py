"""A finding's diff, line by line, with the line that the traceback ends in marked."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.results.format import Results, StoredFinding


class DiffLine(NamedTuple):
    text: str
    kind: str
    is_guilty: bool = False
    is_focus: bool = False
    """The window opens on it."""


def lines(finding: StoredFinding, results: Results) -> list[DiffLine]:
    found = list(_lines(finding.source.diff if finding.source else "", _last_frames(finding, results)))
    changed = (at for at, line in enumerate(found) if line.kind in ("added", "removed"))
    focus = next((at for at, line in enumerate(found) if line.is_guilty), next(changed, None))
    return [line._replace(is_focus=at == focus) for at, line in enumerate(found)]


def _last_frames(finding: StoredFinding, results: Results) -> dict[str, int]:
    """By file, the line of its last frame under the first bad release."""
    cell = results.by_id().get(next((bad for _, bad in finding.pairs), ""))
    steps = (
        results.step_details.get(x.step or "") for x in (cell.stages if cell else ()) if x.status != "OK"
    )
    log = "".join(step.log for step in steps if step)
    return {name: int(line) for name, line in re.findall(r'site-packages/(\S+?\.py)(?:", line |:)(\d+)', log)}


def _lines(diff: str, frames: dict[str, int]) -> Iterator[DiffLine]:
    name, number = "", 0
    for text in diff.splitlines():
        if text.startswith(("diff --git", "--- a/", '--- "a/')):
            continue
        if text.startswith(("+++ ", "--- ", "@@")):
            name = text[len("+++ b/") :] if text.startswith("+++ b/") else name
            number = int(start[1]) if (start := re.match(r"@@ \S+ \+(\d+)", text)) else number
            yield DiffLine(text, "quiet")
        elif text.startswith("-"):
            yield DiffLine(text, "removed")
        else:
            yield DiffLine(text, "added" if text.startswith("+") else "", frames.get(name) == number)
            number += 1
