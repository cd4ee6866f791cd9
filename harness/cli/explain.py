"""The command `explain`."""

from harness.cli import flags
from harness.cli.printing import Printer
from harness.jobs.explain import explain


def execute(request: flags.ExplainFlags) -> int | None:
    return Printer(request).of_job(lambda: explain(request)).exit_code
