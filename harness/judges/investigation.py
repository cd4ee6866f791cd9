"""From lost checks to confirmed claims. The release comes first, then its confirmation, then ways out."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.judges.registry import JUDGES, judge_of
from harness.search import unsteady
from harness.search.bisection import Scope, SearchResult, on_another_model
from harness.search.claims import Claim, ambiguous
from harness.search.cures import with_cures
from harness.search.prober import Measurements
from harness.words import listed

T = TypeVar("T")


def confirm(
    measurements: Measurements, claims: Sequence[Claim], pool_models: bool = True, earlier: int = 0
) -> list[Claim]:
    """Each claim by its judge's method. Call it inside `Measurements.settled`."""
    found: list[Claim] = []
    for judge in JUDGES:
        if own := [claim for claim in claims if judge.owns(claim.failure)]:
            found += judge.confirm(measurements, own, pool_models, earlier)
    return sorted(found, key=lambda claim: claim.kind == "flaky")


class Investigation:
    def __init__(self, measurements: Measurements, scope: Scope) -> None:
        self.measurements, self.scope = measurements, scope
        self._known: dict[object, Claim] = {}
        self._announced: set[str] = set()
        self._searches = 0

    @property
    def so_far(self) -> list[Claim]:
        """What a job that is stopped can say: the confirmed claims, and the others as `suspected`."""
        return list(self._known.values())

    def conclude(self, work: Callable[[], T]) -> T:
        """The result of `work`, which searches through this object.

        If it blames a release, it is done a second time, with the search for fixes and cures. That repeats
        no execution.
        """

        def counted_anew() -> T:
            self._searches = 0
            return work()

        self.scope = replace(self.scope, fixes=False)
        result = self.measurements.settled(counted_anew)
        if not any(claim.is_blame for claim in self.so_far):
            return result
        self.scope = replace(self.scope, fixes=True)
        return self.measurements.settled(counted_anew)

    def suspect(self, claims: Sequence[Claim]) -> None:
        """Tell the user of the boundaries that a search has just found."""
        for claim in (x for x in claims if x.is_blame and x.kind != "fixed" and not self.scope.fixes):
            self._known.setdefault(_key(claim), replace(claim, kind="suspected"))
            self._announce("Suspected, not yet confirmed", claim)

    def _announce(self, state: str, claim: Claim) -> None:
        words = f"{state}: " + listed(
            f"{x.package}, last good {x.good}, first bad {x.bad}" for x in claim.edges
        )
        if words not in self._announced:
            self._announced.add(words)
            self.measurements.prober.announce(words)

    def confirmed(self, found: SearchResult) -> SearchResult:
        self.suspect(found.claims)
        claims = confirm(self.measurements, found.claims, earlier=self._searches)
        self._searches += len(claims)
        self._keep(found.claims, claims)
        for claim in (
            x for x in claims if x.is_blame and not self.scope.fixes and not self.measurements.stale
        ):
            self._announce("Confirmed", claim)
        if self.scope.fixes:
            cheap = (not judge_of(claim.failure).is_costly for claim in claims)
            claims = [
                with_cures(self.measurements, x, self.scope.horizon) if is_cheap else x
                for x, is_cheap in zip(claims, cheap, strict=True)
            ]
        return replace(found, claims=claims)

    def _keep(self, suspected: Sequence[Claim], confirmed: Sequence[Claim]) -> None:
        for claim in suspected:
            self._known.pop(_key(claim), None)
        self._known |= {
            _key(claim): claim for claim in confirmed if claim.kind != "flaky" and not self.measurements.stale
        }

    def regressions(self, pairs: Sequence[Pair]) -> SearchResult:
        """Claims that answer each of these lost checks. One search serves all that share its boundary."""
        groups, whole = _by_failure(pairs), SearchResult()
        waiting = sorted(groups, key=lambda pair: judge_of(pair.failure).cost(pair))
        while waiting:
            lead, *waiting = waiting
            judge, found = judge_of(lead.failure), self._investigate(lead, waiting)
            for at, claim in enumerate(found.claims):
                if claim.asked_about:
                    alike = [
                        x
                        for x in waiting
                        if (x.good, x.bad) == (lead.good, lead.bad) and judge.owns(x.failure)
                    ]
                    is_steady = claim.kind != "flaky" and not claim.rates
                    more = judge.accounted(self.measurements, claim, alike) if is_steady and alike else []
                    more += [
                        x
                        for x in waiting
                        if x.bad.model != lead.bad.model and x.bad.model in claim.models and _is_twin(x, lead)
                    ]
                    waiting = list(itertools.filterfalse(set(more).__contains__, waiting))
                    found.claims[at] = _answering(claim, [lead, *more], groups)
            whole += found
        return whole

    def _investigate(self, ends: Pair, others: Sequence[Pair]) -> SearchResult:
        """Other models that fail alike are tried at its boundary, and then count as evidence for it."""
        judge = judge_of(ends.failure)
        pair = judge.cheapest(self.measurements, ends)
        if not unsteady.is_unsteady(self.measurements, pair):
            is_early = not self.scope.fixes and not judge.is_costly
            scope = replace(self.scope, early=self.suspect if is_early else None)
            found = own = judge.bisect(self.measurements, pair, scope)
            self.suspect(own.claims)
            for twin in (x for x in others if x.bad.model != ends.bad.model and _is_twin(x, ends)):
                found += SearchResult(on_another_model(self.measurements, own.claims, twin, self.scope))
            found = self.confirmed(found)
            asked = [claim for claim in found.claims if claim.asked_about]
            if any(claim.kind != "flaky" for claim in asked):
                return found
            if not asked:  # The search met only other failures, and the check stays lost.
                return found + self.confirmed(SearchResult([_unexplained(pair)]))
            self._keep(found.claims, [])
        found = judge.by_rates(self.measurements, pair, self.scope)
        self._keep([], found.claims)
        return found


def _key(claim: Claim) -> object:
    return claim.failure.signature, claim.tests, tuple(tuple(edge.names) for edge in claim.edges)


def _is_twin(other: Pair, pair: Pair) -> bool:
    return (
        not pair.check.is_of_tests
        and not judge_of(pair.failure).is_costly
        and other.failure.same_as(pair.failure)
    )


def _unexplained(pair: Pair) -> Claim:
    return replace(ambiguous(pair), asked_about=pair.bad)


def _by_failure(pairs: Sequence[Pair]) -> dict[Pair, list[Pair]]:
    """One event, such as a crash or a failing import, can lose many checks. The cheapest stands for them."""
    own = {(x.bad, x.failure.signature): x.failure for x in pairs if x.failure.case}
    groups: dict[tuple[object, Failure], list[Pair]] = {}
    for pair in pairs:
        event = (
            pair.failure if pair.failure.case else own.get((pair.bad, pair.failure.signature), pair.failure)
        )
        groups.setdefault(((pair.good, pair.bad), event), []).append(pair)

    def merit(pair: Pair) -> tuple[bool, float]:
        return not pair.failure.case, judge_of(pair.failure).cost(pair)

    return {min(group, key=merit): group for group in groups.values()}


def _answering(claim: Claim, leads: Sequence[Pair], groups: dict[Pair, list[Pair]]) -> Claim:
    answers = tuple(dict.fromkeys([*leads, *(x for lead in leads for x in groups[lead])]))
    tests = tuple(dict.fromkeys(test for lead in leads for test in lead.tests))
    cells = tuple(dict.fromkeys([*claim.cells, leads[0].bad.id]))
    return replace(claim, answers=answers, tests=tests, cells=cells if claim.kind != "fixed" else claim.cells)
