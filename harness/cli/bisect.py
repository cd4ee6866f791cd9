"""The command `bisect`."""

from harness.cli import flags
from harness.cli.printing import Printer
from harness.jobs.bisect.job import bisect


def execute(request: flags.BisectFlags) -> int | None:
    return Printer(request).of_job(lambda: bisect(request)).exit_code
