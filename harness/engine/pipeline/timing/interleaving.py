"""A contest: the samples of several sides, taken in turn on one machine while no other step runs.

A sample is a new process, which loads the model and takes the least time of up to 40 runs. It stops early
after half a second, so a slow model gets only two. The order of the sides is reversed each round. The
ratios are looked at after 10, 20 and 40 rounds, with k = 1, 4 and 12.
"""

from dataclasses import dataclass, field, replace

from harness.engine.execution import Order, execute
from harness.engine.pipeline.timing.ratios import Limit, Matchup, Metrics, Rounds
from harness.engine.store import Outcome
from harness.stages.benchmark import LATENCY


@dataclass
class InterleavedTiming:
    """It can be pickled, so that one worker of a cluster holds all of it."""

    sides: list[Order]
    matchups: list[Matchup]
    limits: dict[str, Limit]
    samples: dict[int, dict[str, list[float]]] = field(default_factory=dict)
    last: dict[int, Outcome] = field(default_factory=dict)
    """By side, how its last sample ended."""

    def run(self) -> "InterleavedTiming":
        Rounds(self._sample, self._limit, self.samples).settle(self.matchups)
        return self

    def _sample(self, side: int, only_load: bool) -> Metrics | None:
        order = self.sides[side]
        step = replace(order.step, options=order.step.options | {"only_load": only_load})
        outcome = self.last[side] = execute(replace(order, step=step))
        return outcome.details["metrics"] if outcome.status == "OK" else None

    def _limit(self, metric: str) -> Limit:
        """A figure without a unit may be in seconds, so no difference in it is known to be small."""
        has_unit = all(x.details.get("has_unit", True) for x in self.last.values())
        return (
            self.limits[metric]
            if has_unit or metric != LATENCY.name
            else replace(self.limits[metric], floor=0)
        )
