"""Apply a matrix's `known` entries to its cells."""

from collections.abc import Sequence

from harness.results.format import CellResult
from harness.spec.matrix import Known


def marked(cell: CellResult, known: Sequence[Known], command: str) -> CellResult:
    """A cell is known only if all its failures are: a failed check, or one shape's, must not hide another."""
    entries = [entry for entry in known if entry.covers(cell.model, cell.pins | cell.versions)]
    stages = [
        x.changed(known=True)
        if x.status == "NG" and any(entry.describes(x.stage, x.message, x.case) for entry in entries)
        else x
        for x in cell.stages
    ]
    is_known = {x.known for x in stages if x.status == "NG"} == {True}
    return cell.changed(known=is_known, stages=stages, command=command)


def without_a_cell(cells: Sequence[CellResult], known: Sequence[Known]) -> list[str]:
    """Notes on the entries that can fit no cell, as when a package is misspelt."""
    present = {name for cell in cells for name in (*cell.pins, *cell.versions)}
    return [
        f"{entry.where}: this `known` entry fits no cell, since none has a version of {name}"
        for entry in known
        for name in entry.when
        if name not in present
    ]


def stale(cells: Sequence[CellResult], known: Sequence[Known]) -> list[Known]:
    """The entries that speak of tested cells, none of which has their failure."""
    found = []
    for entry in known:
        covered = [x for x in cells if x.status != "N/A" and entry.covers(x.model, x.pins | x.versions)]
        failures = (stage for cell in covered for stage in cell.stages if stage.status == "NG")
        if covered and not any(entry.describes(x.stage, x.message, x.case) for x in failures):
            found.append(entry)
    return found
