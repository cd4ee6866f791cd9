"""Read a command's text as lines of words and values, so that two executions can be compared line by line."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from harness.plan.cells import Cell
from harness.stages.compare import COMPARE, TOLERANCES
from harness.words import without_escapes

_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?))"
_DAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_OF_TIME = r"[nuµμm]?s|secs?|(?:milli|micro)?seconds?|minutes?|fps|FPS|\w+/s(?:ec)?"
_IGNORED = (
    # Addresses, and places that differ between environments or releases.
    r"\b0x[0-9a-fA-F]{6,}|(?:(?<![\w./])/?|/private/|/var/)(?:tmp|var/folders)/[^\s'\")\]>,]*",
    r"(?<=lib/)python3\.\d+|(?<=\.py):\d+|(?<=\.cc):\d+|(?<=\.cpp):\d+|(?<=\.py\", line )\d+",
    # Dates and times of day.
    r"\b\d{4}[-/]\d\d[-/]\d\d(?!\d)T?|(?<![\d:])\d\d?:\d\d:\d\d(?:[.,]\d+)?",
    rf"\b{_DAY},? +(?:[A-Z][a-z][a-z] +\d\d?|\d\d? [A-Z][a-z][a-z])\b",
    # Durations and speeds, also as tqdm and %timeit show them.
    rf"(?<![\w.]){_NUMBER}(?: ?(?:{_OF_TIME})|min)\b",
    r"\[\d\d:\d\d<[^\]]*\]|\(mean ± std\. dev\. of .*",
    # Versions.
    r"(?:\bv)?\d+(?:(?:\.\d+){2,}|\.\d+(?:a|b|rc|\.dev|\.post)\d)(?:\.?[a-zA-Z+]\w*)*",
)
_NUMPY_SCALAR = re.compile(
    r"\bnp\.(?:(?:u?int|float|complex)\d+|str_|bytes_)\(([^()]*)\)|\bnp\.(True|False)_"
)
_LIBRARYS_WARNING = re.compile(r":\d+: \w*Warning: |\[[WI]:onnxruntime|^[WI]\d{4} \d\d:")
_WARNING = re.compile(r"\bWARN(ING)?\b|(?i:warning:|\[warn(ing)?\]|deprecat)")
_MEASUREMENT = re.compile(
    r"(?i)(?<![a-z])(time|timing|elapsed|took|latency|duration|runtime|speed|speedup|throughput|fps"
    r"|[mu]s|secs?|seconds|memory|rss|[kmg]i?b|pid|port|seed)(?![a-z])"
)
_OF_BYTES = re.compile("[kKMG]i?B")
_CONTINUES_AN_ARRAY = re.compile(r" +(?:[-\d.]|nan|inf|True|False)")
_LONGEST_ARRAY = 1000
_TOKEN = re.compile(
    "|".join(
        (
            f"(?P<ignored>{'|'.join(_IGNORED)})",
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
    is_measurement: bool = False
    """Whether the words before it speak of time, memory or the like. If it varies, it is then no result."""


@dataclass(frozen=True)
class TextLine:
    text: str
    values: tuple[Token, ...]

    @property
    def is_warning(self) -> bool:
        """Such a line may come or go. Where both sides have it, its numbers still count."""
        return bool(_WARNING.search(self.text))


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


def _as_meant(lines: Iterable[str]) -> Iterator[str]:
    """The lines without libraries' warnings, and with an array in one line wherever numpy has broken it."""
    joined: list[str] = []
    depth, is_after_warning = 0, False
    for text in lines:
        # A progress bar overwrites its line.
        text = _NUMPY_SCALAR.sub(r"\1\2", without_escapes(text).rstrip("\r").rpartition("\r")[2])
        is_its_source, is_after_warning = (
            is_after_warning and text[:2] == "  ",
            bool(_LIBRARYS_WARNING.search(text)),
        )
        if is_its_source or is_after_warning:
            continue
        if not (depth > 0 and _CONTINUES_AN_ARRAY.match(text) and len(joined) < _LONGEST_ARRAY):
            yield " ".join(joined)
            joined, depth = [], 0
        joined.append(text)
        depth += text.count("[") - text.count("]")
    yield " ".join(joined)


def _values(tokens: Sequence[tuple[str | None, str]]) -> Iterator[Token]:
    """A value with no words of its own, as in a list, has those of the one before."""
    label, words = "", ""
    for at, (kind, text) in enumerate(tokens):
        if kind == "word":
            words += f" {text}" if text[0].isalpha() else ""
            continue
        label, words = words or label, ""
        has_unit = at + 1 < len(tokens) and _OF_BYTES.fullmatch(tokens[at + 1][1])
        if kind != "ignored":
            yield Token(text, kind == "number", bool(has_unit or _MEASUREMENT.search(label)))


class Text:
    def __init__(self, lines: Iterable[str]) -> None:
        self.lines: dict[LineKey, TextLine] = {}
        seen: Counter[str] = Counter()
        for text in _as_meant(lines):
            tokens = [(x.lastgroup, x[0]) for x in _TOKEN.finditer(text)]
            if pattern := " ".join(
                x if kind == "word" else "…" if kind == "ignored" else "#" for kind, x in tokens
            ):
                self.lines[pattern, seen[pattern]] = TextLine(text.strip(), tuple(_values(tokens)))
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
        elif not text.lines[key].is_warning:
            found.setdefault(last, []).append(key)
    return found
