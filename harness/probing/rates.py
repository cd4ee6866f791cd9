"""Measure a check that fails only at times, by how often it does."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.plan.cells import Cell
from harness.probing.measurements import Measurements
from harness.probing.prober import Prober

Rates = tuple[float, float]
"""How often a check fails at the good end, and at the bad."""

_CHANCE = 0.001
"""Two rates clearly differ if equal ones would look as different no more often than this."""
_MOST_FOR_A_PROBE = 40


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


def repeating(measurements: Measurements, pair: Pair, rates: Rates) -> Measurements:
    """Measurements in which each cell is executed until it is clear which end's rate it has."""
    found = Measurements(cast(Prober, _RepeatingProber(measurements, pair, rates)))
    found.release_days, found.named_builds = measurements.release_days, measurements.named_builds
    return found


@dataclass(frozen=True)
class _RepeatingProber:
    """For each cell it gives an execution that is typical of it."""

    measurements: Measurements
    pair: Pair
    rates: Rates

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
            measured = self.measurements.one(self.pair.repeat(cell, number))
            if (verdict := measured.verdict(check)) is None:
                return measured
            (passing if verdict == OK else failing).append(measured)
            odds *= (1 - bad) / (1 - good) if verdict == OK else bad / good
            if not _CHANCE < odds < 1 / _CHANCE:
                break
        if odds < 1:
            return passing[0]
        return next((x for x in failing if x.fails_like(self.pair.failure, check)), failing[0])
