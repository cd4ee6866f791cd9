"""Find every culprit of an upgrade, by keeping each one back and measuring the rest again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from harness.checks.measured import Measured, Pair
from harness.checks.signatures import Failure
from harness.jobs.bisect.states import regressions
from harness.plan.cells import Cell
from harness.plan.probes import Template
from harness.plan.versions import ABSENT, Change
from harness.results.format import Bisection
from harness.search import bisection, claims
from harness.search.claims import Claim
from harness.search.confirmation import confirm
from harness.search.prober import Measurements
from harness.spec.pins import SKIP

IsKnown = Callable[[Measured, Failure], bool]


@dataclass
class Outcome:
    claims: list[Claim] = field(default_factory=list)
    bisections: list[Bisection] = field(default_factory=list)
    kept_back: dict[str, str] = field(default_factory=dict)
    newest: list[Measured] = field(default_factory=list)
    """For each model, the newest cell that has no new failure. Empty if none was found."""


def find(measurements: Measurements, ends: Sequence[tuple[Cell, Cell]], is_known: IsKnown) -> Outcome:
    """`ends` has each model's cell before and after the upgrade. Call it inside `Measurements.settled`."""
    olds, news = (measurements.measure(cells) for cells in zip(*ends, strict=True))
    found, current = Outcome(), news

    def is_excused(cell: Measured, failure: Failure) -> bool:
        flaky = (x for x in found.claims if x.kind == "flaky" and cell.model in x.models)
        return is_known(cell, failure) or any(x.failure.same_as(failure) for x in flaky)

    def new_failures() -> list[Pair]:
        sides = zip(olds, current, strict=True)
        return [
            x
            for old, new in sides
            for x in regressions(old, new, (f for f in new.faults if not is_excused(new, f)))
        ]

    tried: list[dict[str, str]] = [{}]
    while pairs := new_failures():
        answers = [bisection.bisect(measurements, pair, bisection.Scope()) for pair in pairs]
        confirmed = confirm(measurements, claims.merge(x for answer in answers for x in answer.claims))
        found.claims = claims.merge([*found.claims, *confirmed])
        found.bisections += [x for answer in answers for x in answer.bisections]
        kept_back = found.kept_back | {x: y for claim in confirmed for x, y in _way_back(claim).items()}
        if kept_back in tried:  # Only a failure that turned out to be flaky lets the search go on.
            return found if new_failures() else replace(found, newest=current)
        tried.append(kept_back)
        found.kept_back = kept_back
        measurements.prober.say("testing the upgrade with the culprits kept back")
        current = measurements.measure([_with_versions(new, kept_back) for new in news])
    untested = any(
        x.result.status == "N/A" != old.result.status for old, x in zip(olds, current, strict=True)
    )
    return found if untested else replace(found, newest=current)


def _way_back(claim: Claim) -> dict[str, str]:
    """Of packages that only fail together, one is enough. Of those that were not told apart, all go back."""
    if claim.kind == "flaky" or not claim.asked_about:
        return {}
    if claim.edges:
        return {claim.edges[0].package: claim.edges[0].good}
    return {x.name: x.good for x in claim.suspects or claim.pairs[0].changes}


def _with_versions(new: Measured, labels: dict[str, str]) -> Cell:
    """The other packages keep their new versions as far as they can."""
    versions = new.versions.filled_from(new.versions)
    changes = [
        Change(name, stage.labels.get(name, ABSENT), label, (x,))
        for x, stage in versions.stages.items()
        for name, label in labels.items()
        if label != SKIP and (name in stage.labels or (label != ABSENT and not new.versions.labels_of(name)))
    ]
    return Template([new.cell], {}).probe(versions.apply(changes), changes)
