"""Every judge."""

from harness.checks.signatures import Failure
from harness.judges.base import Judge
from harness.judges.command.printed import PrintedOutput
from harness.judges.command.tests import Tests
from harness.judges.speed.judge import Speed
from harness.judges.stages import Stages

JUDGES: tuple[Judge, ...] = (Stages(), Tests(), PrintedOutput(), Speed())


def judge_of(failure: Failure) -> Judge:
    return next(judge for judge in JUDGES if judge.owns(failure))
