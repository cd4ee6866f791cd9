"""What a judge does: it says which checks passed, and how a lost one is best searched."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from harness.checks.check import OK, Check, Verdict
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.plan.cells import Cell
from harness.results.format import WRONG_NUMPY
from harness.search import bisection, confirmation, study, unsteady
from harness.search.bisection import Scope, SearchResult
from harness.search.claims import Claim
from harness.search.grid import Grid
from harness.search.prober import Measurements


class Judge:
    """A judge needs only `owns` and `checks`. The other methods are right for a check that is cheap."""

    is_costly = False
    """Whether each probe needs the machine to itself, so that nothing is tried unasked."""

    def owns(self, failure: Failure) -> bool:
        raise NotImplementedError

    def checks(self, measurements: Measurements, baseline: Measured, run: Measured) -> Iterable[Check]:
        """The checks that the baseline may have passed, named so that they mean the same in `run`."""
        return ()

    def verdicts(
        self, measurements: Measurements, run: Measured, baseline: Measured
    ) -> Mapping[Check, Verdict]:
        """How each check that the baseline passed ends in `run`."""
        checks = self.checks(measurements, baseline, run)
        return {check: run.verdict(check) for check in checks if baseline.verdict(check) == OK}

    def baselines(self, grid: Grid, cell: Measured) -> Iterable[Measured]:
        """The cells of a matrix against which this one can lose a check without failing."""
        return ()

    def lost_in(self, measurements: Measurements, grid: Grid) -> Iterator[Pair]:
        for cell in grid.cells:
            for baseline in self.baselines(grid, cell):
                for check, verdict in self.verdicts(measurements, cell, baseline).items():
                    if isinstance(verdict, Failure) and verdict.is_relative:
                        measurements.note_lost(pair := Pair(baseline, cell, check))
                        yield pair

    def failing(self, measurements: Measurements, grid: Grid) -> study.Failing:
        """The checks that a matrix's cells do not pass."""
        # Many tests can be left out by one skip, and one of them stands for all.
        found = list(
            {
                (x.bad, x.failure): (x.bad, x.check, x.failure) for x in self.lost_in(measurements, grid)
            }.values()
        )
        for cell in grid.cells:
            # That a release was built for another numpy says only that the matrix pairs them badly.
            mismatched = {x.signature for x in cell.result.stages if x.kind == WRONG_NUMPY}
            for failure in (x for x in cell.faults if x.signature not in mismatched and self.owns(x)):
                checks = cell.checks_failed_by(failure)
                check = next(filter(grid.good, checks), checks[0])
                found += [(cell, check, failure)] if grid.good(check) or not failure.at_import else []
        return found

    def in_grid(self, measurements: Measurements, grid: Grid) -> Iterable[Claim]:
        return study.claims_in(measurements, grid, self.failing(measurements, grid))

    def cost(self, pair: Pair) -> float:
        """Of several lost checks, the one that costs least is searched first."""
        return 0

    def narrowed(self, cell: Cell, pairs: Sequence[Pair]) -> Cell:
        """The cell with no more work than the checks of these pairs need."""
        return cell

    def cheapest(self, measurements: Measurements, pair: Pair) -> Pair:
        """A pair that was measured to show the same with less work, or this one."""
        return pair

    def bisect(self, measurements: Measurements, pair: Pair, scope: Scope) -> SearchResult:
        return bisection.bisect(measurements, pair, scope)

    def confirm(
        self, measurements: Measurements, claims: Sequence[Claim], pool_models: bool, earlier: int
    ) -> list[Claim]:
        return confirmation.confirm(measurements, claims, pool_models, earlier)

    def by_rates(self, measurements: Measurements, pair: Pair, scope: Scope) -> SearchResult:
        """The answer for a check whose executions disagree."""
        return unsteady.investigate(measurements, pair, scope)

    def accounted(self, measurements: Measurements, claim: Claim, others: Sequence[Pair]) -> list[Pair]:
        """Of the other checks that are lost between the same ends, those that the claim accounts for too."""
        return [x for x in others if x.failure.same_as(claim.failure)]


def is_lost_across(pair: Pair, goods: Iterable[Measured], bads: Iterable[Measured]) -> bool:
    """Whether the pair's check passes in all the good executions, and has its failure in all the bad."""
    passes = all(x.verdict(pair.check) == OK for x in goods)
    return passes and all(x.fails_like(pair.failure, pair.check) for x in bads)
