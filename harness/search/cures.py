"""Find the upgrades of other packages that make a claim's bad side OK, with the blamed release kept."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.checks.measured import OK, Check, Measured
from harness.plan.cells import Cell
from harness.plan.probes import Template
from harness.plan.versions import PYTHON, Change
from harness.results.format import Cure
from harness.search import halving
from harness.search.claims import Claim
from harness.search.prober import Measurements
from harness.spec.pins import as_version

_MOST_PACKAGES = 8
_TRIES_FOR_THE_NEWEST = 4


def with_cures(
    measurements: Measurements, claims: Sequence[Claim], horizon: datetime.date | None = None
) -> list[Claim]:
    return [replace(x, cures=_cures(measurements, x, horizon)) if _is_curable(x) else x for x in claims]


def _is_curable(claim: Claim) -> bool:
    if claim.kind != "introduced" or not claim.asked_about or claim.failure.is_timed:
        return False
    return claim.edges[0].package != PYTHON and bool(as_version(claim.edges[0].bad))


def _cures(measurements: Measurements, claim: Claim, horizon: datetime.date | None) -> tuple[Cure, ...]:
    assert claim.asked_about is not None
    pair, blamed = claim.pairs[0], claim.edges[0].package
    own = [stage for change in pair.changes if change.name == blamed for stage in change.stages]
    side = _BadSide(
        measurements, claim.asked_about, claim, pair.check, blamed, tuple({*own, *pair.suspect_stages})
    )
    related = measurements.prober.related(side.cell([]), side.bad, blamed)[:_MOST_PACKAGES]
    return tuple(filter(None, (side.cure(name, horizon) for name in related)))


@dataclass
class _BadSide:
    measurements: Measurements
    bad: Measured
    claim: Claim
    check: Check
    blamed: str
    stages: tuple[str, ...]
    """The stages in which a package may be upgraded."""

    def _present(self, name: str) -> list[Change]:
        """A change that changes nothing yet, for each stage that has the package."""
        stages = self.bad.versions.stages.items()
        return [Change(name, v, v, (x,)) for x, s in stages if x in self.stages and (v := s.labels.get(name))]

    def cell(self, changes: Sequence[Change]) -> Cell:
        versions = self.bad.versions.filled_from(self.bad.versions).apply(changes)
        return Template([self.bad.cell.untimed()], {}).probe(
            versions, [*changes, *self._present(self.blamed)]
        )

    def cure(self, name: str, horizon: datetime.date | None) -> Cure | None:
        present = self._present(name)
        installed = [version for x in present if (version := as_version(x.good))]
        later = [
            x.version
            for x in (self.measurements.prober.releases(name, horizon) if installed else ())
            if x.regular and x.existed(horizon) and x.runs_on(self.bad.cell.loading.python)
            if (version := as_version(x.version)) and version > max(installed)
        ]

        def measure(at: int) -> Measured:
            cell = self.cell([x.to(later[at]) for x in present])
            if cell not in self.measurements:
                self.measurements.prober.say(f"looking for a cure: the bad side with {name} {later[at]}")
            return self.measurements.one(cell, aside=True)

        def token(at: int) -> halving.Verdict:
            verdict = measure(at).verdict(self.check)
            return None if verdict is None else OK if verdict == OK else "NG"

        # The newest release may not install here, or may fail for a reason of its own.
        low, high, at = -1, len(later), len(later) - 1
        for _ in range(_TRIES_FOR_THE_NEWEST):
            if at <= low:
                break
            if token(at) == OK:
                # `narrow` counts from the good end, which here is the newest.
                known = halving.narrow({0: OK, at - low: "NG"}, lambda xs: [token(at - x) for x in xs])  # noqa: B023
                return self._as_cure(measure(at - max(x for x in known if known[x] == OK)))
            low, high = (at, high) if measure(at).fails_like(self.claim.failure, self.check) else (low, at)
            at = (low + high) // 2
        return None

    def _as_cure(self, cured: Measured) -> Cure | None:
        """It names every package that had to move, and is no cure if the blamed one was among them."""
        before = self.bad.versions.filled_from(self.bad.versions)
        moved = {x.name: x.bad for x in before.diff(cured.versions)}
        return None if self.blamed in moved else Cure(versions=moved, cell=cured.id)
