"""The command `report`."""

from harness.cli import flags
from harness.cli.printing import Printer
from harness.jobs.report.job import report


def execute(request: flags.ReportFlags) -> int:
    drawn = report(request)
    Printer(request).results(drawn.results, with_steps=False)
    if drawn.problem:
        raise drawn.problem
    return drawn.exit_code
