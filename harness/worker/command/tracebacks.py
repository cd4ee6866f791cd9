"""Read the last traceback that another Python process printed."""

import os
import re
from typing import List, NamedTuple, Optional, Tuple

_START = "Traceback (most recent call last):"
_CAUSE = "The above exception was the direct cause of the following exception:"
_CONTEXT = "During handling of the above exception, another exception occurred:"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_FRAME = re.compile(r'\s+File "(.*)", line \d+(?:, in (.*))?')
_CODE = re.compile(r'^ +File "(.*)", line (\d+).*\n {4}(.*)', re.MULTILINE)
_EXCEPTION = re.compile(r"(?:[\w<>]+\.)*([A-Za-z_]\w*)(?:: ?(.*))?")
_MOST_LINES = 12


class Raised(NamedTuple):
    kind: str
    text: str
    frames: List[Tuple[str, str]]
    link: str
    """The sentence that joins it to the next traceback, if there is one."""

    def describe(self) -> str:
        return self.kind + (": " + self.text if self.text else "")


def without_colour(output: str) -> str:
    return _COLOUR.sub("", output).replace("\r\n", "\n")


def last_failure(output: str) -> Optional[Tuple[str, List[str]]]:
    """The root exception's class, and the messages of its chain with the root's first."""
    chain: List[Raised] = []
    blocks = without_colour(output).split(_START)
    for before, block in zip(blocks, blocks[1:]):
        raised = _read(block)
        # Python prints these while it shuts down, and they do not change its exit code.
        if raised and not re.search(r"Exception ignored.*\n\Z", before):
            chain = [*chain, raised] if chain and chain[-1].link else [raised]
    if not chain:
        return None
    at = len(chain) - 1
    while at and _wraps(chain[at], chain[at - 1]):
        at -= 1
    wrappers = ["Raised again as " + x.describe() for x in chain[at + 1 :]]
    handled = ["Raised while handling " + x.describe() for x in reversed(chain[:at])]
    return chain[at].kind, [chain[at].describe(), *wrappers, *handled]


def line_within(output: str, folder: str) -> str:
    """Of the last traceback, the innermost line that lies in the folder, or in a notebook's cell."""
    frames = _CODE.findall(without_colour(output).rpartition(_START)[2])
    for path, number, code in reversed(frames):
        name = path[len(folder) + 1 :] if path.startswith(folder + os.sep) else path
        if not os.path.isabs(name) and not name.startswith("<") and "site-packages" not in name:
            return f"{name}, line {number}: {code.strip()[:200]}"
    return ""


def _read(block: str) -> Optional[Raised]:
    lines = block.split("\n")[1:]
    end = next((at for at, line in enumerate(lines) if line[:1].strip()), None)
    found = None if end is None else _EXCEPTION.fullmatch(lines[end].rstrip())
    if end is None or not found:
        return None
    rest = [line.rstrip() for line in lines[end + 1 :] if line.strip()]
    link = rest.pop() if rest and rest[-1] in (_CAUSE, _CONTEXT) else ""
    frames = [(x.group(1), x.group(2)) for x in map(_FRAME.fullmatch, lines[:end]) if x]
    text = found.group(2)
    if text is None:  # Only its place tells one bare `assert` from another.
        code = [x.strip() for x in lines[:end] if x.strip(" ^~") and not _FRAME.fullmatch(x)]
        return Raised(found.group(1), "at `" + code[-1] + "`" if code else "", frames, link)
    return Raised(found.group(1), "\n".join([text, *rest[:_MOST_LINES]]).strip(), frames, link)


def _wraps(outer: Raised, inner: Raised) -> bool:
    """The rule of `chains`: a fallback in an `except` block may fail for a reason of its own."""
    quoted = len(inner.text) > 10 and inner.text in outer.text
    return inner.link == _CAUSE or quoted or outer.frames[-1:] == inner.frames[:1]
