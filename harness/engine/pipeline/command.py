"""The test stage: the step that runs the user's own command, and its outcome test by test."""

import contextlib
import datetime
import os
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.checks.measured import CommandOutput
from harness.engine import stage_steps
from harness.engine.cell_run import CellRun, FinishedStep
from harness.engine.step import Step, UserCommand
from harness.engine.store import TENSORS, WRITTEN, Outcome
from harness.engine.trace import StageRun
from harness.envs.base import Environment
from harness.envs.virtual import VirtualEnvironment
from harness.errors import InputError, Unavailable
from harness.results.format import NO_TESTS
from harness.spec.matrix import Model
from harness.spec.releases import minor
from harness.spec.setup import Needs
from harness.spec.user_test import UserTest
from harness.stages import registry
from harness.stages.base import Stage
from harness.words import counted

_OTHER_TESTS = "the other tests"
_MESSAGE_LIMIT = 4000
_MOST_MODELS = 16
_HELPERS_AS_OF = datetime.date(2025, 9, 1)
"""A helper is not under test, so it is the same in every cell and on every day."""
_TOO_LONG = (
    "the command prints more than 16 MB, which is too long to compare; have it print less, or give "
    "--option test.compare_output=false"
)


def test(run: CellRun, stage: Stage) -> None:
    trace, user_test = run.trace, run.cell.model.test
    if not user_test or not (trace.model or run.cell.model.is_only_a_test):
        return
    inputs = {"model": trace.model} if trace.model else {}
    try:
        done = run.attempt(stage, inputs, {}, adapt=lambda step: _as_step(step, run, user_test))
    except Unavailable as error:
        run.refuse(stage, f"IPython cannot be installed for the notebook: {error}")
        return
    if not done:
        return
    outcome, installed, is_compared = (
        done.outcome,
        done.step.environment.info.packages,
        user_test.compared != "nothing",
    )
    if is_compared and outcome.details.get("is_cut"):
        trace.stage_runs[-1] = replace(trace.stage_runs[-1], outcome=Outcome("N/A", _TOO_LONG))
        return
    trace.stage_runs[-1:] = by_test(trace.stage_runs[-1])
    trace.output = _output(run, done, is_compared)
    copies = map(canonicalize_name, outcome.details.get("copies", ()))
    trace.shadowed = {name: installed[name] for name in copies if name in installed}
    run.tested = done if trace.stage_runs[-1].outcome.status == outcome.status == "OK" else None


def _output(run: CellRun, done: FinishedStep, is_compared: bool) -> CommandOutput:
    outcome, details = done.outcome, done.outcome.details
    written = run.steps.artefact(done.step, outcome, WRITTEN, "") if WRITTEN in outcome.outputs else None
    folder = run.steps.path(written) if written and run.steps.scheduler else None
    of_runner = frozenset(details.get("of_test_runner", ()))
    models = sorted(folder.rglob("*.onnx")) if folder and is_compared and "printed" in details else []
    named = {
        name: path for path in models if (name := path.relative_to(folder or "").as_posix()) not in of_runner
    }
    model_outputs = {}
    for name in list(named)[:_MOST_MODELS]:
        with contextlib.suppress(InputError, Unavailable):
            model_outputs[name] = _outputs_of(run, name, named[name], done.step.environment)
    return CommandOutput(
        printed=details.get("printed"),
        written=folder,
        logged=details.get("logged", ""),
        failed_programs=details.get("failed_programs", ()),
        of_test_runner=of_runner,
        model_outputs=model_outputs,
        imported=details.get("imported", ()),
        tracebacks=details.get("frames", {}),
        seconds=details.get("seconds", 0),
        durations=outcome.tests.get("durations", {}),
    )


def _outputs_of(run: CellRun, name: str, path: Path, environment: Environment) -> Path | None:
    """Run a written model unoptimised, under the command's own onnxruntime if it has one."""
    if not any(map(registry.is_onnxruntime, environment.info.packages)):
        needs = Needs(minor(environment.info.python), ("onnxruntime", "numpy"))
        environment = run.provider.provide(needs).environment
    model, file, steps = Model(name, name), run.sources.model(path, name), run.steps
    preparing = stage_steps.prepare(model, run.own, file, run.sources)
    if not (inputs := steps.artefact(preparing, steps.outcome(preparing), "inputs0", TENSORS)):
        return None
    running = stage_steps.reference_run(model, environment, file, inputs)
    outputs = steps.artefact(running, steps.outcome(running), "outputs", TENSORS)
    return steps.path(outputs) if outputs else None


def _ipython(run: CellRun, python: str) -> Path:
    environment = run.provider.provide(Needs(minor(python), ("ipython",), as_of=_HELPERS_AS_OF)).environment
    assert isinstance(environment, VirtualEnvironment)
    if run.steps.scheduler:
        environment.ensure(lambda _: None)
    return environment.folder


def _as_step(step: Step, run: CellRun, test: UserTest) -> Step:
    cell, info = run.cell, step.environment.info
    snapshot, helper = (
        run.snapshot(test, info.kind == "image"),
        None if test.cells is None else _ipython(run, info.python),
    )
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    options = {
        "command": test.command,
        "folder": str(test.folder),
        "cells": test.cells,
        "reads": test.reads,
        "only": test.only,
        "python_path": [os.path.abspath(entry) for entry in entries if entry],
        "is_image": info.kind == "image",
        "ipython": str(helper or ""),
    }
    command = UserCommand(
        snapshot, cell.is_serial, reusable=test.reads is not None, keeps_files=not cell.origin, helper=helper
    )
    pins = ", ".join(f"{x.package} {x.label}" for x in (cell.loading.searched or cell.loading.pins)[:3])
    tests = counted(len(test.only), "test") if test.only[1:] else "".join(test.only) or "the test"
    title = f"run {tests}" + f" on {cell.model.name}" * bool(step.inputs)
    if pins and (cell.loading.searched or not cell.setup.as_of):
        title += f" with {pins}"
    elif cell.setup.as_of:
        title += f" as of {cell.setup.as_of}"
    return replace(step, options=options, command=command, title=title)


def by_test(whole: StageRun) -> list[StageRun]:
    """A stage run for each test that was seen to fail and one for the rest, or else one for the whole.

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
