"""The part of a step's log that the results hold: its last traceback and its end."""

import re

TROUBLE = re.compile(
    r"^(Traceback \(most recent call last\)|Fatal Python error|=+ (FAILURES|ERRORS) =+)", re.MULTILINE
)
"""Where a failure's report begins. The page's scripts use this pattern too."""
_PART = 4000


def of(log: str) -> str:
    """Each cut is marked."""
    end = max(len(log) - _PART, 0)
    start = min([end, *[x.start() for x in TROUBLE.finditer(log)][-1:]])
    # A long traceback is kept whole, since its error stands last.
    if end - start <= 3 * _PART:
        return _cut(start) + log[start:]
    return f"{_cut(start)}{log[start : start + 3 * _PART]}\n{_cut(end - start - 3 * _PART)}{log[end:]}"


def _cut(size: int) -> str:
    return f"[{size:,} characters of the log are left out here]\n" if size else ""
