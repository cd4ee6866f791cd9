"""Tell a regression from a flaky step, by counting separate executions on both sides of each claim.

If a release changes nothing and a step fails at any rate p, an OK and an NG execution fall on the claimed
sides with a chance of p(1 - p), which is at most 1/4. Six such pairs have a chance of 1 in 4096, and 1 in
1024 where a search chose the first pair because it differed.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.checks.check import OK, Check
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.plan.cells import Cell, Repeat
from harness.search import claims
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


def confirm(
    measurements: Measurements, found: Sequence[Claim], pool_models: bool = True, earlier: int = 0
) -> list[Claim]:
    """The claims with their counts. One that does not repeat becomes `flaky`.

    Call it inside `Measurements.settled`. With `pool_models`, all of a claim's models count as evidence.
    `earlier` is the number of claims that the job has made before these.
    """
    for pair in (pair for claim in found for edge in claim.sides for pair in edge.pairs):
        if not comparable(pair):
            measurements.need_same_variables([pair.good, pair.bad])
    # Every claim is one more chance for a coincidence, and each further pair makes up for four times as many.
    chances = earlier + len({replace(claim, tests=()).identity for claim in found})
    needed = LEAST_PAIRS + math.ceil(math.log2(max(chances / _CLAIMS_AT_LEAST_PAIRS, 1)) / 2)
    if not measurements.stale:
        _start_side_by_side(measurements, found, needed, pool_models)
    checked: list[Claim] = []
    for claim in found:
        moot = measurements.stale or claim.kind == "flaky" or any(_casts_doubt(x, claim) for x in checked)
        checked.append(claim if moot else _confirmed(measurements, claim, needed, pool_models))
    return [with_stage_at_fault(measurements, claim) for claim in _with_doubted_folded_in(checked)]


def _start_side_by_side(
    measurements: Measurements, found: Sequence[Claim], needed: int, pool_models: bool
) -> None:
    """The first repeats of each model's first claim are needed whatever they show, so they run together."""
    firsts = {x.bad.model: x.sides[0] for x in reversed(found) if x.sides and x.kind != "flaky"}
    cells = []
    for edge in firsts.values() if len(firsts) > 1 else ():
        rounds = max(math.ceil(needed - _at_hand(measurements, edge, pool_models)[1]), 0)
        cells += [x for side in _repeat_cells(edge.pairs[0], min(rounds, _REPEATS_WHEN_FLAKY)) for x in side]
    measurements.measure(cells)


def _casts_doubt(flaky: Claim, other: Claim) -> bool:
    """Where a failure has come and gone, no other boundary of it can be trusted. Other tests' can."""
    shared = not set(flaky.models).isdisjoint(other.models) and flaky.tests == other.tests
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


def _confirmed(measurements: Measurements, claim: Claim, needed: int, pool_models: bool) -> Claim:
    counts: dict[str, dict[str, int]] = {}
    enough = True
    if not claim.pairs:
        return _after_time_out(measurements, claim)
    for edge in claim.sides:
        evidence = _evidence(measurements, edge, needed, pool_models)
        if not evidence.steady:
            return claims.without_blame(claim, "flaky", counts=evidence.counts)
        counts |= evidence.counts
        enough &= evidence.enough
    if enough or claim.kind == "ambiguous":
        return replace(claim, counts=counts if enough else {})
    return claims.unconfirmed(claim, counts)


def _after_time_out(measurements: Measurements, claim: Claim) -> Claim:
    """With no OK cell nothing is blamed. A time-out is still tried again, since a machine can cause one."""
    stage = claim.failure.stage
    if any((x.stage, x.kind) == (stage, "Timeout") for x in claim.bad.result.stages):
        again = measurements.one(claim.bad.cell.repeated(Repeat(1, (stage,), stage)))
        if again.verdict(Check(stage, must_reach=True)) == OK:
            return claims.without_blame(claim, "flaky", counts={"the same versions": {"NG": 1, "OK": 1}})
    return claim


def _evidence(measurements: Measurements, edge: Edge, needed: int, pool_models: bool) -> _Evidence:
    pair = edge.pairs[0]
    executions, worth = _at_hand(measurements, edge, pool_models)
    rounds = max(math.ceil(needed - worth), 0)
    names = edge.names
    for number in (min(rounds, _REPEATS_WHEN_FLAKY), rounds):
        goods, bads = _repeats(measurements, pair, number)
        if not _steady(pair, goods, bads):
            sides = _repeats(measurements, pair, max(number, _REPEATS_WHEN_FLAKY))
            counted = (
                _count(pair, [first, *more]) for first, more in zip((pair.good, pair.bad), sides, strict=True)
            )
            return _Evidence(dict(zip(names, counted, strict=True)), steady=False, enough=False)
    if not comparable(pair, [*goods, *bads]):
        measurements.need_same_variables([pair.good, pair.bad, *goods, *bads])
    passed, failed = _count(pair, goods).get("OK", 0), _count(pair, bads).get("NG", 0)
    status = "N/A" if pair.failure.at_import else "NG"
    counts = {names[0]: {"OK": executions + passed}, names[1]: {status: executions + failed}}
    repeated = min(passed, failed) if goods else failed
    enough = worth + repeated >= LEAST_PAIRS and comparable(pair, [*goods, *bads])
    return _Evidence(counts, steady=True, enough=enough and all(map(comparable, edge.pairs)))


def comparable(pair: Pair, repeats: Sequence[Measured] = ()) -> bool:
    """Whether all the executions that tell the two sides apart ran under the same environment variables."""
    stages = pair.differing_stages
    cells = (pair.good, pair.bad, *repeats)
    return len({x.variables for cell in cells for x in cell.result.stages if x.stage in stages} - {None}) < 2


def _at_hand(measurements: Measurements, edge: Edge, pool_models: bool) -> tuple[int, float]:
    """How many separate executions each side has, and how many pairs they are worth.

    Models that were picked from a larger number because they fit are worth less than their count.
    """
    first = edge.pairs[0]
    alike = [pair for pair in edge.pairs if pair.differing_stages == first.differing_stages]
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
        {cell.steps(stage) for cell in side} - {()} for stage in pairs[0].differing_stages for side in sides
    )
    return min(filter(None, map(len, distinct)), default=1)


def _repeat_cells(pair: Pair, rounds: int) -> tuple[list[Cell], list[Cell]]:
    """Further executions of both sides. A good side that has none of the differing stages gets none."""
    stages = pair.differing_stages
    goods, bads = (x.cell.repeats(rounds, stages, pair.failure.stage) for x in (pair.good, pair.bad))
    return goods if any(map(pair.good.steps, stages)) else [], bads


def _repeats(measurements: Measurements, pair: Pair, rounds: int) -> tuple[list[Measured], list[Measured]]:
    goods, bads = _repeat_cells(pair, rounds)
    if not all(cell in measurements for cell in bads):
        measurements.prober.say(f"running {pair.bad.model} again under both versions, to rule out chance")
    measured = measurements.measure([*goods, *bads])
    return measured[: len(goods)], measured[len(goods) :]


def _steady(pair: Pair, goods: Sequence[Measured], bads: Sequence[Measured]) -> bool:
    """A repeat that the machine cut short shows nothing either way."""
    check = pair.check_up_to_failure
    same = (x.verdict(check) is None or x.fails_like(pair.failure, check) for x in bads)
    return all(x.verdict(check) in (OK, None) for x in goods) and all(same)


def _count(pair: Pair, cells: Sequence[Measured]) -> dict[str, int]:
    verdicts = (cell.verdict(pair.check_up_to_failure) for cell in cells)
    return dict(Counter("OK" if verdict == OK else "NG" if verdict else "N/A" for verdict in verdicts))
