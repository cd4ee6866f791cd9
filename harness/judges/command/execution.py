"""The step that runs the user's own command, and its outcome test by test."""

import os
from dataclasses import replace

from harness.engine.execution import UserCommand
from harness.engine.steps import Step
from harness.engine.store import Outcome
from harness.engine.trace import StageRun
from harness.engine.workplace import Snapshot
from harness.plan.cells import Cell
from harness.results.format import NO_TESTS
from harness.words import counted

_OTHER_TESTS = "the other tests"
_MESSAGE_LIMIT = 4000


def as_step(step: Step, cell: Cell, snapshot: Snapshot) -> Step:
    test = cell.model.test
    assert test is not None
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    options = {
        "command": test.command,
        "folder": str(test.folder),
        "cells": test.cells,
        "reads": test.reads,
        "only": test.only,
        "python_path": [os.path.abspath(entry) for entry in entries if entry],
        "is_image": step.environment.info.kind == "image",
    }
    command = UserCommand(
        snapshot, cell.is_serial, reusable=test.reads is not None, keeps_files=not cell.origin
    )
    pins = ", ".join(f"{x.package} {x.label}" for x in (cell.loading.searched or cell.loading.pins)[:3])
    subject = (
        test.only[0] if len(test.only) == 1 else counted(len(test.only), "test") if test.only else "the test"
    )
    title = (
        f"run {subject}"
        + (f" on {cell.model.name}" if step.inputs else "")
        + (f" with {pins}" if pins else "")
    )
    return replace(step, options=options, command=command, title=title)


def by_test(whole: StageRun) -> list[StageRun]:
    """A stage run for each test that pytest saw fail and one for the rest, or else one for the whole.

    Only the first has the list of the tests that passed.
    """
    outcome, tests = whole.outcome, whole.outcome.tests
    if outcome.status == "OK" and tests and not tests["passed"]:
        why = next(iter(tests["left_out"].values()), "no test was collected")
        return [
            replace(
                whole,
                outcome=replace(outcome, status="N/A", kind=NO_TESTS, message=f"not one test ran: {why}"),
            )
        ]
    failed = tests.get("failed", {}) if outcome.status == "NG" else {}
    plain = Outcome("OK", details=outcome.details, variables=outcome.variables)
    found = [
        replace(
            whole,
            part=test,
            outcome=replace(
                plain if at else outcome, status="NG", kind=kind, message=message[:_MESSAGE_LIMIT]
            ),
        )
        for at, (test, (kind, message)) in enumerate(failed.items())
    ]
    rest = (
        [replace(whole, part=_OTHER_TESTS, outcome=plain)]
        if failed and tests["passed"] and "" not in failed
        else []
    )
    return [*found, *rest] or [whole]
