"""Judge a check that fails only at times, by how often it fails on each side.

Each side is repeated up to 20 times, and the rates differ clearly if Fisher's exact test gives less than
0.001. A search repeats each probe until it can trust the answer, and runs both sides of the boundary 20
times more. The finding names the error that has become more frequent there, not one that both sides have.
"""

from collections.abc import Sequence
from dataclasses import replace

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.plan.cells import Cell
from harness.probing.measurements import Measurements
from harness.probing.rates import PassCount, Rates, fails_more_often, repeating
from harness.regressions import compare, locate
from harness.regressions.compare import Lost
from harness.regressions.effort import Effort
from harness.regressions.findings import Evidence, Finding, Flaky, OtherPackages

MOST_EXECUTIONS = 20
_IN_A_ROW = 3
_RARE, _MOST_FOR_A_RARE_FAILURE = 4, 100
_FRESH = 100
"""The repeats that confirm a boundary are numbered from here, so none of them helped to choose it."""


def is_unsteady(measurements: Measurements, pair: Pair) -> bool:
    """Whether an execution so far disagrees with its side of the pair."""
    good, bad = (PassCount.of(pair, measurements.executions(side)) for side in (pair.good, pair.bad))
    return not pair.failure.is_timing and bool(good.failed or bad.passed)


def by_rates(measurements: Measurements, lost: Lost, effort: Effort) -> list[Finding]:
    """A flaky finding, which may be excused, or a blame where the rates clearly differ across a release.

    A cell of a grid may have passed by chance, so the rates are compared with the farthest that passed.
    """
    pair = effort.cheapest(measurements, lost.pair)
    earlier = lost.grid.earlier if lost.grid and not effort.is_sharded else ()
    line = [cell.cell.with_only(pair.bad.result.only) for cell in earlier] + [_first(pair.good)]
    pair = replace(pair, good=measurements.one(line[0])) if earlier else pair
    good, bad = _tallies(measurements, pair)
    names = [f"{x.name} {label}" for x in pair.changes for label in (x.good, x.bad)]
    counts = zip(
        names if len(names) == 2 else ("the good side", "the bad side"),
        (good.counts, bad.counts),
        strict=True,
    )
    rates, is_worse = (good.rate, bad.rate), fails_more_often(bad, good)
    if is_worse:
        typical = repeating(measurements, pair, rates)
        ends = _ends(typical, pair, line)
        located = locate.locate(typical, ends, replace(effort, every_release=False)) if ends else []
        blames = (_confirmed(measurements, x, rates) for x in located if x.is_blame and x.lost)
        if confirmed := [locate.answering(finding, lost) for finding in blames if finding]:
            return [replace(x, others=OtherPackages(unused=x.others.unused)) for x in confirmed]
    failed_once = bad.failed == 1 and bad.passed >= MOST_EXECUTIONS // 2
    cause = Flaky(is_excused=not is_worse and (failed_once or bool(good.failed and bad.passed)))
    flaky = locate.answering(Finding.of(pair, cause), lost)
    return [replace(flaky, evidence=Evidence((pair,), dict(counts), rates), others=OtherPackages())]


def is_cured(measurements: Measurements, finding: Finding, cell: Cell) -> bool:
    """Whether the cell fails the finding's check as seldom as its good side does."""
    assert finding.evidence.rates is not None
    pair, typical = finding.pair, repeating(measurements, finding.pair, finding.evidence.rates)
    return typical.one(cell.with_only(pair.bad.result.only)).verdict(pair.check) == OK


def _first(measured: Measured) -> Cell:
    return measured.cell.first or measured.cell


def _ends(typical: Measurements, pair: Pair, line: Sequence[Cell]) -> Lost | None:
    """Walk back from the bad cell along the line, until a cell has the good end's rate."""
    bad = typical.one(_first(pair.bad))
    for good in map(typical.one, reversed(line)):
        if good.verdict(pair.check_up_to_failure) == OK:
            return compare.lost_check(good, bad, pair.check_up_to_failure)
        bad = good
    return None


def _tallies(measurements: Measurements, pair: Pair) -> tuple[PassCount, PassCount]:
    """It stops as soon as no further execution could keep the check from being excused."""
    measurements.prober.say(
        f"{pair.check.name} is unsteady: running it up to {MOST_EXECUTIONS} times on each side"
    )

    def tally(end: Measured, count: int) -> PassCount:
        (numbered,) = measurements.repeats(pair, [_first(end)], range(count))
        is_among = any(cell.id == end.id for cell in numbered)
        return PassCount.of(
            pair, numbered if is_among else [end, *numbered[: max(count, MOST_EXECUTIONS) - 1]]
        )

    if not any(tally(pair.bad, count).failed > 1 for count in range(2, MOST_EXECUTIONS + 1)):
        return PassCount.of(pair, measurements.executions(pair.good)), tally(pair.bad, MOST_EXECUTIONS)
    # Strict turns would put a failure that comes every second time on one side.
    for count in range(_IN_A_ROW + 2, MOST_EXECUTIONS + 1, _IN_A_ROW):
        good, bad, left = tally(pair.good, count), tally(pair.bad, count), MOST_EXECUTIONS - count
        at_worst = replace(bad, failed=bad.failed + left), replace(good, passed=good.passed + left)
        if good.failed and bad.passed and not fails_more_often(*at_worst):
            break
    # A rare failure may need many more executions to show under the good versions too.
    while not good.failed and bad.failed * _RARE <= bad.passed and count < _MOST_FOR_A_RARE_FAILURE:
        good = tally(pair.good, count := count + _IN_A_ROW)
    return good, bad


def _confirmed(measurements: Measurements, finding: Finding, rates: Rates) -> Finding | None:
    """The finding with its counts, and with the release's own failure, which a flaky one can hide."""
    counts: dict[str, dict[str, int]] = {}
    shown = finding.pair
    for boundary in finding.boundaries:
        pair, numbers = boundary.pairs[0], range(_FRESH, _FRESH + MOST_EXECUTIONS)
        goods, bads = measurements.repeats(pair, [pair.good.cell, pair.bad.cell], numbers)
        good, bad = PassCount.of(pair, goods), PassCount.of(pair, bads)
        if not fails_more_often(bad, good) or not (brought := _brought(pair, goods, bads)):
            return None
        counts |= dict(zip(boundary.names, (good.counts, bad.counts), strict=True))
        if not brought.failure.same_as(shown.failure):
            shown = brought
    evidence = replace(finding.evidence, pairs=(shown,), counts=counts, rates=rates, line=None)
    return replace(finding, failure=shown.failure, evidence=evidence)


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
