"""Find an upgrade of another package that makes the user's bad side OK, with the blamed release kept."""

import datetime
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.judges.registry import judge_of
from harness.plan.cells import Cell
from harness.plan.probes import with_versions
from harness.probing.measurements import Measurements
from harness.search import halving
from harness.spec.pins import as_version

_MOST_PACKAGES = 8
_TRIES_FOR_THE_NEWEST = 4


@dataclass
class CureSearch:
    measurements: Measurements
    pair: Pair
    """The two sides of the boundary."""
    bad: Measured
    """The user's bad side."""
    blamed: str
    still_failing: dict[str, str] = field(default_factory=dict)
    """By package that has no cure, the newest release under which the failure was seen to stay."""

    def __post_init__(self) -> None:
        own = [stage for change in self.pair.changes if change.name == self.blamed for stage in change.stages]
        self.stages = {*own, *self.pair.suspect_stages}
        self.check = judge_of(self.pair.failure).for_a_cure(self.pair)

    def first(self, horizon: datetime.date | None) -> tuple[str, Measured] | None:
        """The likeliest package that has a cure, with its first cell that is OK."""
        related = self.measurements.prober.related(self.pair.bad, self.pair.failure, self.blamed)
        for name in related[:_MOST_PACKAGES]:
            if cured := self._first_cured(name, horizon):
                self.still_failing.pop(name, None)
                return name, cured
        return None

    def _is_allowed(self, name: str, label: str) -> bool:
        """Whether it installs with the blamed package kept, and without taking another package back."""
        resolved = self.measurements.prober.resolve(self.cell({name: label}))
        moves = [(x.name, as_version(x.good), as_version(x.bad)) for x in self.bad.versions.diff(resolved)]
        return label in resolved.labels_of(name) and not any(
            x == self.blamed or (old and new and new < old) for x, old, new in moves
        )

    def cell(self, labels: Mapping[str, str]) -> Cell:
        return like_the_bad_side(
            self.measurements, self.bad, self.pair, {**labels, self.blamed: None}, self.stages
        )

    def _first_cured(self, name: str, horizon: datetime.date | None) -> Measured | None:
        stages = (stage for x, stage in self.bad.versions.stages.items() if x in self.stages)
        installed = [version for stage in stages if (version := as_version(stage.labels.get(name, "")))]
        later = [
            x.version
            for x in (self.measurements.prober.releases(name, horizon) if installed else ())
            if x.regular and x.existed(horizon) and x.runs_on(self.bad.cell.loading.python)
            if (version := as_version(x.version)) and version > max(installed)
        ]

        def measure(at: int) -> Measured:
            cell = self.cell({name: later[at]})
            if cell not in self.measurements:
                self.measurements.prober.say(f"looking for a cure: the bad side with {name} {later[at]}")
            return self.measurements.one(cell, aside=True)

        def token(at: int) -> halving.Mark:
            verdict = measure(at).verdict(self.check) if self._is_allowed(name, later[at]) else None
            return None if verdict is None else OK if verdict == OK else "NG"

        def stays(at: int) -> bool:
            return token(at) == "NG" and measure(at).fails_like(self.pair.failure, self.check)

        at, low = halving.latest_telling(len(later), lambda x: token(x) == OK, stays, _TRIES_FOR_THE_NEWEST)
        self.still_failing |= {name: later[low]} if low >= 0 else {}
        if at is None:
            return None
        # `narrow` counts from the good end, which here is the newest.
        known = halving.narrow({0: OK, at - low: "NG"}, lambda xs: [token(at - x) for x in xs])
        return measure(at - max(x for x in known if known[x] == OK))


def like_the_bad_side(
    measurements: Measurements,
    bad: Measured,
    pair: Pair,
    labels: Mapping[str, str | None],
    stages: Collection[str] | None = None,
) -> Cell:
    """A probe with these packages moved, which does no more work than the pair's check needs."""
    cell = (bad.cell.first or bad.cell).for_search_of(pair.check.stage).with_only(pair.bad.result.only)
    return with_versions(cell, bad.versions, labels, measurements.named_builds, stages)
