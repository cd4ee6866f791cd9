"""The judge of speed and size, whose verdicts hold only against a baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.judges.base import Judge
from harness.judges.speed import slowdowns, timing
from harness.results.format import Bisection
from harness.search import bisection, claims
from harness.search.bisection import Scope, SearchResult
from harness.search.claims import Claim
from harness.search.confirmation import LEAST_PAIRS
from harness.search.crossing import with_stage_at_fault
from harness.search.grid import Grid
from harness.search.prober import Measurements
from harness.stages.benchmark import BENCHMARK

_MOST_STEPS = 12


class Speed(Judge):
    is_costly = True

    def owns(self, failure: Failure) -> bool:
        return failure.stage == BENCHMARK.name

    def in_grid(self, measurements: Measurements, grid: Grid) -> Iterable[Claim]:
        return slowdowns.in_grid(measurements, grid)

    def bisect(self, measurements: Measurements, pair: Pair, scope: Scope) -> SearchResult:
        """After each slowdown, the search goes on with its first bad release as the baseline."""
        whole = SearchResult()
        current: Pair | None = pair
        for _ in range(_MOST_STEPS):
            if not current:
                break
            found = bisection.bisect(measurements, current, scope)
            undecided = _undecided(measurements, found, current)
            if undecided and (nearer := timing.worsening(measurements, replace(current, good=undecided))):
                current = nearer
                continue
            whole += replace(
                found, bisections=[_with_ratios(measurements, x, pair) for x in found.bisections]
            )
            steps = (
                x.pairs[0].bad for x in found.claims if x.asked_about and x.kind in ("introduced", "together")
            )
            step = next(steps, None)
            current = timing.worsening(measurements, replace(current, good=step)) if step else None
        return (
            whole if whole.claims else SearchResult([replace(claims.ambiguous(pair), asked_about=pair.bad)])
        )

    def confirm(
        self, measurements: Measurements, claims: Sequence[Claim], pool_models: bool, earlier: int
    ) -> list[Claim]:
        confirmed = (_confirmed(measurements, x) if x.pairs and x.kind != "flaky" else x for x in claims)
        return [with_stage_at_fault(measurements, claim) for claim in confirmed]

    def by_rates(self, measurements: Measurements, pair: Pair, scope: Scope) -> SearchResult:
        """Each timing has many samples already, so two that disagree show a ratio near the limit."""
        return SearchResult([replace(claims.about(pair, "flaky"), asked_about=pair.bad, excused=True)])


def _with_ratios(measurements: Measurements, line: Bisection, pair: Pair) -> Bisection:
    ratios = {x.id: found.ratio for x in measurements if (found := timing.comparison(x, pair.check))}
    points = [
        x.changed(note=f"{ratio:.2f} times the baseline") if (ratio := ratios.get(x.cell or "")) else x
        for x in line.releases
    ]
    return line.changed(releases=points)


def _undecided(measurements: Measurements, found: SearchResult, pair: Pair) -> Measured | None:
    """The last release inside a boundary that was too near the limit to be OK or NG."""
    inside = {(x.package, label) for claim in found.claims for x in claim.edges for label in x.untested}
    order = [
        x.cell for line in found.bisections for x in line.releases if (line.package, x.version) in inside
    ]
    cells = [x for x in measurements if x.id in order and timing.is_undecided(x, pair.check)]
    return max(cells, key=lambda x: order.index(x.id), default=None)


def _confirmed(measurements: Measurements, claim: Claim) -> Claim:
    """The bad side of each edge must be worse than its good side directly, and must be so again."""
    for pair in (edge.pairs[0] for edge in claim.sides):
        direct = timing.directly(measurements, pair)
        wider = pair if timing.holds(direct) else timing.with_own_baseline(measurements, pair)
        if wider.good.id != pair.good.id:
            gradual = replace(
                claim, kind="ambiguous", edges=(), suspects=tuple(wider.changes), pairs=(wider,)
            )
            return _confirmed(measurements, replace(gradual, newest=None))
        cells = [direct.bad, *timing.again(measurements, direct, LEAST_PAIRS)]
        if any(x.verdict(pair.check) == OK for x in cells):
            return claims.without_blame(claim, "flaky", excused=True)
        if not all(timing.holds(replace(direct, bad=x)) for x in cells):
            return claims.unconfirmed(claim, {})
    found = timing.comparison(direct.bad, direct.check)
    return replace(claim, failure=direct.failure, pairs=(direct,), comparison=found)
