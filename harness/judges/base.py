"""What a judge does."""

from collections.abc import Iterable

from harness.checks.check import Check
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.probing.measurements import Measurements


class Judge:
    def owns(self, failure: Failure) -> bool:
        raise NotImplementedError

    def checks(self, measurements: Measurements, before: Measured, after: Measured) -> Iterable[Check]:
        """The checks that `before` may have passed, named so that they mean the same in `after`."""
        raise NotImplementedError

    def cost(self, pair: Pair) -> float:
        """Of several lost checks, the one that costs least is searched first."""
        return 0

    def cheapest(self, measurements: Measurements, pair: Pair) -> Pair:
        """A pair that was measured to show the same with less work, or this one."""
        return pair

    def for_a_cure(self, pair: Pair) -> Check:
        """The check that an upgrade of another package has to pass."""
        return pair.check
