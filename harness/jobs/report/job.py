"""The job `report`."""

from dataclasses import dataclass
from pathlib import Path

from harness.assembly import session
from harness.errors import MachineError
from harness.jobs.report import gathering, merging
from harness.report import conclusions, folder
from harness.report.loading import load_results
from harness.request import requests
from harness.results.format import Results


@dataclass(frozen=True)
class DrawnReport:
    results: Results
    exit_code: int
    """Merging is a fan-out's last step, so it ends as one run would have. Drawing again always succeeds."""
    problem: MachineError | None = None
    """Why the report is not that of the whole matrix."""


def report(request: requests.ReportRequest) -> DrawnReport:
    parts = {name: load_results(Path(name)) for name in request.results}
    are_shards = all(part.shard for part in parts.values())
    results = merging.combine(parts)
    out = session.out_folder(request, f"report-{results.name}")
    gathering.gather(results, parts, out)
    results.folder = str(out)
    folder.write(results, out)
    if missing := ", ".join(map(str, results.missing_shards)):
        words = f"shard {missing} is missing; the report has only the others"
        return DrawnReport(results, 3, MachineError(words, "give every shard's results"))
    if not are_shards:
        return DrawnReport(results, 0)
    if cut_short := ", ".join(name for name, part in parts.items() if part.partial):
        words = f"{cut_short}: this shard was interrupted; the report lacks its other cells"
        return DrawnReport(results, 3, MachineError(words, "run it again"))
    return DrawnReport(results, conclusions.exit_code_of_grid(results))
