"""Judge a check that fails only at times, by how often it fails on each side."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.plan.cells import Cell, Repeat
from harness.search import bisection, claims
from harness.search.bisection import Scope, SearchResult
from harness.search.claims import Claim
from harness.search.prober import Measurements, Prober

MOST_EXECUTIONS = 20
_CHANCE = 0.001
"""Two rates clearly differ if equal ones would look as different no more often than this."""
_MOST_FOR_A_PROBE = 40
_IN_A_ROW = 3
_FRESH = 100
"""The repeats that confirm a boundary are numbered from here, so none of them helped to choose it."""


@dataclass(frozen=True)
class PassCount:
    passed: int
    failed: int

    @classmethod
    def of(cls, pair: Pair, executions: Sequence[Measured]) -> "PassCount":
        verdicts = [x.verdict(pair.check_up_to_failure) for x in executions]
        return cls(verdicts.count(OK), len(verdicts) - verdicts.count(OK) - verdicts.count(None))

    @property
    def rate(self) -> float:
        """An estimate that is never 0 or 1, since few executions cannot show that."""
        return (self.failed + 0.5) / (self.passed + self.failed + 1)

    @property
    def counts(self) -> dict[str, int]:
        return {status: number for status, number in (("OK", self.passed), ("NG", self.failed)) if number}


def fails_more_often(bad: PassCount, good: PassCount) -> bool:
    """Fisher's exact test, one-sided."""
    ours, theirs, failed = bad.passed + bad.failed, good.passed + good.failed, bad.failed + good.failed
    ways = sum(math.comb(ours, x) * math.comb(theirs, failed - x) for x in range(bad.failed, failed + 1))
    return ways <= _CHANCE * math.comb(ours + theirs, failed)


def is_unsteady(measurements: Measurements, pair: Pair) -> bool:
    """Whether an execution so far disagrees with its side of the pair."""
    good, bad = (PassCount.of(pair, measurements.executions(x)) for x in (pair.good, pair.bad))
    return bool(good.failed or bad.passed)


def investigate(measurements: Measurements, pair: Pair, scope: Scope) -> SearchResult:
    """A `flaky` claim, which may be excused, or a blame where the rates clearly differ across a release."""
    good, bad = _tallies(measurements, pair)
    counts = {"the good side": good.counts, "the bad side": bad.counts}
    rates = good.rate, bad.rate
    flaky = replace(claims.about(pair, "flaky"), counts=counts, rates=rates, asked_about=pair.bad)
    if not fails_more_often(bad, good):
        once = bad.failed == 1 and bad.passed >= MOST_EXECUTIONS // 2
        return SearchResult([replace(flaky, excused=once or bool(good.failed and bad.passed))])
    repeating = _repeating(measurements, pair, rates)
    ends = Pair(repeating.one(_first(pair.good)), repeating.one(_first(pair.bad)), pair.check_up_to_failure)
    if ends.good.verdict(ends.check) != OK or ends.bad.verdict(ends.check) in (OK, None):
        return SearchResult([flaky])
    found = bisection.bisect(repeating, ends, replace(scope, fixes=False, every_release=False))
    blames = (_confirmed(measurements, x) for x in found.claims if x.is_blame and x.asked_about)
    confirmed = [replace(x, rates=rates, cleared=()) for x in blames if x]
    return SearchResult(confirmed, found.bisections) if confirmed else SearchResult([flaky])


def is_cured(measurements: Measurements, claim: Claim, cell: Cell) -> bool:
    """Whether the cell fails the claim's check as seldom as its good side does."""
    assert claim.rates is not None
    pair = claim.pairs[0]
    return _repeating(measurements, pair, claim.rates).one(cell).verdict(pair.check) == OK


def _first(measured: Measured) -> Cell:
    return measured.cell.first or measured.cell


def _again(pair: Pair, cell: Cell, number: int) -> Cell:
    return cell.repeated(Repeat(number, pair.differing_stages, pair.failure.stage)) if number else cell


def _tallies(measurements: Measurements, pair: Pair) -> tuple[PassCount, PassCount]:
    """It stops as soon as no further execution could keep the check from being excused."""
    measurements.prober.say(
        f"{pair.check.name} is unsteady: running it up to {MOST_EXECUTIONS} times on each side"
    )

    def tally(end: Measured, count: int) -> PassCount:
        numbered = measurements.measure([_again(pair, _first(end), number) for number in range(count)])
        is_among = any(x.id == end.id for x in numbered)
        return PassCount.of(pair, numbered if is_among else [end, *numbered[: MOST_EXECUTIONS - 1]])

    if not any(tally(pair.bad, count).failed > 1 for count in range(2, MOST_EXECUTIONS + 1)):
        return PassCount.of(pair, measurements.executions(pair.good)), tally(pair.bad, MOST_EXECUTIONS)
    # Strict turns would put a failure that comes every second time on one side.
    for count in range(_IN_A_ROW + 2, MOST_EXECUTIONS + 1, _IN_A_ROW):
        good, bad, left = tally(pair.good, count), tally(pair.bad, count), MOST_EXECUTIONS - count
        at_worst = replace(bad, failed=bad.failed + left), replace(good, passed=good.passed + left)
        if good.failed and bad.passed and not fails_more_often(*at_worst):
            break
    return good, bad


def _confirmed(measurements: Measurements, claim: Claim) -> Claim | None:
    """The claim with its counts and with the failure that the release brings, which a flaky one can hide."""
    counts: dict[str, dict[str, int]] = {}
    for edge in claim.edges:
        pair, numbers = edge.pairs[0], range(_FRESH, _FRESH + MOST_EXECUTIONS)
        goods, bads = (
            measurements.measure([_again(pair, side.cell, x) for x in numbers])
            for side in (pair.good, pair.bad)
        )
        good, bad = PassCount.of(pair, goods), PassCount.of(pair, bads)
        if not fails_more_often(bad, good) or not (brought := _brought(pair, goods, bads)):
            return None
        counts |= dict(zip(edge.names, (good.counts, bad.counts), strict=True))
        if not brought.failure.same_as(claim.failure):
            claim = replace(claim, bad=brought.bad, failure=brought.failure, pairs=(brought,))
    return replace(claim, counts=counts)


def _brought(pair: Pair, goods: Sequence[Measured], bads: Sequence[Measured]) -> Pair | None:
    """The pair with a bad execution whose own failure is clearly more frequent on the bad side.

    The failures that the good side never had count together, since one fault can end in several ways.
    """
    check = pair.check_up_to_failure
    before, after = ([x for x in side if x.verdict(check) is not None] for side in (goods, bads))
    failing = [
        Pair(pair.good, replace(x, cell=pair.bad.cell), check) for x in after if x.verdict(check) != OK
    ]

    def times(executions: Sequence[Measured], failing: Pair) -> int:
        return sum(x.fails_like(failing.failure, check) for x in executions)

    def has_grown(now: int, earlier: int) -> bool:
        return fails_more_often(PassCount(len(after) - now, now), PassCount(len(before) - earlier, earlier))

    new = [x for x in failing if not times(before, x)]
    grown = (
        new
        if has_grown(len(new), 0)
        else [x for x in failing if has_grown(times(after, x), times(before, x))]
    )
    return max(grown, key=lambda x: times(after, x), default=None)


def _repeating(measurements: Measurements, pair: Pair, rates: tuple[float, float]) -> Measurements:
    found = Measurements(cast(Prober, _RepeatingProber(measurements, pair, rates)))
    found.release_days = measurements.release_days
    return found


@dataclass(frozen=True)
class _RepeatingProber:
    """Executes a cell until it is clear which end's rate it has, and gives an execution that is typical."""

    measurements: Measurements
    pair: Pair
    rates: tuple[float, float]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.measurements.prober, name)

    def measure(
        self, cells: Sequence[Cell], fresh: bool = False, done: Callable[[Measured], None] = lambda _: None
    ) -> list[Measured]:
        found = [replace(self._typical(cell), cell=cell) for cell in cells]
        for measured in found:
            done(measured)
        return found

    def _typical(self, cell: Cell) -> Measured:
        """Wald's sequential test of the two rates."""
        (good, bad), check = self.rates, self.pair.check_up_to_failure
        passing: list[Measured] = []
        failing: list[Measured] = []
        odds = 1.0
        for number in range(_MOST_FOR_A_PROBE):
            measured = self.measurements.one(_again(self.pair, cell, number))
            if (verdict := measured.verdict(check)) is None:
                return measured
            (passing if verdict == OK else failing).append(measured)
            odds *= (1 - bad) / (1 - good) if verdict == OK else bad / good
            if not _CHANCE < odds < 1 / _CHANCE:
                break
        if odds < 1:
            return passing[0]
        return next((x for x in failing if x.fails_like(self.pair.failure, check)), failing[0])
