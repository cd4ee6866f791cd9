"""The command `support`."""

from harness.cli import flags
from harness.cli.printing import Printer
from harness.jobs.support.job import support


def execute(request: flags.SupportFlags) -> int | None:
    return Printer(request).of_job(lambda: support(request)).exit_code
