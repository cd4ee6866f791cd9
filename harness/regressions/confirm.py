"""Tell a regression from a flaky step, by counting separate executions on both sides of each boundary.

If a release changes nothing and a step fails at any rate p, an OK and an NG execution fall on the claimed
sides with a chance of p(1 - p), which is at most 1/4. Six such pairs have a chance of 1 in 4096, and 1 in
1024 where a search chose the first pair because it differed.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.checks.check import ENDING, OK
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.plan.cells import Cell
from harness.probing.measurements import LEAST_PAIRS, Measurements
from harness.regressions.findings import Finding, Flaky, NeverWorked, Unconfirmed, Worsening
from harness.search import timing
from harness.search.lines import Boundary

_FINDINGS_AT_LEAST_PAIRS = 4
_FIRST_REPEATS = 4
"""This many repeats are run before any is looked at."""
_FEW_TESTS = 3
_PAIRS_FOR_AN_OLD_FAILURE = 3
"""For a failure that several cells have under every release of a simplifier, so that no release is blamed."""


def sides(finding: Finding) -> Sequence[Boundary]:
    """The boundaries, or for a finding without any, one between its good and its bad cell."""
    return finding.boundaries or [Boundary("", "the good side", "the bad side", finding.evidence.pairs)]


@dataclass
class Confirmation:
    measurements: Measurements
    pools_models: bool
    chances: int
    """How many findings the job has made, each of which is a chance for a coincidence."""

    def _needed(self, finding: Finding) -> int:
        """Each further pair makes up for four times as many chances."""
        if isinstance(finding.cause, NeverWorked) and finding.cells[1:]:
            return min(_PAIRS_FOR_AN_OLD_FAILURE, LEAST_PAIRS)
        return LEAST_PAIRS + math.ceil(math.log2(max(self.chances / _FINDINGS_AT_LEAST_PAIRS, 1)) / 2)

    def prepare(self, findings: Sequence[Finding]) -> None:
        """Run the first repeats of all the models together, since they are needed whatever they show."""
        boundaries = [(x, y) for x in findings if not x.failure.is_timing for y in sides(x)]
        pairs = (pair for _, boundary in boundaries for pair in boundary.pairs)
        self.measurements.need_same_variables([x.good, x.bad] for x in pairs if not _is_comparable(x))
        firsts = {x.pairs[0].bad.model: (finding, x) for finding, x in reversed(boundaries)}
        cells = []
        for finding, boundary in firsts.values() if len(firsts) > 1 else ():
            pair, rounds = boundary.pairs[0], min(self._rounds(finding, boundary), _FIRST_REPEATS)
            cells += [pair.repeat(cell, number + 1) for cell in _repeated(pair) for number in range(rounds)]
        self.measurements.measure(cells)

    def of(self, finding: Finding) -> Finding:
        """The finding with its counts. One that does not repeat becomes flaky."""
        if finding.failure.is_timing:
            return self._of_timing(finding)
        counts: dict[str, dict[str, int]] = {}
        is_enough = True
        for boundary in sides(finding):
            pair = boundary.pairs[0]
            goods, bads = self._repeats(pair, self._rounds(finding, boundary))
            if not _is_steady(pair, goods, bads):
                seen = _count(pair, [pair.good, *goods]), _count(pair, [pair.bad, *bads])
                return finding.without_blame(Flaky(), dict(zip(boundary.names, seen, strict=True)))
            if not _is_comparable(pair, [*goods, *bads]):
                self.measurements.need_same_variables([[pair.good, pair.bad, *goods, *bads]])
            executions, worth = self._at_hand(boundary)
            passed, failed = _count(pair, goods).get("OK", 0), _count(pair, bads).get("NG", 0)
            counts[boundary.names[0]] = {"OK": executions + passed}
            counts[boundary.names[1]] = {"N/A" if pair.failure.at_import else "NG": executions + failed}
            seen_pairs = worth + (min(passed, failed) if goods else failed)
            is_enough &= seen_pairs >= min(self._needed(finding), LEAST_PAIRS)
            is_enough &= _is_comparable(pair, [*goods, *bads]) and all(map(_is_comparable, boundary.pairs))
        if is_enough:
            return replace(finding, evidence=replace(finding.evidence, counts=counts))
        return _unconfirmed(finding, counts)

    def _rounds(self, finding: Finding, boundary: Boundary) -> int:
        return max(math.ceil(self._needed(finding) - self._at_hand(boundary)[1]), 0)

    def _repeats(self, pair: Pair, rounds: int) -> tuple[list[Measured], list[Measured]]:
        """Further executions of both sides. They end early if the first few disagree."""
        if rounds and pair.repeat(pair.bad.cell, rounds) not in self.measurements:
            self.measurements.prober.say(
                f"running {pair.bad.model} again under both versions, to rule out chance"
            )
        for count in (min(rounds, _FIRST_REPEATS), rounds):
            *good_side, bads = self.measurements.repeats(pair, _repeated(pair), range(1, count + 1))
            goods = good_side[0] if good_side else []
            if not _is_steady(pair, goods, bads):
                break
        return goods, bads

    def _at_hand(self, boundary: Boundary) -> tuple[int, float]:
        """How many separate executions each side has, and how many pairs they are worth.

        Models that were picked from a larger number because they fit are worth less than their count.
        """
        first, package = boundary.pairs[0], boundary.package
        alike = [pair for pair in boundary.pairs if pair.differing_stages == first.differing_stages]
        if len(alike) == 1 or not package:
            return 1, 1
        cells = [cell for cell in self.measurements if not cell.cell.repeat and cell.result.status != "N/A"]
        if any(
            cell.has(first.failure) and boundary.good in cell.versions.labels_of(package) for cell in cells
        ):
            return 1, 1
        own = _executions([pair for pair in alike if pair.bad.model == first.bad.model])
        models = {pair.bad.model for pair in alike}
        tried = models | {cell.model for cell in cells if boundary.bad in cell.versions.labels_of(package)}
        pooled = _executions(alike) - math.log2(math.comb(len(tried), len(models))) / 2
        return (_executions(alike), pooled) if self.pools_models and pooled > own else (own, own)

    def _of_timing(self, finding: Finding) -> Finding:
        """The bad side of each boundary must be worse than its good side directly, and must be so again.

        Each timing has many samples already, so two that disagree show a ratio near the limit.
        """
        for pair in (boundary.pairs[0] for boundary in sides(finding)):
            direct = timing.directly(self.measurements, pair)
            wider = pair if timing.holds(direct) else timing.with_own_baseline(self.measurements, pair)
            if wider.good.id != pair.good.id:
                evidence = replace(finding.evidence, pairs=(wider,), line=None)
                return self._of_timing(
                    replace(finding, cause=Finding.ambiguous(wider).cause, evidence=evidence)
                )
            cells = [direct.bad, *timing.again(self.measurements, direct, LEAST_PAIRS)]
            if any(cell.verdict(pair.check) == OK for cell in cells):
                return finding.without_blame(Flaky(is_excused=True), {})
            if not all(timing.holds(replace(direct, bad=cell)) for cell in cells):
                return _unconfirmed(finding, {})
        found = direct.bad.comparison(direct.check)
        ratio = Worsening(found.metric, found.ratio, found.interval, found.against) if found else None
        return replace(
            finding, failure=direct.failure, evidence=replace(finding.evidence, pairs=(direct,), ratio=ratio)
        )


def lost_too(measurements: Measurements, finding: Finding, others: Sequence[Pair]) -> list[Pair]:
    """Of other checks that are lost between the same two cells, those that the finding accounts for too.

    A command's checks are run together on both sides of each boundary; many tests less often than a few.
    """
    if not finding.failure.is_of_command:
        return [other for other in others if other.failure.same_as(finding.failure)]
    is_exact = finding.is_blame and not any(boundary.masked for boundary in finding.boundaries)
    found = [
        other
        for other in others
        if other.check.case not in ("", ENDING)
        and (is_exact or not other.check.is_of_tests or other.failure.same_as(finding.failure))
    ]
    tests = [other.check.case for other in found]
    for boundary in sides(finding) if found else ():
        pair = next(pair for pair in boundary.pairs if pair.bad.model == others[0].bad.model)
        cells, executions = [pair.good.cell, pair.bad.cell], LEAST_PAIRS
        if pair.bad.result.only:
            cells = [cell.with_only(tests) for cell in cells]
            if len(tests) > _FEW_TESTS:
                executions = min(max(len(others[0].good.suite.passed) // (4 * len(tests)), 1), LEAST_PAIRS)
        goods, bads = measurements.repeats(pair, cells, [0])
        found = [other for other in found if other.is_lost_across(goods, bads)]
        if not found:
            return []
        goods, bads = measurements.repeats(pair, cells, range(executions))
        found = [other for other in found if other.is_lost_across(goods, bads)]
    return found


def _unconfirmed(finding: Finding, counts: dict[str, dict[str, int]]) -> Finding:
    if finding.is_blame:
        return finding.without_blame(Unconfirmed(finding.boundaries), counts)
    return replace(finding, cause=Finding.ambiguous(finding.pair).cause)


def _is_comparable(pair: Pair, repeats: Sequence[Measured] = ()) -> bool:
    """Whether all the executions that tell the two sides apart ran under the same environment variables."""
    stages, cells = pair.differing_stages, (pair.good, pair.bad, *repeats)
    return len({x.variables for cell in cells for x in cell.result.stages if x.stage in stages} - {None}) < 2


def _executions(pairs: Sequence[Pair]) -> int:
    """Cells can share an execution, so it is the steps that are counted."""
    both = [pair.good for pair in pairs], [pair.bad for pair in pairs]
    distinct = (
        {cell.steps(stage) for cell in side} - {()} for stage in pairs[0].differing_stages for side in both
    )
    return min(filter(None, map(len, distinct)), default=1)


def _repeated(pair: Pair) -> list[Cell]:
    """The sides to execute again. A good side that has none of the differing stages is left out."""
    return (
        [pair.good.cell, pair.bad.cell]
        if any(map(pair.good.steps, pair.differing_stages))
        else [pair.bad.cell]
    )


def _is_steady(pair: Pair, goods: Sequence[Measured], bads: Sequence[Measured]) -> bool:
    """A repeat that the machine cut short shows nothing either way."""
    check = pair.check_up_to_failure
    same = (cell.verdict(check) is None or cell.fails_like(pair.failure, check) for cell in bads)
    return all(cell.verdict(check) in (OK, None) for cell in goods) and all(same)


def _count(pair: Pair, cells: Sequence[Measured]) -> dict[str, int]:
    verdicts = (cell.verdict(pair.check_up_to_failure) for cell in cells)
    return dict(Counter("OK" if verdict == OK else "NG" if verdict else "N/A" for verdict in verdicts))
