"""All the places at which two executions of a command differ."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from harness.checks.measured import Measured
from harness.judges.printed import documents
from harness.judges.printed.documents import LOGGED, PRINTED, PROGRAMS, Difference
from harness.judges.printed.lines import Alignment, LineKey, TextLine, Tolerance, is_alike
from harness.stages import registry
from harness.words import shortened

_TEST = registry.TEST.name
_LONGEST_LINE = 300


@dataclass(frozen=True)
class OutputPlace:
    document: str
    kind: Literal["number", "word", "line", "order", "array", "file", "form", "too long"]
    """`file` is whether it is written. `form` is a model's graph, or the bytes of a file that is not read."""
    key: LineKey = ("", 0)
    """The line, or the name of an array."""
    at: int = 0
    """Which of the line's values it is."""


Differences = dict[OutputPlace, Difference]


@functools.lru_cache(maxsize=256)
def aligned(reference: Measured, cell: Measured, name: str) -> Alignment | None:
    theirs, ours = (documents.text_of(side.output, name) for side in (reference, cell))
    return Alignment(theirs, ours) if theirs and ours else None


@functools.lru_cache(maxsize=256)
def between(reference: Measured, cell: Measured, exactly: bool = False) -> Differences:
    """A small number may vary by less than `atol` and still be noise, so with `exactly` only `rtol`
    counts.
    """
    tolerance, before, now = Tolerance.of(reference.cell), reference.output, cell.output
    tolerance = replace(tolerance, atol=0) if exactly else tolerance
    newly_failing = (words for words in now.failed_programs if words not in before.failed_programs)
    found = {OutputPlace(PROGRAMS, "line", (words, 0)): Difference(f"now {words}") for words in newly_failing}
    if before.printed != now.printed:
        found |= _in_text(PRINTED, reference, cell, tolerance)
    if before.logged != now.logged:
        found |= _in_text(LOGGED, reference, cell, tolerance)
    for name in dict.fromkeys([*documents.files_in(before), *documents.files_in(now)]):
        found |= _in_file(name, reference, cell, tolerance)
    return found


def _in_file(
    name: str, reference: Measured, cell: Measured, tolerance: Tolerance
) -> Iterator[tuple[OutputPlace, Difference]]:
    before, now = (documents.path_of(side.output, name) for side in (reference, cell))
    theirs, ours = (side.output.model_outputs.get(name) for side in (reference, cell))
    if not before or not now:
        yield OutputPlace(name, "file"), Difference(f"{name} is {'no longer' if before else 'now'} written")
        return
    if (before, theirs) == (now, ours):
        return
    if aligned(reference, cell, name):
        yield from _in_text(name, reference, cell, tolerance)
        return
    if theirs and not ours:
        yield OutputPlace(name, "array"), Difference(f"{name} no longer runs")
    arrays = documents.of_arrays(theirs or before, ours or now, tolerance)
    start = f"the outputs of {name}" if theirs else name
    for part, difference in (arrays or {}).items():
        yield (
            OutputPlace(name, "array", (part, 0)),
            replace(difference, words=f"{start} changed: {difference.words}"),
        )
    if (arrays is None or theirs) and (words := documents.of_whole_file(before, now)):
        is_too_long = documents.is_too_long(before) or documents.is_too_long(now)
        yield OutputPlace(name, "too long" if is_too_long else "form"), Difference(f"{name} changed: {words}")


def _versions(reference: Measured, cell: Measured) -> set[tuple[str, str]]:
    """Each package's version on both sides, also as a script would print it shortened."""
    theirs, ours = (
        {**x.versions.stages[_TEST].labels, "python": x.environments[x.result.environments[_TEST]].python}
        for x in (reference, cell)
    )
    pairs = {(theirs[x], ours[x]) for x in theirs.keys() & ours.keys() if theirs[x] != ours[x]}
    return pairs | {(before.partition("+")[0], now.partition("+")[0]) for before, now in pairs}


def _in_text(
    name: str, reference: Measured, cell: Measured, tolerance: Tolerance
) -> Iterator[tuple[OutputPlace, Difference]]:
    """Standard error has warnings and progress, so there only the numbers count, in lines that both sides
    have.
    """
    lines, versions = aligned(reference, cell, name), _versions(reference, cell)
    assert lines is not None
    theirs, ours = lines.reference.lines, lines.text.lines
    for key, line in theirs.items():
        only_numbers = name == LOGGED or line.is_warning
        if key not in ours and only_numbers:
            continue
        now = ours.get(key) or ours.get(lines.counterparts.get(key, key))
        if key not in ours:
            yield OutputPlace(name, "line", key), Difference(_in_words(name, line, now))
        # Where the words change too, the numbers are compared in their order.
        others = iter([value for value in now.values if value.is_number or key in ours] if now else ())
        for at, value in (
            (at, value) for at, value in enumerate(line.values) if value.is_number or key in ours
        ):
            other = next(others, None)
            if (other and is_alike(other, value, tolerance, versions)) or (
                only_numbers and not value.is_number
            ):
                continue
            difference = Difference(_in_words(name, line, now))
            if other and value.is_number and other.is_number and not value.is_measurement:
                difference = replace(difference, before=float(value.text), now=float(other.text))
            yield OutputPlace(name, "number" if value.is_number else "word", key, at), difference
    if name == LOGGED:
        return
    for key in (key for keys in lines.added.values() for key in keys if key not in lines.counterparts):
        yield OutputPlace(name, "line", key), Difference(_in_words(name, None, ours[key]))
    if swapped := lines.swapped:
        yield OutputPlace(name, "order"), Difference(_in_words(name, theirs[swapped[0]], ours[swapped[1]]))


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
    return f"{documents.title(name)} changed: {change}"
