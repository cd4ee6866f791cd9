"""The part of a step's log that the results hold: its error's traceback, its last one, and its end."""

import re

TROUBLE = re.compile(
    r"^(Traceback \(most recent call last\)|Fatal Python error|=+ (FAILURES|ERRORS) =+)", re.MULTILINE
)
"""Where a failure's report begins. The page's scripts use this pattern too."""
_PART = 4000


def of(log: str, message: str = "") -> str:
    """`message` begins with the error that is reported. Each cut is marked."""
    starts = [found.start() for found in TROUBLE.finditer(log)]
    error = log.find(message.partition("\n")[0][:80]) if message else -1
    spans = [(max(len(log) - _PART, 0), len(log)), *((start, start + _PART) for start in starts[-1:])]
    if earlier := [start for start in starts if start < error]:
        # Of a long traceback, the frames next to its error are kept.
        spans += [
            (earlier[-1], min(earlier[-1] + _PART // 4, error)),
            (max(earlier[-1], error - _PART), error + _PART // 8),
        ]
    parts, reached = [], 0
    for start, end in sorted(spans):
        if start > reached:
            parts.append(("\n" if reached else "") + _cut(start - reached))
        parts.append(log[max(start, reached) : end])
        reached = max(reached, end)
    return "".join(parts)


def _cut(size: int) -> str:
    return f"[{size:,} characters of the log are left out here]\n" if size else ""
