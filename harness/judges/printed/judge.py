"""Judge a command by what it prints and writes. Each difference is a check of its own."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from harness import files
from harness.checks.check import OK, Check, Verdict
from harness.checks.measured import Measured, RelativeCheck
from harness.checks.pair import Pair
from harness.checks.signatures import Failure, signature
from harness.judges.base import Judge
from harness.judges.printed import differences, documents
from harness.judges.printed.differences import Differences, OutputPlace
from harness.judges.printed.documents import PRINTED, Difference
from harness.judges.printed.lines import Tolerance
from harness.probing.measurements import LEAST_PAIRS, Measurements
from harness.results.format import CHANGED_OUTPUT
from harness.stages import registry
from harness.words import counted, listed

_TEST = registry.TEST.name
_MOST_CHECKS = 200
_LEFT_BY_A_CURE = 0.01
_WIDTHS_AWAY, _SHARE_AWAY = 5, 0.1
"""A number is far from a range if it is this many widths of that away, and this share of its largest end."""

UsualRange = tuple[float, float]
"""The least and the largest value that a number had under the good versions."""


def _is_far(value: float | None, usual: UsualRange) -> bool:
    low, high = usual
    margin = max(_WIDTHS_AWAY * (high - low), _SHARE_AWAY * max(abs(low), abs(high)))
    return value is not None and math.isfinite(margin) and not low - margin <= value <= high + margin


@dataclass(frozen=True)
class _OutputCheck(RelativeCheck):
    """It passes where the command's output is the reference's at one place."""

    place: OutputPlace = field(kw_only=True)
    reference: Measured | None = field(default=None, repr=False)
    usual: UsualRange | None = None
    """For a number that varies."""
    size: float = field(default=0, compare=False)
    allowed: float = 0
    """How far the number may still be from the reference's."""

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
        found = differences.between(self.reference, cell).get(self.place)
        if not found or (self.usual and not _is_far(found.now, self.usual)):
            return OK
        if (
            found.before is not None
            and found.now is not None
            and abs(found.now - found.before) < self.allowed
        ):
            return OK
        if self.place.kind == "too long":
            return None
        return Failure(
            _TEST, CHANGED_OUTPUT, signature(_TEST, CHANGED_OUTPUT, "", self.case), found.words, self.case
        )


class PrintedOutput(Judge):
    def owns(self, failure: Failure) -> bool:
        return failure.kind == CHANGED_OUTPUT

    def checks(self, measurements: Measurements, before: Measured, after: Measured) -> Iterable[Check]:
        """Only the places that differ are named, since no other can be lost."""
        found, ranges = _counting(before, after), dict[OutputPlace, UsualRange]()
        for number in range(1, LEAST_PAIRS):
            if found and is_compared(again := measurements.one(before.cell.test_again(number))):
                found = _without_noise(found, ranges, before, after, again)
        sizes = {
            place: _size(place, difference, Tolerance.of(before.cell)) for place, difference in found.items()
        }
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_CHECKS]
        return [
            _OutputCheck(_TEST, _title(x), place=x, reference=before, usual=ranges.get(x), size=sizes[x])
            for x in largest
        ]

    def for_a_cure(self, pair: Pair) -> Check:
        """A release may change a number a little for a good reason, and much for a bad one."""
        check = pair.check
        assert isinstance(check, _OutputCheck)
        assert check.reference is not None
        found = differences.between(check.reference, pair.bad).get(check.place)
        if not found or found.before is None or found.now is None or not math.isfinite(found.now):
            return check
        return replace(check, allowed=_LEFT_BY_A_CURE * abs(found.now - found.before))

    def cost(self, pair: Pair) -> float:
        """The largest difference is searched first, and so gives the finding its message."""
        assert isinstance(pair.check, _OutputCheck)
        return 1 / (1 + pair.check.size)


def is_compared(cell: Measured) -> bool:
    test = cell.cell.model.test
    return cell.output.printed is not None and bool(test and test.compared != "nothing")


def _counting(before: Measured, after: Measured) -> Differences:
    test = after.cell.model.test
    found = differences.between(before, after) if is_compared(before) and is_compared(after) else {}
    return {x: found[x] for x in found if x.kind != "form" or (test and test.compared == "everything")}


def not_compared(before: Measured, after: Measured) -> list[str]:
    """The files that differ in a way that does not count. A model whose outputs were compared is not
    among them.
    """
    every = differences.between(before, after) if is_compared(before) and is_compared(after) else {}
    names = (place.document for place in every.keys() - _counting(before, after).keys())
    return sorted(name for name in names if not before.output.model_outputs.get(name))


def what_was_compared(before: Measured, after: Measured) -> str:
    """For a search that found no difference."""
    if not is_compared(before) or not is_compared(after):
        return ""
    text = documents.text_of(before.output, PRINTED)
    printed = f"what it printed ({counted(len(text.lines) if text else 0, 'line')})"
    wrote = f"the files that it wrote ({listed(documents.files_in(before.output)) or 'none'})"
    words = f"Its exit code, {printed} and {wrote} were compared, and are the same."
    if differences.between(before, after):
        return f"{words} Some of it varies from run to run under the good versions, and was ignored."
    return words


def _size(place: OutputPlace, difference: Difference, tolerance: Tolerance) -> float:
    """A number that changes tells more than a word does. One that is no longer finite is the largest."""
    if difference.before is None or difference.now is None:
        return 1 if place.kind in ("number", "array") or place.document == documents.PROGRAMS else 0
    change = abs(difference.now - difference.before) / (abs(difference.before) + (tolerance.atol or 1))
    return 1 + change if math.isfinite(change) else math.inf


def _without_noise(
    found: Differences,
    ranges: dict[OutputPlace, UsualRange],
    before: Measured,
    after: Measured,
    again: Measured,
) -> Differences:
    """Leave out what differs between two good executions too. A number stays while it is far from its
    range.
    """
    varying, noise = differences.between(before, again, exactly=True), set[OutputPlace]()
    for place, seen in varying.items():
        if place in found and seen.before is not None and seen.now is not None and math.isfinite(seen.now):
            low, high = ranges.get(place, (seen.before, seen.before))
            ranges[place] = min(low, seen.now), max(high, seen.now)
            if _is_far(found[place].now, ranges[place]):
                continue
        noise.add(place)
    for name in {place.document for place in varying if place.kind == "line"}:
        ours, theirs = differences.aligned(before, after, name), differences.aligned(before, again, name)
        if ours and theirs:  # A line whose words vary has another line in its place each time.
            lines = {key for keys in theirs.gone.values() for key in keys}
            noise |= {
                x for x in found if x.document == name and lines & {x.key, ours.counterparts.get(x.key)}
            }
            noise |= {OutputPlace(name, "line", key) for at in theirs.added for key in ours.added.get(at, ())}
    at_times = {place.document for place in varying if place.kind == "file"}
    # A file whose name varies is new in every execution.
    usual = documents.files_in(before.output)
    has_varying_names = not at_times.issubset(usual)
    return {
        place: difference
        for place, difference in found.items()
        if place not in noise
        and place.document not in at_times
        and not (has_varying_names and place.kind == "file" and place.document not in usual)
    }


def _title(place: OutputPlace) -> str:
    """It names the place in the same way in every job."""
    digest = files.digest([place.kind, place.key, place.at])[:8]
    return f"{documents.title(place.document)} at {digest}"
