"""How far an investigation goes."""

import datetime
from dataclasses import dataclass, field

from harness.checks.pair import Pair
from harness.judges.registry import judge_of
from harness.probing.budget import Budget
from harness.probing.measurements import Measurements


@dataclass(frozen=True)
class Effort:
    new_releases: bool = True
    """Whether releases that neither cell has are tried, for the boundary, a fix and the ways out."""
    every_release: bool = False
    horizon: datetime.date | None = None
    """Releases after this day count as not yet published."""
    is_sharded: bool = False
    """Whether only such executions may be asked for as a shard can foresee without the others' cells."""
    pools_models: bool = True
    """Whether all the models that fail alike count as evidence."""
    budget: Budget = field(default_factory=Budget)
    """It starts at the confirmed release, unless the job has started it at its verdict."""
    cures: bool = True
    """False where the job looks for the cause first, and for cures afterwards."""

    def cheapest(self, measurements: Measurements, pair: Pair) -> Pair:
        return pair if self.is_sharded else judge_of(pair.failure).cheapest(measurements, pair)


WITHIN_GRID = Effort(new_releases=False)
