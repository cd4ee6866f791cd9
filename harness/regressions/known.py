"""Apply a matrix's `known` entries to its cells."""

from collections.abc import Sequence

from harness.checks.check import Check
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.results.format import CellResult, StageResult
from harness.spec.matrix import Known


def _labels(cell: Measured) -> dict[str, str]:
    """`when` may name any package that the cell has, whether or not the user pinned it."""
    installed = {
        name: label for stage in cell.versions.stages.values() for name, label in stage.labels.items()
    }
    return installed | cell.result.pins | cell.result.versions


def _covering(entries: Sequence[Known], cell: Measured) -> list[Known]:
    return [entry for entry in entries if entry.covers(cell.model, _labels(cell))]


def _describe(entries: Sequence[Known], stage: StageResult) -> bool:
    return stage.status == "NG" and any(x.describes(stage.stage, stage.message, stage.case) for x in entries)


def accepts(entries: Sequence[Known], cell: Measured, check: Check, failure: Failure) -> bool:
    """Parameters whose ids are gone are accepted by their function, or by all their ids."""
    own, tests = _covering(entries, cell), check.renamed.passed if check.renamed else [check.case]
    return all(any(entry.describes(failure.stage, failure.message, test) for entry in own) for test in tests)


def marked(cell: Measured, entries: Sequence[Known]) -> CellResult:
    """A cell is known only if all its failures are: a failed check, or one shape's, must not hide another."""
    result = cell.result.model_copy()
    if own := _covering(entries, cell):
        result.stages = [stage.model_copy() for stage in result.stages]
        for stage in result.stages:
            stage.known = _describe(own, stage)
        result.known = {stage.known for stage in result.stages if stage.status == "NG"} == {True}
    return result


def without_a_cell(cells: Sequence[Measured], entries: Sequence[Known]) -> list[str]:
    """Notes on the entries that can fit no cell, as when a package is misspelt."""
    present = {name for cell in cells if entries for name in _labels(cell)}
    return [
        f"{entry.where}: this `known` entry fits no cell, since none has a version of {name}"
        for entry in entries
        for name in entry.when
        if name not in present
    ]


def stale(cells: Sequence[Measured], entries: Sequence[Known]) -> list[Known]:
    """The entries that speak of tested cells, none of which has their failure."""
    found = []
    for entry in entries:
        covered = [cell.result for cell in cells if cell.result.status != "N/A" and _covering([entry], cell)]
        if covered and not any(_describe([entry], stage) for cell in covered for stage in cell.stages):
            found.append(entry)
    return found
