"""The step that runs the user's own command, and its outcome test by test."""

import os
from dataclasses import replace

from harness.engine.execution import Workplace
from harness.engine.steps import Step
from harness.engine.store import Outcome
from harness.plan.cells import Cell

OTHER_TESTS = "the other tests"


def as_step(step: Step, cell: Cell) -> Step:
    test = cell.model.test
    assert test is not None
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    options = {
        "command": test.command,
        "reads": test.reads,
        "to_the_end": test.to_the_end,
        "python_path": [os.path.abspath(entry) for entry in entries if entry],
        "is_image": step.environment.info.kind == "image",
    }
    workplace = Workplace(str(test.folder), serial=cell.is_serial, reusable=test.reads is not None)
    pins = ", ".join(f"{x.package} {x.label}" for x in (cell.loading.searched or cell.loading.pins)[:3])
    title = (
        "run the test" + (f" on {cell.model.name}" if step.inputs else "") + (f" with {pins}" if pins else "")
    )
    return replace(step, options=options, workplace=workplace, title=title)


def by_test(outcome: Outcome) -> dict[str, Outcome]:
    """An outcome for each test that pytest saw fail and one for the rest, or else one for the whole."""
    failed = outcome.tests.get("failed", {}) if outcome.status == "NG" else {}
    found = {name: replace(outcome, kind=kind, message=message) for name, (kind, message) in failed.items()}
    if failed and outcome.tests["passed"]:
        found[OTHER_TESTS] = Outcome("OK", variables=outcome.variables)
    return found or {"": outcome}
