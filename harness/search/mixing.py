"""Measure probes between a good and a bad cell: the good one's versions, with some of the changes made."""

from collections.abc import Sequence

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.parts.packages import Packages
from harness.plan.cells import Cell
from harness.plan.versions import ABSENT, Change, Versions
from harness.probing.measurements import Measurements
from harness.words import counted, listed


class Mixer:
    def __init__(self, measurements: Measurements, pair: Pair) -> None:
        self.measurements, self.pair = measurements, pair
        self.packages = Packages(pair, measurements.named_builds)
        self.changes = self.packages.items
        self._tried = 0
        self._watched = pair.watched | {x.name for x in self.changes if ABSENT in (x.good, x.bad)}

    def pair_of(self, good: Measured, bad: Measured) -> Pair:
        return Pair(good, bad, self.pair.check, self._watched)

    def made(self, versions: Versions) -> list[Change]:
        """How these versions really differ from the good cell's."""
        return self.pair.good.versions.diff(versions, self._watched)

    def would_make(self, cell: Cell) -> list[Change]:
        return self.made(self.measurements.prober.resolve(cell))

    def measure(self, changes: Sequence[Change]) -> Measured:
        return self._measure(self.packages.cell(changes), aside=not changes)

    def _measure(self, cell: Cell, aside: bool = False) -> Measured:
        if cell not in self.measurements:
            changes = self.packages.in_order(self.would_make(cell))
            made = listed((f"{x.name} {x.bad}".strip() for x in changes), 4) or "nothing changed"
            self._tried += 1
            left = max(len(self.changes).bit_length() + 2 - self._tried, 1)
            self.measurements.prober.say(
                f"trying the good versions with {made}; about {counted(left, 'run')} left to find the package"
            )
        return self.measurements.one(cell, aside)

    def has_failure(self, cell: Cell) -> bool:
        return self._measure(cell).fails_like(self.pair.failure, self.pair.check)

    def fails(self, changes: Sequence[Change]) -> bool:
        return self.has_failure(self.packages.cell(changes))

    def passes(self, changes: Sequence[Change]) -> bool:
        return self.measure(changes).verdict(self.pair.check) == OK
