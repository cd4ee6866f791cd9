"""Read a command's text as lines of words and values, so that two executions can be compared line by line."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from harness.plan.cells import Cell
from harness.stages.compare import COMPARE, TOLERANCES
from harness.words import without_escapes

_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?))"
_TOKEN = re.compile(
    "|".join(
        (
            r"(?P<ignored>\b0x[0-9a-fA-F]{6,}|(?:(?<![\w./])/?|/private/|/var/)(?:tmp|var/folders)/[^\s'\")\]>,]*|(?<=lib/)python3\.\d+)",
            r"(?P<version>\d+(?:(?:\.\d+){2,}|\.\d+(?:a|b|rc|\.dev|\.post)\d)(?:\.?[a-zA-Z+]\w*)*)",
            # A unit may follow a number, as in 12ms.
            rf"(?P<number>(?<!\w){_NUMBER}(?=[^\W\d_]{{0,4}}(?<![nNfFyY])(?!\w)|(?!\w)))",
            r"(?P<name>\w*\d\w*)",
            r"(?P<word>\w+|\S)",
        )
    )
)

LineKey = tuple[str, int]
"""A line without its values, and how many such lines came before it."""


@dataclass(frozen=True)
class Token:
    """A number, or a word with a digit in it, which may be an id that varies."""

    text: str
    is_number: bool


@dataclass(frozen=True)
class TextLine:
    text: str
    values: tuple[Token, ...]


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float

    @classmethod
    def of(cls, cell: Cell) -> "Tolerance":
        given = {**TOLERANCES, **cell.model.options.get(COMPARE.name, {})}
        return cls(given["rtol"], given["atol"])

    def admits(self, ours: Token, reference: Token) -> bool:
        if ours.text == reference.text or not (ours.is_number and reference.is_number):
            return ours.text == reference.text
        if all(x.text.lstrip("+-").isdigit() for x in (ours, reference)):
            return ours.text.lstrip("+0") == reference.text.lstrip("+0")
        x, y = float(ours.text), float(reference.text)
        return x == y or (x != x and y != y) or abs(x - y) <= self.atol + self.rtol * abs(y) < float("inf")


def is_alike(
    ours: Token, reference: Token, tolerance: Tolerance, versions: Collection[tuple[str, str]]
) -> bool:
    """`versions` has each package's version in the reference and here, which a script may print."""
    return tolerance.admits(ours, reference) or (reference.text, ours.text) in versions


class Text:
    def __init__(self, lines: Iterable[str]) -> None:
        self.lines: dict[LineKey, TextLine] = {}
        seen: Counter[str] = Counter()
        for text in lines:
            # A progress bar overwrites its line.
            text = without_escapes(text).rstrip("\r").rpartition("\r")[2]
            tokens = [(x.lastgroup, x[0]) for x in _TOKEN.finditer(text)]
            if pattern := " ".join(
                x if kind == "word" else "…" if kind == "ignored" else "#" for kind, x in tokens
            ):
                values = (Token(x, kind == "number") for kind, x in tokens if kind not in ("word", "ignored"))
                self.lines[pattern, seen[pattern]] = TextLine(text.strip(), tuple(values))
                seen[pattern] += 1


class Alignment:
    """How the lines of a text lie against those of a reference. It takes linear time."""

    def __init__(self, reference: Text, text: Text) -> None:
        self.reference, self.text = reference, text
        self.gone, self.added = _gaps(reference, text), _gaps(text, reference)

    @functools.cached_property
    def counterparts(self) -> dict[LineKey, LineKey]:
        """For a line that only one side has, the line that the other has in its place."""
        pairs = [x for at, gone in self.gone.items() for x in zip(gone, self.added.get(at, ()), strict=False)]
        return dict(pairs) | {ours: theirs for theirs, ours in pairs}

    @functools.cached_property
    def swapped(self) -> tuple[LineKey, LineKey] | None:
        """The first place at which the lines that both have come in another order."""
        theirs = (x for x in self.reference.lines if x in self.text.lines)
        ours = (x for x in self.text.lines if x in self.reference.lines)
        return next((x for x in zip(theirs, ours, strict=True) if x[0] != x[1]), None)


def _gaps(text: Text, other: Text) -> dict[LineKey | None, list[LineKey]]:
    """The lines that `other` lacks, by the last line before them that it has."""
    found: dict[LineKey | None, list[LineKey]] = {}
    last = None
    for key in text.lines:
        if key in other.lines:
            last = key
        else:
            found.setdefault(last, []).append(key)
    return found
