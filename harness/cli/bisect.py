"""The command `bisect`."""

from harness.cli import flags
from harness.cli.printing import Printer
from harness.jobs.bisect.job import bisect
from harness.report import markdown


def execute(request: flags.BisectFlags) -> int | None:
    results = Printer(request).of_job(lambda: bisect(request))
    if results.exit_code == 0 and not request.json_:
        print(f"\nFor an upstream issue:\n\n{markdown.upstream_block(results)}")
    return results.exit_code
