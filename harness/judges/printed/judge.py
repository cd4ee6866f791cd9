"""Judge a command that exits 0 by what it prints and writes. Each difference is a check of its own."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from harness import files
from harness.checks.check import OK, Check, Verdict
from harness.checks.measured import Measured, RelativeCheck
from harness.checks.pair import Pair
from harness.checks.signatures import Failure, signature
from harness.judges.base import Judge
from harness.judges.printed import documents
from harness.judges.printed.documents import PRINTED
from harness.judges.printed.lines import Alignment, LineKey, TextLine, Token, Tolerance, is_alike
from harness.probing.measurements import LEAST_PAIRS, Measurements
from harness.results.format import CHANGED_OUTPUT
from harness.stages import registry
from harness.words import counted, listed, shortened

_TEST = registry.TEST.name
_MOST_CHECKS = 200
_LONGEST_LINE = 300


@dataclass(frozen=True)
class _Place:
    """Where two executions can differ."""

    document: str
    kind: Literal["number", "word", "line", "order", "part"]
    key: LineKey = ("", 0)
    """The line, or the name of a file's part."""
    at: int = 0
    """Which of the line's values it is."""


@dataclass(frozen=True)
class _OutputCheck(RelativeCheck):
    """It passes where the command's output is the reference's at one place."""

    place: _Place = _Place(PRINTED, "line")
    reference: Measured | None = field(default=None, repr=False)

    @property
    def is_of_tests(self) -> bool:
        return False

    @property
    def name(self) -> str:
        return self.case

    def decide(self, cell: Measured) -> Verdict:
        assert self.reference is not None
        if cell.output.printed is None:
            ending = cell.verdict(Check(_TEST))
            return None if ending == OK else ending
        if not (words := _differences(self.reference, cell).get(self.place)):
            return OK
        return Failure(
            _TEST, CHANGED_OUTPUT, signature(_TEST, CHANGED_OUTPUT, "", self.case), words, self.case
        )


class PrintedOutput(Judge):
    def owns(self, failure: Failure) -> bool:
        return failure.kind == CHANGED_OUTPUT

    def checks(self, measurements: Measurements, before: Measured, after: Measured) -> Iterable[Check]:
        """Only the places that differ are named, since no other can be lost."""
        test = after.cell.model.test
        places = steady_differences(measurements, before, after, bool(test and test.compared == "numbers"))
        return [
            _OutputCheck(_TEST, _title(x), place=x, reference=before)
            for x in itertools.islice(places, _MOST_CHECKS)
        ]

    def cost(self, pair: Pair) -> float:
        """A number that changes tells more than a word does, so it gives the finding its message."""
        return not (isinstance(pair.check, _OutputCheck) and pair.check.place.kind in ("number", "part"))


def is_compared(cell: Measured) -> bool:
    test = cell.cell.model.test
    return cell.output.printed is not None and bool(test and test.compared != "nothing")


def steady_differences(
    measurements: Measurements, before: Measured, after: Measured, only_numbers: bool = False
) -> dict[_Place, str]:
    """The differences, in words, but for those at which executions of the baseline differ among themselves.

    With `only_numbers`, only those of the numbers that were printed.
    """
    found = _differences(before, after) if is_compared(before) and is_compared(after) else {}
    found = {
        x: words
        for x, words in found.items()
        if not only_numbers or (x.kind, x.document) == ("number", PRINTED)
    }
    for number in range(1, LEAST_PAIRS):
        if found and is_compared(again := measurements.one(before.cell.test_again(number))):
            found = _without_noise(found, before, after, again)
    return found


def what_was_compared(before: Measured, after: Measured) -> str:
    """For a search that found no difference."""
    if not is_compared(before) or not is_compared(after):
        return ""
    text, written = documents.text_of(before.output, PRINTED), documents.names(before.output)[1:]
    printed = f"what it printed ({counted(len(text.lines) if text else 0, 'line')})"
    wrote = f"the files that it wrote ({listed(written) or 'none'})"
    words = f"Its exit code, {printed} and {wrote} were compared, and are the same."
    if _differences(before, after):
        return f"{words} Some of it varies from run to run under the good versions, and was ignored."
    return words


def _without_noise(
    found: dict[_Place, str], before: Measured, after: Measured, again: Measured
) -> dict[_Place, str]:
    """A time may vary by less than `atol` and still be noise, so here only `rtol` counts."""
    noise = set(_differences(before, again, exactly=True))
    for name in {x.document for x in noise if x.kind == "line"}:
        ours, theirs = _aligned(before, after, name), _aligned(before, again, name)
        if ours and theirs:  # A line whose words vary has another line in its place each time.
            varying = {x for keys in theirs.gone.values() for x in keys}
            noise |= {
                x for x in found if x.document == name and varying & {x.key, ours.counterparts.get(x.key)}
            }
            noise |= {_Place(name, "line", x) for at in theirs.added for x in ours.added.get(at, ())}
    whole = {x.document for x in noise if x.kind == "part" and not x.key[0]}
    # A file whose name varies is new in every execution.
    first, other = (set(documents.names(x.output)) for x in (before, again))
    return {
        x: words
        for x, words in found.items()
        if x not in noise and x.document not in whole and (x.document in first or other <= first)
    }


@functools.lru_cache(maxsize=256)
def _aligned(reference: Measured, cell: Measured, name: str) -> Alignment | None:
    theirs, ours = (documents.text_of(x.output, name) for x in (reference, cell))
    return Alignment(theirs, ours) if theirs and ours else None


@functools.lru_cache(maxsize=256)
def _differences(reference: Measured, cell: Measured, exactly: bool = False) -> dict[_Place, str]:
    tolerance = Tolerance.of(reference.cell)
    tolerance = replace(tolerance, atol=0) if exactly else tolerance
    found: dict[_Place, str] = {}
    for name in dict.fromkeys(x for side in (reference, cell) for x in documents.names(side.output)):
        before, now = (documents.path_of(x.output, name) for x in (reference, cell))
        if reference.output.printed == cell.output.printed if name == PRINTED else before == now:
            continue
        if aligned := _aligned(reference, cell, name):
            found |= _in_text(name, aligned, tolerance, _versions(reference, cell))
        elif before and now:
            parts = documents.differences(before, now, tolerance).items()
            found |= {_Place(name, "part", (part, 0)): f"{name} changed: {words}" for part, words in parts}
        else:
            found[_Place(name, "part")] = f"{name} is {'no longer' if before else 'now'} written"
    return found


def _versions(reference: Measured, cell: Measured) -> set[tuple[str, str]]:
    """Each package's version on both sides, also as a script would print it shortened."""
    theirs, ours = (
        {**x.versions.stages[_TEST].labels, "python": x.environments[x.result.environments[_TEST]].python}
        for x in (reference, cell)
    )
    pairs = {(theirs[x], ours[x]) for x in theirs.keys() & ours.keys() if theirs[x] != ours[x]}
    return pairs | {(before.partition("+")[0], now.partition("+")[0]) for before, now in pairs}


def _in_text(
    name: str, aligned: Alignment, tolerance: Tolerance, versions: set[tuple[str, str]]
) -> Iterator[tuple[_Place, str]]:
    theirs, ours = aligned.reference.lines, aligned.text.lines

    def alike(now: Token, before: Token) -> bool:
        return is_alike(now, before, tolerance, versions)

    for key, line in theirs.items():
        now = ours.get(key) or ours.get(aligned.counterparts.get(key, key))
        if key not in ours:
            yield _Place(name, "line", key), _in_words(name, line, now)
        # Where the words change too, the numbers are compared in their order.
        others = iter([x for x in now.values if x.is_number or key in ours] if now else ())
        for at, value in enumerate(line.values):
            if (value.is_number or key in ours) and not (
                (other := next(others, None)) and alike(other, value)
            ):
                yield (
                    _Place(name, "number" if value.is_number else "word", key, at),
                    _in_words(name, line, now),
                )
    for key in (x for keys in aligned.added.values() for x in keys if x not in aligned.counterparts):
        yield _Place(name, "line", key), _in_words(name, None, ours[key])
    if swapped := aligned.swapped:
        yield _Place(name, "order"), _in_words(name, theirs[swapped[0]], ours[swapped[1]])


def _in_words(name: str, before: TextLine | None, now: TextLine | None) -> str:
    """A long line is shown from a little before its first difference."""
    letters = zip(before.text, now.text, strict=False) if before and now else ()
    start = next((at for at, (x, y) in enumerate(letters) if x != y), 0) - _LONGEST_LINE // 2
    old, new = (
        x and f"`{'…' * (start > 0)}{shortened(x.text[max(start, 0) :], _LONGEST_LINE)}`"
        for x in (before, now)
    )
    change = (
        f"{old} became {new}"
        if old and new
        else f"the line {old} is gone"
        if old
        else f"the line {new} is new"
    )
    return f"{name or 'the output'} changed: {change}"


def _title(place: _Place) -> str:
    """It names the place in the same way in every job."""
    digest = files.digest([place.kind, place.key, place.at])[:8]
    return f"{place.document or 'the output'} at {digest}"
