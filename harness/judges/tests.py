"""Judge the user's command by how it ends, and pytest by each of its tests."""

import math
from collections.abc import Iterator

from harness.checks.check import ENDING, OK, Check, Renamed
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.checks.suite import Suite, function_of
from harness.judges.base import Judge
from harness.plan.cells import Cell
from harness.probing.measurements import Measurements
from harness.results.format import CHANGED_OUTPUT
from harness.stages import registry

_TEST = registry.TEST.name
_TRIES_ALONE = 5


class Tests(Judge):
    def owns(self, failure: Failure) -> bool:
        return failure.is_of_command and failure.kind != CHANGED_OUTPUT

    def checks(self, measurements: Measurements, before: Measured, after: Measured) -> Iterator[Check]:
        if before.suite.was_reported:
            yield from _tests(before.suite, after.suite)
            if before.suite.passed:
                yield Check(_TEST, ENDING)
        elif before.steps(_TEST):
            yield Check(_TEST, imports=True)

    def cost(self, pair: Pair) -> float:
        """Tests that take about as long keep their order, so that each job names the same one first."""
        seconds = pair.good.output.durations.get(pair.check.case, 0)
        return math.inf if pair.check.case == ENDING else int(seconds * 10).bit_length()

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
