"""Get the sets of inputs that a cell's model runs on."""

from dataclasses import replace
from typing import Any

from harness.engine import stage_steps
from harness.engine.cell_run import CellRun, FinishedStep
from harness.engine.step import Step
from harness.engine.store import TENSORS, Artefact
from harness.engine.trace import Case
from harness.stages.base import Role


def prepare(run: CellRun) -> None:
    cell = run.cell
    builds_engine = cell.has(Role.LOAD) and cell.runtime.builds_engine
    if cell.has(Role.RUN) or builds_engine or any(stage.calibrates for stage in cell.stages):
        read_cases(run, run.execute(_preparing(run)), with_framework=False)


def _preparing(run: CellRun) -> Step:
    step = stage_steps.prepare(run.cell.model, run.own, run.original, run.sources)
    return replace(step, options=step.options | run.facts.signature)


def of_guess(run: CellRun, guess: dict[str, Any], with_others: bool, example: Artefact | None) -> list[Case]:
    """With the cases that vary each axis or without, and with values like the example's."""
    step = _preparing(run)
    step = replace(
        step,
        action=step.action if with_others else "guess",
        inputs=step.inputs | ({"example": example} if example else {}),
        options=step.options | {"guess": guess},
    )
    return _cases_of(run, run.execute(step), with_framework=False)


def read_cases(run: CellRun, done: FinishedStep, with_framework: bool) -> None:
    details = done.outcome.details
    run.facts.no_inputs = details.get("no_inputs") or done.outcome.message
    run.trace.declared = details.get("inputs", {})
    run.facts.outputs = details.get("outputs", {})
    run.facts.precision = details.get("precision", "")
    run.trace.cases = _cases_of(run, done, with_framework)


def _cases_of(run: CellRun, done: FinishedStep, with_framework: bool) -> list[Case]:
    found = []
    for number, case in enumerate(done.outcome.details.get("cases", [])):
        has_expected, guessed = case.get("expected", run.cell.model.expected), case.get("guessed") or {}
        inputs = run.output(done, f"inputs{number}", TENSORS)
        expected, framework = (
            run.steps.artefact(done.step, done.outcome, f"{name}{number}", TENSORS) if possible else None
            for name, possible in (("expected", has_expected), ("framework", with_framework))
        )
        origin = (
            case.get("name", ""),
            bool(guessed),
            guessed.get("axis", ""),
            tuple(guessed.get("instead", ())),
        )
        found.append(Case(case["shapes"], case["made_up"], inputs, expected, framework, *origin))
    return found
