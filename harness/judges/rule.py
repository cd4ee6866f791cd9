"""The one rule: a regression is a check that passed before and does not pass now."""

from dataclasses import replace

from harness.checks.check import OK, Check, Verdict
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.judges.registry import JUDGES
from harness.search.prober import Measurements


def verdicts(measurements: Measurements, before: Measured, now: Measured) -> dict[Check, Verdict]:
    """How each check that passed before ends now."""
    return {k: v for judge in JUDGES for k, v in judge.verdicts(measurements, now, before).items()}


def lost(measurements: Measurements, before: Measured, now: Measured) -> list[Pair]:
    """A pair for each check that is lost. A failure that takes several stages with it has one."""
    found: dict[Check, Pair] = {}
    for check, failure in verdicts(measurements, before, now).items():
        if isinstance(failure, Failure):
            if failure.stage != check.stage or not (check.is_of_tests or failure.is_relative):
                passing = (x for x in now.checks_failed_by(failure) if before.verdict(x) == OK)
                check = next(passing, replace(check, imports=failure.at_import))
            measurements.note_lost(found.setdefault(check, Pair(before, now, check)))
    return list(found.values())


def lost_by(measurements: Measurements, before: Measured, now: Measured, failure: Failure) -> Pair | None:
    """Of the checks that the failure loses, its own if it has one."""
    pairs = (x for x in lost(measurements, before, now) if x.failure.same_as(failure))
    return min(
        pairs, key=lambda x: (x.failure.case != failure.case, x.check.case != failure.case), default=None
    )


def keeps_all(measurements: Measurements, before: Measured, now: Measured) -> bool:
    """Whether every check that passed before was seen to pass now."""
    return set(verdicts(measurements, before, now).values()) == {OK}
