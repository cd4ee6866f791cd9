"""Find every culprit of an upgrade, by keeping each one back and judging the rest again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.checks.measured import Measured
from harness.jobs.shared import recommendation
from harness.jobs.upgrade import gate
from harness.judges.investigation import Investigation
from harness.judges.registry import judge_of
from harness.plan.cells import Cell
from harness.plan.probes import with_versions
from harness.results.format import Gate
from harness.search import unsteady
from harness.search.bisection import SearchResult
from harness.search.claims import Claim
from harness.search.prober import Measurements
from harness.spec.matrix import Known

# A fault that shows in four executions of five passes one by chance in 20% of upgrades, and two in 4%.
_EXECUTIONS_OF_THE_UPGRADE = 2


@dataclass(frozen=True)
class UpgradeResult:
    exit_code: int
    gate: Gate
    found: SearchResult
    newest: list[Measured]
    """For each model, the newest cell that was measured OK. Empty if there is none."""


def measure(
    investigation: Investigation, ends: Sequence[tuple[Cell, Cell]], known: Sequence[Known]
) -> UpgradeResult:
    """`ends` has each model's cell before and after the upgrade."""
    upgrade = investigation.conclude(lambda: _measure(investigation, ends, known))
    # A package that breaks something else is not called innocent.
    blamed = {name for claim in upgrade.found.claims for name in claim.blamed}
    claims = [
        replace(x, cleared=tuple(y for y in x.cleared if y not in blamed)) for x in upgrade.found.claims
    ]
    return replace(upgrade, found=replace(upgrade.found, claims=claims))


def _measure(
    investigation: Investigation, ends: Sequence[tuple[Cell, Cell]], known: Sequence[Known]
) -> UpgradeResult:
    measurements = investigation.measurements
    olds, news = (measurements.measure(cells) for cells in zip(*ends, strict=True))
    baselines = [gate.baselines(measurements, old, new) for old, new in zip(olds, news, strict=True)]
    cells = [x.cell for x in news]
    first = last = gate.judge(investigation, baselines, cells, known, _EXECUTIONS_OF_THE_UPGRADE)
    found, tried = first.found, [dict[str, str]()]
    while (
        last.is_broken and (kept_back := tried[-1] | recommendation.ways_back(last.found.claims)) not in tried
    ):
        tried.append(kept_back)
        measurements.prober.say("testing the upgrade with the culprits kept back")
        cells = [with_versions(new.cell, new.versions, kept_back) for new in news]
        last = gate.judge(investigation, baselines, cells, known, executions=1)
        found += last.found
    unsteady_losses = (x for x in found.claims if x.rates and not x.excused)
    is_ok = last.is_ok and all(x.is_blame and _is_cured(measurements, x, cells) for x in unsteady_losses)
    code = 1 if first.is_broken else 0 if first.is_ok else 3
    newest = measurements.measure(cells) if is_ok else []
    # One execution cannot show that an unsteady check passes.
    is_steady = not any(x.rates for x in found.claims) and all(len(own) == 1 for own in baselines)
    if is_ok and is_steady and (fixed := recommendation.fixes(found.claims, cells[0])):
        newest = (
            recommendation.first_that_loses_nothing(measurements, olds, news, tried[-1] | fixed) or newest
        )
    return UpgradeResult(code, first.record(), found, newest)


def _is_cured(measurements: Measurements, claim: Claim, cells: Sequence[Cell]) -> bool:
    """One execution cannot show that an unsteady failure is gone."""
    own = (x for x in cells if x.model.name in claim.models)
    narrowed = (
        judge_of(claim.failure).narrowed(x, claim.pairs[:1]) if claim.bad.result.only else x for x in own
    )
    return all(unsteady.is_cured(measurements, claim, cell) for cell in narrowed)
