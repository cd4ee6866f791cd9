"""From lost checks to confirmed findings. The release comes first, then its confirmation, then its fix."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

from harness.judges.registry import judge_of
from harness.probing.measurements import Measurements
from harness.regressions import confirm, locate, merging, reach, unsteady
from harness.regressions.compare import Lost
from harness.regressions.effort import Effort
from harness.regressions.findings import Finding, Flaky
from harness.regressions.stages import with_stage_at_fault
from harness.results.format import CHANGED_OUTPUT
from harness.words import listed

T = TypeVar("T")


class Investigation:
    """All the searches of one job. It knows how many findings they made, and what to say if it is stopped."""

    def __init__(self, measurements: Measurements) -> None:
        self.measurements = measurements
        self._confirmed: list[Finding] = []
        self._suspected: list[Finding] = []
        self._announced: set[str] = set()
        self._chances = 0
        self._open: Lost | None = None
        """The check that is being searched."""

    @property
    def so_far(self) -> list[Finding]:
        """A check at a boundary of a grid is left out until its search ends, since the grid says more."""
        suspected = [finding.as_suspected() for finding in self._suspected]
        if self._open and not suspected and not (self._open.grid and self._open.grid.boundaries):
            suspected = [locate.with_suspects_left(self.measurements, self._open)]
        return [*self._confirmed, *suspected]

    def conclude(self, work: Callable[[], T]) -> T:
        """The result of `work`, which calls `investigate`. It begins anew if cells are executed again."""

        def from_the_start() -> T:
            self._confirmed, self._suspected, self._chances = [], [], 0
            return work()

        return self.measurements.settled(from_the_start)

    def investigate(self, lost: Sequence[Lost], effort: Effort) -> list[Finding]:
        """Findings that answer each of the lost checks. One search serves all that share its boundary."""
        for check in lost:
            self.measurements.note_lost(check.pair)
        events = _by_event(lost)
        waiting = sorted(
            events, key=lambda lead: (judge_of(lead.failure).cost(lead.pair), lead.pair.bad.seconds)
        )
        found: list[Finding] = []
        while waiting:
            new = [_answering_all(finding, events) for finding in self._round(waiting, effort)]
            found += new
            self._confirmed += new
            answered = {check for finding in new for check in finding.lost}
            waiting = [lead for lead in waiting if lead not in answered]
        found = merging.across_models(found)
        if effort.new_releases and found:
            effort.budget.start()
            found = merging.across_models(x for finding in found for x in self._with_fix(finding, effort))
        for finding in (x for x in found if x.is_blame):  # A search can meet losses that it was not given.
            self.measurements.note_lost(finding.pair)
        return sorted(found, key=lambda finding: isinstance(finding.cause, Flaky))

    def _round(self, waiting: Sequence[Lost], effort: Effort) -> list[Finding]:
        """Search the first check of each two cells. It answers at least one of the waiting checks."""
        measurements, by_ends = self.measurements, dict[Hashable, list[Lost]]()
        for lost in waiting:
            by_ends.setdefault(_ends(lost), []).append(lost)
        doubted: list[Lost] = []
        searches: list[list[Finding]] = []
        located: list[Finding] = []
        for lead, *_ in by_ends.values():
            if unsteady.is_unsteady(measurements, effort.cheapest(measurements, lead.pair)):
                doubted.append(lead)
            elif effort.budget.is_left() and (shared := self._from_other_searches(lead, searches, effort)):
                located += shared
            else:
                self._open = lead
                searches.append(locate.locate(measurements, lead, effort, self._suspect))
                located += searches[-1]
        found = [self._with_checks_lost_too(x, by_ends) for x in self._confirm(located, doubted, effort)]
        self._suspected, self._open = [], None
        for lead in doubted:
            if not any(lead in finding.lost for finding in found):
                alike = [lost for lost in waiting if _casts_doubt(lead, lost)]
                first = min(
                    alike, key=lambda lost: bool(lost.grid and any(x.is_fix for x in lost.grid.boundaries))
                )
                found += [_with_checks(x, alike) for x in unsteady.by_rates(measurements, first, effort)]
        return found

    def _from_other_searches(
        self, lost: Lost, searches: Sequence[list[Finding]], effort: Effort
    ) -> list[Finding]:
        """The findings of an earlier search, if they are true of this check too."""
        if not effort.new_releases or lost.failure.is_timing:
            return []
        for found in searches:
            if not any(x.lost and reach.is_crossed(x, lost.pair) for x in found):
                continue
            if lost.pair.bad.model in found[0].models:
                return [locate.answering(x, lost) for x in found if x.lost and reach.is_crossed(x, lost.pair)]
            pair = effort.cheapest(self.measurements, lost.pair)
            same: list[Finding] = []
            for finding in found:
                if not (twin := locate.on_another_model(self.measurements, finding, pair)):
                    break
                same.append(locate.answering(twin, lost) if finding.lost else twin)
            else:
                return same
        return []

    def _confirm(self, located: Sequence[Finding], doubted: list[Lost], effort: Effort) -> list[Finding]:
        """It adds the checks that turn out to be unsteady to `doubted`, and leaves out what rests on them."""

        def is_trusted(finding: Finding) -> bool:
            origins = finding.lost or [log.lost for log in finding.evidence.searches]
            return not any(_casts_doubt(flaky, lost) for flaky in doubted for lost in origins)

        findings = merging.across_models(located)
        self._chances += len(findings)
        confirmation = confirm.Confirmation(self.measurements, effort.pools_models, self._chances)
        confirmation.prepare(findings)
        confirmed = []
        for finding in map(confirmation.of, filter(is_trusted, findings)):
            if finding.cause == Flaky(is_excused=False) and finding.lost:
                doubted.append(finding.lost[0])
            confirmed.append(finding)
        trusted = [with_stage_at_fault(self.measurements, x) for x in confirmed if is_trusted(x)]
        if effort.new_releases:
            self._announce("Confirmed", trusted)
        return trusted

    def _with_checks_lost_too(self, finding: Finding, by_ends: dict[Hashable, list[Lost]]) -> Finding:
        for lead in finding.lost if finding.is_steady else ():
            judge, waiting = judge_of(lead.failure), by_ends[_ends(lead)]
            others = [lost for lost in waiting if lost is not lead and judge.owns(lost.failure)]
            pairs = set(confirm.lost_too(self.measurements, finding, [lost.pair for lost in others]))
            finding = _with_checks(finding, [lost for lost in others if lost.pair in pairs])
            waiting[:] = [lost for lost in waiting if lost.pair not in pairs]
        return finding

    def _with_fix(self, finding: Finding, effort: Effort) -> list[Finding]:
        """The finding with its later releases, and the boundaries among those, tried on all its models."""
        with self.measurements.within(effort.budget, "a fix"):
            return self._with_later_releases(finding, effort)
        return [finding]

    def _with_later_releases(self, finding: Finding, effort: Effort) -> list[Finding]:
        finding, met = locate.with_later_releases(finding, effort)
        pairs = {
            lost.pair.bad.model: lost.pair
            for lost in finding.lost
            if lost.pair.bad.model != finding.models[0]
        }
        twins = (
            locate.on_another_model(self.measurements, other, effort.cheapest(self.measurements, pair))
            for other in met
            for pair in pairs.values()
        )
        return [finding, *self._confirm([*met, *filter(None, twins)], [], effort)]

    def _suspect(self, findings: Sequence[Finding]) -> None:
        new = [x for x in findings if x.is_blame and not x.is_fix and x not in self._suspected]
        self._suspected += new
        self._announce("Suspected, not yet confirmed", new)

    def _announce(self, state: str, findings: Sequence[Finding]) -> None:
        for finding in (x for x in findings if x.is_blame and not x.is_fix):
            ends = (f"{x.package}, last good {x.good}, first bad {x.bad}" for x in finding.boundaries)
            if (words := f"{state}: {listed(ends)}") not in self._announced:
                self._announced.add(words)
                self.measurements.prober.announce(words)


def _ends(lost: Lost) -> Hashable:
    return lost.pair.good, lost.pair.bad


def _casts_doubt(flaky: Lost, other: Lost) -> bool:
    """Where a failure has come and gone, no other boundary of it can be trusted. Other tests' can."""
    is_same_place = (flaky.pair.bad.model, flaky.failure.case) == (other.pair.bad.model, other.failure.case)
    return is_same_place and flaky.failure.same_as(other.failure)


def _by_event(lost: Sequence[Lost]) -> dict[Lost, list[Lost]]:
    """One event, such as a crash or a failing import, can lose many checks. The cheapest stands for them."""
    named = {(x.pair.bad, x.failure.signature): x.failure for x in lost if x.failure.case}
    events: dict[Hashable, list[Lost]] = {}
    for check in lost:
        failure = check.failure
        event = failure if failure.case else named.get((check.pair.bad, failure.signature), failure)
        events.setdefault((_ends(check), event), []).append(check)

    def merit(check: Lost) -> tuple[bool, float]:
        return not check.failure.case, judge_of(check.failure).cost(check.pair)

    return {min(checks, key=merit): checks for checks in events.values()}


def _with_checks(finding: Finding, further: Sequence[Lost]) -> Finding:
    """The finding as the answer to further checks too."""
    cells = (key for lost in further if lost.grid for key in lost.grid.cells)
    messages = (x.failure.message for x in further if x.failure.kind == CHANGED_OUTPUT)
    differences = merging.union(finding.differences, (x for x in messages if x != finding.failure.message))
    return replace(
        finding,
        lost=merging.union(finding.lost, further),
        cells=merging.union(finding.cells, cells),
        tests=merging.union(finding.tests, (test for lost in further for test in lost.pair.tests)),
        differences=differences[: merging.MOST_DIFFERENCES],
    )


def _answering_all(finding: Finding, events: dict[Lost, list[Lost]]) -> Finding:
    return replace(
        finding, lost=merging.union(finding.lost, (x for lead in finding.lost for x in events[lead]))
    )
