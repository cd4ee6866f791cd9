"""Tell a regression from a flaky step, by counting separate executions on both sides of each claim.

If a release changes nothing and a step fails at any rate p, an OK and an NG execution fall on the claimed
sides with a chance of p(1 - p), which is at most 1/4. Six such pairs have a chance of 1 in 4096, and 1 in
1024 where a search chose the first pair because it differed.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.checks.measured import OK, Check, Measured, Pair
from harness.judges.speed import timing
from harness.plan.cells import Repeat
from harness.plan.versions import Change
from harness.search.claims import Claim, Edge
from harness.search.crossing import with_stage_at_fault
from harness.search.prober import Measurements

LEAST_PAIRS = 6
_CLAIMS_AT_LEAST_PAIRS = 4
_REPEATS_WHEN_FLAKY = 4


@dataclass(frozen=True)
class _Evidence:
    counts: dict[str, dict[str, int]]
    steady: bool
    enough: bool


def confirm(measurements: Measurements, claims: Sequence[Claim], pool_models: bool = True) -> list[Claim]:
    """The claims with their counts. One that does not repeat becomes `flaky`.

    Call it inside `Measurements.settled`. With `pool_models`, all of a claim's models count as evidence.
    """
    pairs = [
        pair
        for claim in claims
        if not claim.failure.is_timed
        for edge in _edges(claim)
        for pair in edge.pairs
    ]
    measurements.refresh([pair.good, pair.bad] for pair in pairs if not _comparable(pair))
    # Every claim is one more chance for a coincidence, and each further pair makes up for four times as many.
    needed = LEAST_PAIRS + math.ceil(math.log2(max(len(claims) / _CLAIMS_AT_LEAST_PAIRS, 1)) / 2)
    checked: list[Claim] = []
    for claim in claims:
        moot = claim.kind == "flaky" or any(_casts_doubt(other, claim) for other in checked)
        checked.append(claim if moot else _confirmed(measurements, claim, needed, pool_models))
    return [with_stage_at_fault(measurements, claim) for claim in _with_doubted_folded_in(checked)]


def _casts_doubt(flaky: Claim, other: Claim) -> bool:
    """Where a model's failure has come and gone, no other boundary of that failure can be trusted.

    A ratio near the limit can come and go, and that says nothing of another ratio.
    """
    shared = not set(flaky.models).isdisjoint(other.models) and not flaky.failure.is_timed
    return flaky.kind == "flaky" and shared and flaky.failure.same_as(other.failure)


def _with_doubted_folded_in(claims: list[Claim]) -> list[Claim]:
    kept: list[Claim] = []
    for claim in sorted(claims, key=lambda claim: claim.kind != "flaky"):
        at = next((at for at, other in enumerate(kept) if _casts_doubt(other, claim)), None)
        if at is None:
            kept.append(claim)
        else:
            models, cells = (*kept[at].models, *claim.models), (*kept[at].cells, *claim.cells)
            kept[at] = replace(
                kept[at], models=tuple(dict.fromkeys(models)), cells=tuple(dict.fromkeys(cells))
            )
    return sorted(kept, key=lambda claim: claim.kind == "flaky")


def _edges(claim: Claim) -> Sequence[Edge]:
    return claim.edges or ([Edge("", "the good side", "the bad side", claim.pairs)] if claim.pairs else [])


def _confirmed(measurements: Measurements, claim: Claim, needed: int, pool_models: bool) -> Claim:
    counts: dict[str, dict[str, int]] = {}
    enough = True
    if not claim.pairs:
        return _after_time_out(measurements, claim)
    if claim.failure.is_timed:
        return _timed(measurements, claim)
    for edge in _edges(claim):
        evidence = _evidence(measurements, edge, needed, pool_models)
        if not evidence.steady:
            return _flaky(claim, evidence.counts)
        counts |= evidence.counts
        enough &= evidence.enough
    if enough or claim.kind == "ambiguous":
        return replace(claim, counts=counts if enough else {})
    return _unconfirmed(claim, counts)


def _unconfirmed(claim: Claim, counts: dict[str, dict[str, int]]) -> Claim:
    suspects = [Change(x.package, x.good, x.bad) for x in claim.edges] or claim.pairs[0].changes
    doubtful = Claim("ambiguous", claim.bad, claim.failure, claim.models, claim.cells, claim.pairs)
    return replace(doubtful, suspects=tuple(suspects), counts=counts, unconfirmed=True)


def _flaky(claim: Claim, counts: dict[str, dict[str, int]]) -> Claim:
    return Claim("flaky", claim.bad, claim.failure, claim.models, claim.cells, claim.pairs, counts=counts)


def _timed(measurements: Measurements, claim: Claim) -> Claim:
    """The bad side of each edge must be worse than its good side directly, and must be so again."""
    for pair in (edge.pairs[0] for edge in _edges(claim)):
        direct = timing.directly(measurements, pair)
        wider = pair if timing.holds(direct) else timing.with_own_baseline(measurements, pair)
        if wider.good.id != pair.good.id:
            gradual = replace(
                claim, kind="ambiguous", edges=(), suspects=tuple(wider.changes), pairs=(wider,)
            )
            return _timed(measurements, replace(gradual, newest=None))
        cells = [direct.bad, *timing.again(measurements, direct, LEAST_PAIRS)]
        if any(x.verdict(pair.check) == OK for x in cells):
            return _flaky(claim, {})
        if not all(timing.holds(replace(direct, bad=x)) for x in cells):
            return _unconfirmed(claim, {})
    found = timing.comparison(direct.bad, direct.check)
    return replace(claim, failure=direct.failure, pairs=(direct,), comparison=found)


def _after_time_out(measurements: Measurements, claim: Claim) -> Claim:
    """With no OK cell nothing is blamed. A time-out is still tried again, since a machine can cause one."""
    stage = claim.failure.stage
    if any((x.stage, x.kind) == (stage, "Timeout") for x in claim.bad.result.stages):
        again = measurements.one(claim.bad.cell.repeated(Repeat(1, (stage,), stage)))
        if again.verdict(Check(stage, must_reach=True)) == OK:
            return _flaky(claim, {"the same versions": {"NG": 1, "OK": 1}})
    return claim


def _evidence(measurements: Measurements, edge: Edge, needed: int, pool_models: bool) -> _Evidence:
    pair = edge.pairs[0]
    executions, worth = _at_hand(measurements, edge, pool_models)
    rounds = max(math.ceil(needed - worth), 0)
    names = [f"{edge.package} {label}".strip() for label in (edge.good, edge.bad)]
    for number in (min(rounds, _REPEATS_WHEN_FLAKY), rounds):
        goods, bads = _repeats(measurements, pair, number)
        if not _steady(pair, goods, bads):
            sides = _repeats(measurements, pair, max(number, _REPEATS_WHEN_FLAKY))
            counted = (
                _count(pair, [first, *more]) for first, more in zip((pair.good, pair.bad), sides, strict=True)
            )
            return _Evidence(dict(zip(names, counted, strict=True)), steady=False, enough=False)
    measurements.refresh([] if _comparable(pair, [*goods, *bads]) else [[pair.good, pair.bad, *goods, *bads]])
    passed, failed = _count(pair, goods).get("OK", 0), _count(pair, bads).get("NG", 0)
    status = "N/A" if pair.failure.at_import else "NG"
    counts = {names[0]: {"OK": executions + passed}, names[1]: {status: executions + failed}}
    repeated = min(passed, failed) if goods else failed
    enough = worth + repeated >= LEAST_PAIRS and _comparable(pair, [*goods, *bads])
    return _Evidence(counts, steady=True, enough=enough and all(map(_comparable, edge.pairs)))


def _differing(pair: Pair) -> tuple[str, ...]:
    """The stages whose executions can be what tells the two cells apart."""
    return tuple(x for x in pair.suspect_stages if pair.good.steps(x) != pair.bad.steps(x))


def _comparable(pair: Pair, repeats: Sequence[Measured] = ()) -> bool:
    """Whether all the executions that tell the two sides apart ran under the same environment variables."""
    stages = _differing(pair)
    cells = (pair.good, pair.bad, *repeats)
    return len({x.variables for cell in cells for x in cell.result.stages if x.stage in stages} - {None}) < 2


def _at_hand(measurements: Measurements, edge: Edge, pool_models: bool) -> tuple[int, float]:
    """How many separate executions each side has, and how many pairs they are worth.

    Models that were picked from a larger number because they fit are worth less than their count.
    """
    first = edge.pairs[0]
    alike = [pair for pair in edge.pairs if _differing(pair) == _differing(first)]
    if len(alike) == 1:
        return 1, 1
    cells = [x for x in measurements if not x.cell.repeat and x.result.status != "N/A"]
    fails_on_good_side = (
        x for x in cells if x.has(first.failure) and edge.good in x.versions.labels_of(edge.package)
    )
    if not edge.package or any(fails_on_good_side):
        return 1, 1
    own = _executions([pair for pair in alike if pair.bad.model == first.bad.model])
    models = {pair.bad.model for pair in alike}
    tried = models | {x.model for x in cells if edge.bad in x.versions.labels_of(edge.package)}
    pooled = _executions(alike) - math.log2(math.comb(len(tried), len(models))) / 2
    return (_executions(alike), pooled) if pool_models and pooled > own else (own, own)


def _executions(pairs: Sequence[Pair]) -> int:
    """Cells can share an execution, so it is the steps that are counted."""
    sides = [x.good for x in pairs], [x.bad for x in pairs]
    distinct = (
        {cell.steps(stage) for cell in side} - {()} for stage in _differing(pairs[0]) for side in sides
    )
    return min(filter(None, map(len, distinct)), default=1)


def _repeats(measurements: Measurements, pair: Pair, rounds: int) -> tuple[list[Measured], list[Measured]]:
    """Further executions of both sides. A good side that has none of the differing stages gets none."""
    stages = _differing(pair)
    repeats = [Repeat(number, stages, pair.failure.stage) for number in range(1, rounds + 1)]
    goods = [pair.good.cell.repeated(x) for x in repeats if any(map(pair.good.steps, stages))]
    bads = [pair.bad.cell.repeated(x) for x in repeats]
    if not all(cell in measurements for cell in bads):
        measurements.prober.say(f"running {pair.bad.model} again under both versions, to rule out chance")
    measured = measurements.measure([*goods, *bads])
    return measured[: len(goods)], measured[len(goods) :]


def _up_to_failure(pair: Pair) -> Check:
    return replace(pair.check, end=pair.failure.stage, must_reach=False)


def _steady(pair: Pair, goods: Sequence[Measured], bads: Sequence[Measured]) -> bool:
    """A repeat that the machine cut short shows nothing either way."""
    check = _up_to_failure(pair)
    same = (x.verdict(check) is None or x.fails_like(pair.failure, check) for x in bads)
    return all(x.verdict(check) in (OK, None) for x in goods) and all(same)


def _count(pair: Pair, cells: Sequence[Measured]) -> dict[str, int]:
    verdicts = (cell.verdict(_up_to_failure(pair)) for cell in cells)
    return dict(Counter("OK" if verdict == OK else "NG" if verdict else "N/A" for verdict in verdicts))
