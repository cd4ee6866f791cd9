"""Every judge."""

from harness.checks.signatures import Failure
from harness.judges.base import Judge
from harness.judges.printed.judge import PrintedOutput
from harness.judges.stages import Stages
from harness.judges.tests import Tests

JUDGES: tuple[Judge, ...] = (Stages(), Tests(), PrintedOutput())


def judge_of(failure: Failure) -> Judge:
    return next(judge for judge in JUDGES if judge.owns(failure))
