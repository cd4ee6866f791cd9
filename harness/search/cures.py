"""Find the upgrades of other packages that make a claim's bad side OK, with the blamed release kept."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from harness.checks.check import OK, Check
from harness.checks.measured import Measured
from harness.plan.cells import Cell
from harness.plan.probes import with_versions
from harness.plan.versions import PYTHON
from harness.results.format import Cure
from harness.search import halving
from harness.search.claims import Claim
from harness.search.prober import Measurements
from harness.spec.pins import as_version

_MOST_PACKAGES = 8
_TRIES_FOR_THE_NEWEST = 4


def with_cures(measurements: Measurements, claim: Claim, horizon: datetime.date | None = None) -> Claim:
    """One execution cannot show that an unsteady failure is gone, so that gets no cure."""
    is_curable = claim.kind == "introduced" and claim.asked_about and not claim.rates
    if is_curable and claim.edges[0].package != PYTHON and as_version(claim.edges[0].bad):
        return _with_cures(measurements, claim, horizon)
    return claim


def _with_cures(measurements: Measurements, claim: Claim, horizon: datetime.date | None) -> Claim:
    assert claim.asked_about is not None
    pair, blamed = claim.pairs[0], claim.edges[0].package
    own = [stage for change in pair.changes if change.name == blamed for stage in change.stages]
    side = _BadSide(
        measurements, claim.asked_about, claim, pair.check, blamed, tuple({*own, *pair.suspect_stages})
    )
    related = measurements.prober.related(side.cell({}), side.bad, blamed)[:_MOST_PACKAGES]
    cures = {name: side.cure(name, horizon) for name in related}
    no_cures = {name: label for name, label in side.still_failing.items() if not cures[name]}
    return replace(claim, cures=tuple(filter(None, cures.values())), no_cures=no_cures)


@dataclass
class _BadSide:
    measurements: Measurements
    bad: Measured
    claim: Claim
    check: Check
    blamed: str
    stages: tuple[str, ...]
    """The stages in which a package may be upgraded."""
    still_failing: dict[str, str] = field(default_factory=dict)
    """By package, the newest release under which the failure was seen to stay."""

    def cell(self, labels: Mapping[str, str]) -> Cell:
        like = self.bad.cell.for_search_of(self.check.stage)
        return with_versions(like, self.bad.versions, {**labels, self.blamed: None}, self.stages)

    def cure(self, name: str, horizon: datetime.date | None) -> Cure | None:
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
            verdict = measure(at).verdict(self.check)
            return None if verdict is None else OK if verdict == OK else "NG"

        def stays(at: int) -> bool:
            return measure(at).fails_like(self.claim.failure, self.check)

        at, low = halving.latest_telling(len(later), lambda x: token(x) == OK, stays, _TRIES_FOR_THE_NEWEST)
        self.still_failing |= {name: later[low]} if low >= 0 else {}
        if at is None:
            return None
        # `narrow` counts from the good end, which here is the newest.
        known = halving.narrow({0: OK, at - low: "NG"}, lambda xs: [token(at - x) for x in xs])
        return self._as_cure(measure(at - max(x for x in known if known[x] == OK)))

    def _as_cure(self, cured: Measured) -> Cure | None:
        """It names every package that had to move, and is no cure if the blamed one was among them."""
        before = self.bad.versions.filled_from(self.bad.versions)
        moved = {x.name: x.bad for x in before.diff(cured.versions)}
        return None if self.blamed in moved else Cure(versions=moved, cell=cured.id)
