"""The test stage: the step that runs the user's own command, and its outcome test by test."""

import os
from dataclasses import replace

from packaging.utils import canonicalize_name

from harness.checks.measured import CommandOutput
from harness.engine.cell_run import CellRun
from harness.engine.step import Step, UserCommand
from harness.engine.store import WRITTEN, Outcome
from harness.engine.trace import StageRun
from harness.results.format import NO_TESTS
from harness.spec.user_test import UserTest
from harness.stages.base import Stage
from harness.words import counted

_OTHER_TESTS = "the other tests"
_MESSAGE_LIMIT = 4000


def test(run: CellRun, stage: Stage) -> None:
    trace, user_test = run.trace, run.cell.model.test
    if not user_test or not (trace.model or run.cell.model.is_only_a_test):
        return
    inputs = {"model": trace.model} if trace.model else {}
    if not (done := run.attempt(stage, inputs, {}, adapt=lambda step: _as_step(step, run, user_test))):
        return
    trace.stage_runs[-1:] = by_test(trace.stage_runs[-1])
    outcome, installed = done.outcome, done.step.environment.info.packages
    written = run.steps.artefact(done.step, outcome, WRITTEN, "") if WRITTEN in outcome.outputs else None
    folder = run.steps.path(written) if written and run.steps.scheduler else None
    trace.output = CommandOutput(outcome.details.get("printed"), folder, outcome.tests.get("durations", {}))
    copies = map(canonicalize_name, outcome.details.get("copies", ()))
    trace.shadowed = {name: installed[name] for name in copies if name in installed}
    run.tested = done if trace.stage_runs[-1].outcome.status == outcome.status == "OK" else None


def _as_step(step: Step, run: CellRun, test: UserTest) -> Step:
    cell, snapshot = run.cell, run.snapshot(test)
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
    tests = counted(len(test.only), "test") if test.only[1:] else "".join(test.only) or "the test"
    title = f"run {tests}" + f" on {cell.model.name}" * bool(step.inputs) + f" with {pins}" * bool(pins)
    return replace(step, options=options, command=command, title=title)


def by_test(whole: StageRun) -> list[StageRun]:
    """A stage run for each test that pytest saw fail and one for the rest, or else one for the whole.

    Only the first has the list of the tests that passed.
    """
    outcome, tests = whole.outcome, whole.outcome.tests
    if outcome.status == "OK" and tests and not tests["passed"]:
        why = next(iter(tests["left_out"].values()), "no test was collected")
        untested = replace(outcome, status="N/A", kind=NO_TESTS, message=f"not one test ran: {why}")
        return [replace(whole, outcome=untested)]
    failed = tests.get("failed", {}) if outcome.status == "NG" else {}
    plain = Outcome("OK", details=outcome.details, variables=outcome.variables)
    found: list[StageRun] = []
    for test, (kind, message) in failed.items():
        own = replace(plain if found else outcome, status="NG", kind=kind, message=message[:_MESSAGE_LIMIT])
        found.append(replace(whole, part=test, outcome=own))
    if failed and tests["passed"] and "" not in failed:
        found.append(replace(whole, part=_OTHER_TESTS, outcome=plain))
    return found or [whole]
