"""The command `upgrade`."""

from harness.cli import flags
from harness.cli.printing import Printer
from harness.jobs.upgrade.job import upgrade


def execute(request: flags.UpgradeFlags) -> int | None:
    return Printer(request).of_job(lambda: upgrade(request)).exit_code
