"""How far an investigation goes."""

import datetime
from dataclasses import dataclass

from harness.checks.pair import Pair
from harness.judges.registry import judge_of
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

    def cheapest(self, measurements: Measurements, pair: Pair) -> Pair:
        return pair if self.is_sharded else judge_of(pair.failure).cheapest(measurements, pair)


WITHIN_GRID = Effort(new_releases=False)
