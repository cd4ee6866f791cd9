"""What the reports call things, for a reader who has never seen the tool."""

from collections.abc import Iterable

from harness.results.format import (
    CHANGED_OUTPUT,
    CellResult,
    GateState,
    Kind,
    Status,
    StoredFinding,
    SuspectVerdict,
)
from harness.spec import user_test
from harness.stages import registry

_OF_A_TEST = registry.TEST.name, registry.BENCHMARK.name

STATUSES: dict[Status, str] = {
    "OK": "every stage passed",
    "NG": "not good: a stage failed",
    "N/A": "it could not be tested, so it is neither OK nor NG",
}
SOME_TESTS = "some tests"
"""It stands beside the status of a cell in which pytest did not run all."""
GATE: dict[GateState, str] = {
    "lost": "passed before, and no longer does",
    "not measured": "passed before, and could not be tested",
    "known": "no longer passes, which is accepted as known",
    "flaky": "fails only at times, and is excused",
    "old failure": "did not pass before either",
}
KINDS: dict[Kind, str] = {
    "introduced": "a change broke it",
    "fixed": "a release fixed it",
    "together": "it takes several packages",
    "ambiguous": "the cause is not settled",
    "never_worked": "it fails in every version tried",
    "flaky": "it fails only at times",
    "suspected": "not yet confirmed",
}
SUSPECTS: dict[SuspectVerdict, str] = {
    "culprit": "the cause",
    "cleared": "not the cause",
    "undecided": "not known",
    "not used": "plays no part",
}


def is_only_a_test(cell: CellResult) -> bool:
    """Whether the cell has the user's own test and no model. A model may be named `test` too."""
    return cell.model == user_test.NAME and all(x.stage in _OF_A_TEST for x in cell.stages)


def about_message(finding: StoredFinding) -> str:
    if finding.error_kind == CHANGED_OUTPUT:
        return "The difference"
    return "Measured" if finding.metric else "The error"


def subject(cell: CellResult) -> str:
    return "your test" if is_only_a_test(cell) else cell.model


def in_a_line(cells: Iterable[CellResult] | None) -> str:
    """What the statuses mean that these cells have, or else what all of them mean."""
    present = STATUSES.keys() if cells is None else {cell.status for cell in cells}
    return " ".join(f"{status} = {words}." for status, words in STATUSES.items() if status in present)
