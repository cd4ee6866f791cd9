"""The command `nightly`."""

from harness.cli import flags
from harness.cli.printing import Printer
from harness.jobs.nightly.job import nightly
from harness.report import folder
from harness.results.format import Results


def execute(request: flags.NightlyFlags) -> int | None:
    def announce(results: Results, mail: str) -> None:
        print(folder.as_json(results) if request.json_ else mail, end="", flush=True)

    return Printer(request).of_job(lambda: nightly(request, announce), prints_results=False).exit_code
