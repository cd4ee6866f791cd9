"""The one rule: a regression is a check that passed before and does not pass now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.checks.check import OK, Check, Verdict
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.judges.registry import JUDGES
from harness.probing.measurements import Measurements
from harness.regressions import known
from harness.results.format import SideAtFault
from harness.search.lines import Boundary
from harness.spec.matrix import Known


@dataclass(frozen=True)
class InGrid:
    """What the other cells of a matrix show of a lost check."""

    cells: tuple[str, ...]
    """The ids of the cells that have lost it in the same way."""
    boundaries: tuple[Boundary, ...] = ()
    """Those of the axes across which it is lost. With several, going back on any one is enough."""
    earlier: tuple[Measured, ...] = ()
    """The OK cells that lead up to the boundary, with the farthest first."""
    cleared: tuple[str, ...] = ()
    only_with: Mapping[str, list[str]] = field(default_factory=dict)
    side: SideAtFault | None = None


@dataclass(frozen=True, eq=False)
class Lost:
    pair: Pair
    is_known: bool = False
    grid: InGrid | None = None

    @property
    def failure(self) -> Failure:
        return self.pair.failure


def lost_check(before: Measured, after: Measured, check: Check, entries: Sequence[Known] = ()) -> Lost | None:
    """The rule, for one check."""
    failure = after.verdict(check)
    if before.verdict(check) != OK or not isinstance(failure, Failure):
        return None
    return Lost(Pair(before, after, check), known.accepts(entries, after, check, failure))


def compare(
    measurements: Measurements, before: Measured, after: Measured, entries: Sequence[Known] = ()
) -> list[Lost]:
    """Every check that is lost. A failure that takes several stages with it counts once."""
    checks: dict[Check, None] = {}
    for check, failure in verdicts(measurements, before, after).items():
        if isinstance(failure, Failure):
            checks[_best_for_a_search(before, after, check, failure)] = None
    return [lost for check in checks if (lost := lost_check(before, after, check, entries))]


def _best_for_a_search(before: Measured, after: Measured, check: Check, failure: Failure) -> Check:
    if failure.stage == check.stage and (check.is_of_tests or failure.is_relative):
        return check
    passing = (other for other in after.checks_failed_by(failure) if before.verdict(other) == OK)
    return next(passing, replace(check, imports=failure.at_import))


def verdicts(measurements: Measurements, before: Measured, after: Measured) -> dict[Check, Verdict]:
    """How each check that passed before ends now."""
    checks = (check for judge in JUDGES for check in judge.checks(measurements, before, after))
    return {check: after.verdict(check) for check in checks if before.verdict(check) == OK}


def keeps_all(measurements: Measurements, befores: Sequence[Measured], afters: Sequence[Measured]) -> bool:
    """Whether, for each model, every check that passed before was seen to pass now."""
    sides = zip(befores, afters, strict=True)
    return all(set(verdicts(measurements, before, after).values()) <= {OK} for before, after in sides)
