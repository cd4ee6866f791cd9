"""Check that what results say agrees with the cells that they have."""

from collections.abc import Iterator, Sequence

from benchmarks.planted.world import day, number
from harness.checks.measured import Measured
from harness.checks.suite import function_of
from harness.plan.versions import ABSENT
from harness.results.format import Results, StoredFinding


def disagreements(results: Results) -> Iterator[str]:
    cells = [Measured.stored(cell, results.environments) for cell in results.by_id().values()]
    for finding in results.findings:
        own = [cell for cell in cells if cell.model in finding.models]
        yield from (f"{words}: {finding}" for words in _of_finding(finding, own))
    for pins in results.recommendation.sets[:1] if results.recommendation else ():
        labels = next((_labels(cell) for cell in cells if cell.id == pins.cell), {})
        if not pins.night and any(labels.get(name, label) != label for name, label in pins.pins.items()):
            yield f"the recommended set is not that of its cell: {pins}"


def _labels(cell: Measured) -> dict[str, str]:
    return {name: label for stage in cell.versions.stages.values() for name, label in stage.labels.items()}


def _has(finding: StoredFinding, cell: Measured) -> bool:
    failed = (stage for stage in cell.result.stages if stage.status == "NG")
    own = (
        x for x in failed if not finding.tests or function_of(x.case) in (function_of(finding.tests[0]), "")
    )
    return any(stage.signature == finding.signature for stage in own)


def _of_finding(finding: StoredFinding, cells: Sequence[Measured]) -> Iterator[str]:
    failing = [cell for cell in cells if _has(finding, cell)]
    passing = [cell for cell in cells if cell.result.status != "N/A" and cell not in failing]
    named = [cell for cell in cells if cell.result.slot or cell.result.environment in ("bad", "to")]
    for way in finding.ways_out:
        cell = next((cell for cell in passing if cell.id == way.cell), None)
        if not cell or (way.passes != "this check" and cell.result.status != "OK"):
            yield "a way out has no cell that passed"
        elif not any(_leads_to(way.versions, start, cell) for start in named):
            yield "a way out leaves out something in which its cell differs"
    if any(str(day(number(label))) != text for label, text in finding.dates.items()):
        yield "a date is not that of the release"
    for label in () if finding.unsteady else finding.measured_bad:  # Its evidence is among the repeats.
        if not any(_labels(x).get(finding.package or "") == label and x.result.status == "NG" for x in cells):
            yield "a release is called NG that was not measured so"
    for name in finding.cleared if failing else ():
        bad, good = ({_labels(cell).get(name, ABSENT) for cell in side} for side in (failing, passing))
        if len(bad & good) < 2:
            yield "a package is cleared although the cells do not show that"


def _leads_to(versions: dict[str, str], start: Measured, cell: Measured) -> bool:
    """Whether installing these versions gives the cell's, but for what a release brings or drops."""
    installed = _labels(start) | versions
    return all(installed.get(name, label) == label for name, label in _labels(cell).items())
