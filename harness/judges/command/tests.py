"""Judge the user's command by how it ends, and pytest by each of its tests."""

import math
from collections.abc import Iterable, Iterator, Sequence

from harness.checks.check import ENDING, OK, Check, Renamed
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.checks.suite import Suite, function_of
from harness.judges.base import Judge, is_lost_across
from harness.plan.cells import Cell
from harness.results.format import CHANGED_OUTPUT
from harness.search.claims import Claim
from harness.search.confirmation import LEAST_PAIRS
from harness.search.grid import Grid
from harness.search.prober import Measurements
from harness.stages import registry

_TEST = registry.TEST.name
_TRIES_ALONE = 5
_FEW = 3


class Tests(Judge):
    def owns(self, failure: Failure) -> bool:
        return failure.stage == _TEST and failure.kind != CHANGED_OUTPUT

    def checks(self, measurements: Measurements, baseline: Measured, run: Measured) -> Iterable[Check]:
        if baseline.suite.was_reported:
            return [*_tests(baseline.suite, run.suite), *[Check(_TEST, ENDING)] * bool(baseline.suite.passed)]
        return [Check(_TEST, imports=True)] if baseline.steps(_TEST) else []

    def baselines(self, grid: Grid, cell: Measured) -> Iterable[Measured]:
        earlier = grid.before(cell) if cell.suite.was_reported else ()
        missed = {frozenset(x.suite.passed.keys() - cell.suite.passed.keys()): x for x in earlier}
        return [baseline for tests, baseline in missed.items() if tests]

    def cost(self, pair: Pair) -> float:
        """Tests that take about as long keep their order, so that each job names the same one first."""
        seconds = pair.good.output.durations.get(pair.check.case, 0)
        return math.inf if pair.check.case == ENDING else int(seconds * 10).bit_length()

    def narrowed(self, cell: Cell, pairs: Sequence[Pair]) -> Cell:
        has_tests = all(x.check.is_of_tests and x.check.case != ENDING for x in pairs)
        return cell.with_only([x.check.case for x in pairs]) if has_tests else cell

    def cheapest(self, measurements: Measurements, pair: Pair) -> Pair:
        """The test alone; or its file, if it needs the tests before it; or else the whole suite."""
        test = pair.check.case
        if test in ("", ENDING) or len(pair.good.suite.passed) < 2:
            return pair
        for chosen in dict.fromkeys((test, test.partition("::")[0])):
            good, bad = (x.cell.with_only([chosen]) for x in (pair.good, pair.bad))
            tries = _tries(measurements, pair, bad)
            failing = next((x for x in tries if x.fails_like(pair.failure, pair.check)), None)
            if failing and (passing := measurements.one(good)).verdict(pair.check) == OK:
                return Pair(passing, failing, pair.check)
        return pair

    def accounted(self, measurements: Measurements, claim: Claim, others: Sequence[Pair]) -> list[Pair]:
        """They are run together on both sides of the boundary; many of them less often than a few."""
        is_masked = any(edge.masked for edge in claim.edges) or not claim.is_blame
        found = [
            x
            for x in others
            if x.check.case not in ("", ENDING) and (not is_masked or x.failure.same_as(claim.failure))
        ]
        if not found:
            return []
        share = len(found[0].good.suite.passed) // (4 * len(found))
        executions = LEAST_PAIRS if len(found) <= _FEW else min(max(share, 1), LEAST_PAIRS)
        is_narrowed, chosen = bool(claim.bad.result.only), found
        for shown in (edge.pairs[0] for edge in claim.sides):
            cells = [
                self.narrowed(x.cell, chosen) if is_narrowed else x.cell for x in (shown.good, shown.bad)
            ]
            for number in range(executions if is_narrowed else LEAST_PAIRS):
                if found:
                    again = [x.test_again(number) if number else x for x in cells]
                    turn = -1 if number % 2 else 1  # A failure that comes every second time has no side.
                    good, bad = measurements.measure(again[::turn])[::turn]
                    found = [x for x in found if is_lost_across(x, [good], [bad])]
        return found


def _tries(measurements: Measurements, pair: Pair, part: Cell) -> Iterator[Measured]:
    """Executions of a part of the bad suite. One is enough, unless the whole suite is unsteady too."""
    yield measurements.one(part)
    whole = measurements.executions(pair.bad)
    whole = whole if len(whole) > 1 else [measurements.one(pair.bad.cell.test_again(1))]
    if any(x.verdict(pair.check) == OK for x in whole[:2]):
        yield from (measurements.one(part.test_again(number + 1)) for number in range(_TRIES_ALONE))


def _tests(before: Suite, now: Suite) -> Iterator[Check]:
    for function in dict.fromkeys(map(function_of, before.passed)):
        ids = before.ids_of(function)
        steady = frozenset(x for x in ids if x in now or x == function)
        yield from (Check(_TEST, x, must_reach=True) for x in ids if x in steady and x in before.passed)
        if gone := tuple(x for x in ids if x in before.passed and x not in steady):
            yield Check(_TEST, function, must_reach=True, renamed=Renamed(steady, gone))
    if before.passed and not before.failed:  # Then any test that fails now turns a green command red.
        others = (function_of(x) for x in now.failed if x and x not in before.passed)
        yield from (Check(_TEST, function) for function in dict.fromkeys(others))
