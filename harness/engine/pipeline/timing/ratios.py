"""Decide from samples that were taken in turn whether one side is slower or larger than another.

Each round samples every side once, so a round gives a ratio for any two sides. The interval runs from the
k-th smallest ratio to the k-th largest. It holds the true median at least 99 times in 100, whatever the
noise looks like.
"""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from harness.results.format import Status
from harness.stages.benchmark import LOAD_TIME

_LOOKS = {10: 1, 20: 4, 40: 12}
"""After how many rounds the ratios are looked at, and the k of that interval."""
_ROUNDS_ALONE = 5
_PATIENCE = 720
"""No further look is begun that would end later than this many seconds after the start."""

Metrics = Mapping[str, float]
Sampler = Callable[[int, bool], Metrics | None]
"""Samples a side, or only its load time. It gives None if the side failed."""


@dataclass(frozen=True)
class Limit:
    factor: float
    floor: float


@dataclass(frozen=True)
class Ratio:
    status: Status
    """N/A if the noise leaves it open."""
    median: float
    interval: tuple[float, float]
    rounds: int
    values: tuple[float, float]
    """The baseline's median, and the side's own."""


def interval(values: Sequence[float]) -> tuple[float, float]:
    ordered, k = sorted(values), _LOOKS.get(len(values), 1)
    return ordered[k - 1], ordered[-k]


def compare(baseline: Sequence[float], ours: Sequence[float], limit: Limit) -> Ratio:
    rounds = list(zip(baseline, ours, strict=False))  # A side may have gone on for the sake of another.
    ratios, rises = [y / x if x else 1 + y for x, y in rounds], [y - x for x, y in rounds]
    median, (low, high) = statistics.median(ratios), interval(ratios)
    status: Status = "N/A"
    if high < limit.factor or interval(rises)[1] < limit.floor:
        status = "OK"
    elif low > 1 and median >= limit.factor and statistics.median(rises) >= limit.floor:
        status = "NG"
    before, after = (statistics.median(side) for side in zip(*rounds, strict=True))
    return Ratio(status, median, (low, high), len(rounds), (before, after))


@dataclass
class Matchup:
    """Whether one side is worse than the best of some others."""

    side: int
    baselines: tuple[int, ...]
    ratios: dict[str, tuple[int, Ratio]] = field(default_factory=dict)
    """By metric: the baseline that was best at the first look, and the ratio to it."""

    def open_metrics(self) -> list[str]:
        return [metric for metric, (_, ratio) in self.ratios.items() if ratio.status == "N/A"]


@dataclass
class Rounds:
    sampler: Sampler
    limits: Callable[[str], Limit]
    samples: dict[int, dict[str, list[float]]] = field(default_factory=dict)
    failed: set[int] = field(default_factory=set)
    clock: Callable[[], float] = time.monotonic
    _done = _taken = 0

    def settle(self, matchups: Sequence[Matchup]) -> None:
        """Sample until each matchup is answered or the last look is over. Fills in their `ratios`."""
        wanted = {side: False for x in matchups for side in (*x.baselines, x.side)}
        started = self.clock()
        for rounds in _LOOKS if any(x.baselines for x in matchups) else [_ROUNDS_ALONE]:
            coming = (rounds - self._done) * len(wanted)
            if self._taken and (self.clock() - started) * (1 + coming / self._taken) > _PATIENCE:
                return
            while self._done < rounds:
                self._round(wanted)
            wanted = {}
            for matchup in (x for x in matchups if x.side not in self.failed):
                self._look(matchup)
                for metric in matchup.open_metrics():
                    sides = {matchup.ratios[metric][0], matchup.side}
                    for side in sides if sides.isdisjoint(self.failed) else ():
                        wanted[side] = wanted.get(side, True) and metric == LOAD_TIME.name

    def _round(self, wanted: Mapping[int, bool]) -> None:
        """The order is turned round each time, so that a drift of the machine favours no side."""
        for side in sorted(wanted.keys() - self.failed, reverse=self._done % 2 == 1):
            self._taken += 1
            if (sample := self.sampler(side, wanted[side])) is None:
                self.failed.add(side)
                continue
            for metric in [LOAD_TIME.name] if wanted[side] else sample:
                self.samples.setdefault(side, {}).setdefault(metric, []).append(sample[metric])
        self._done += 1

    def _look(self, matchup: Matchup) -> None:
        own = self.samples[matchup.side]
        for metric in matchup.open_metrics() if matchup.ratios else own:
            sides = [matchup.ratios[metric][0]] if metric in matchup.ratios else matchup.baselines
            found = [
                (side, compare(self.samples[side][metric], own[metric], self.limits(metric)))
                for side in sides
                if side not in self.failed
            ]
            if found:
                matchup.ratios[metric] = max(found, key=lambda item: item[1].median)
