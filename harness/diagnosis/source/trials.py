"""Measure mixtures of a package's last good and first bad build."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.engine.engine import Engine
from harness.parts.files import Wheel
from harness.plan.cells import Cell
from harness.probing.measurements import LEAST_PAIRS, Measurements
from harness.words import headline


@dataclass
class Trials:
    """The mixtures are no releases, so none of them is kept for the report."""

    engine: Engine
    pair: Pair
    good: Wheel
    bad: Wheel
    go_on: Callable[[], bool]
    runs: int = 0
    was_cut_short: bool = False
    _measurements: Measurements = field(init=False)

    def __post_init__(self) -> None:
        self._measurements = Measurements(self.engine)

    def measure(self, *cells: Cell) -> list[Measured]:
        self.runs += sum(bool(x.setup.overlay) and x not in self._measurements for x in cells)
        try:
            return self._measurements.measure(cells)
        finally:
            self.engine.remove_patched_environments()

    def is_good(self, cell: Cell) -> bool | None:
        """None for a mixture that fails for a reason of its own, and once the time is up."""
        if cell not in self._measurements and not self.go_on():
            self.was_cut_short = True
            return None
        (measured,) = self.measure(cell)
        return self._is_good(measured)

    def turns(self, base: Wheel, cell: Cell) -> bool | None:
        """Whether a mixture that was made from `base` ends as the other build does."""
        is_good = self.is_good(cell)
        return None if is_good is None else is_good == (base is self.bad)

    def is_steady(self, cell: Cell) -> bool:
        """Whether it ends in the same way in as many executions as a blame needs."""
        (first,) = self.measure(cell)
        repeats = self.measure(*(self.pair.repeat(cell, number) for number in range(1, LEAST_PAIRS)))
        return {self._is_good(x) for x in repeats} == {self._is_good(first)}

    def _is_good(self, measured: Measured) -> bool | None:
        check = self.pair.check_up_to_failure if measured.cell.repeat else self.pair.check
        if measured.verdict(check) == OK:
            return True
        verdict, failure = measured.verdict(check), self.pair.failure
        return False if isinstance(verdict, Failure) and is_the_very_same(verdict, failure) else None


def is_the_very_same(one: Failure, other: Failure) -> bool:
    """A signature leaves out quoted names, which vary with the model. Here the model is the same."""
    ours, theirs = (set(re.findall(r"'(\w+)'", headline(x.message))) for x in (one, other))
    return one.same_as(other) and (ours <= theirs or theirs <= ours)
