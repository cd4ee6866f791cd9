"""Where all of a model's outputs are empty or constant, compare the tensors that feed them.

They become outputs of the untouched model, which then goes through the cell's stages again. So a transform
cannot rename them, and all that lies before them can still be fused.
"""

import itertools
from dataclasses import replace
from typing import Any

from harness.engine import stage_steps
from harness.engine.cell_run import CellRun, StandIn
from harness.engine.pipeline.comparing import outputs
from harness.engine.pipeline.comparing.reference_outputs import NoReference
from harness.engine.step import Step
from harness.engine.store import MODEL, Artefact, Outcome
from harness.engine.trace import Case
from harness.stages.base import Stage
from harness.words import headline, listed

_AT_FIRST = 64
_CONSTANT = "every output is empty or constant"


def compare(run: CellRun, stage: Stage) -> None:
    """The whole compare stage."""
    outputs.compare(run, stage)
    trace = run.trace
    own = [x for x in trace.stage_runs if x.stage is stage]
    if not own or not all(x.outcome.status == "OK" and x.outcome.details.get("is_constant") for x in own):
        return
    try:
        if run.stand_in:
            raise NoReference("so is all that feeds them")
        if not (
            stand_in := _with_feeders(run, trace.cases[own[0].case or 0], own[0].outcome.details["is_blank"])
        ):
            return
        trace.with_feeders = twin = run.peer(run.cell.up_to(stage.name), stand_in).trace
        for failed in (x for x in twin.stage_runs if x.outcome.status != "OK"):
            # An optimiser may drop a new output, which then has another type. The model has no such output.
            if (
                failed.stage is not stage
                or failed.outcome.status != "NG"
                or failed.outcome.kind == "OutputType"
            ):
                raise NoReference(f"what feeds them cannot be compared ({headline(failed.outcome.message)})")
        compared = [x for x in twin.stage_runs if x.stage is stage]
        trace.notes.append(f"{_CONSTANT}, so what feeds them was compared: {listed(stand_in.added, 4)}")
    except NoReference as error:
        words = f"nothing was compared: {_CONSTANT}, and {error}; give `inputs` that produce real results"
        compared = [replace(x, outcome=Outcome("N/A", words)) for x in own]
    trace.stage_runs = [*(x for x in trace.stage_runs if x.stage is not stage), *compared]


def _with_feeders(run: CellRun, case: Case, is_blank: bool) -> StandIn | None:
    """None if the outputs are the whole of what the model computes, and are computed or meant to be
    constant.
    """
    seen: dict[str, Any] = {}
    for count in (_AT_FIRST * 8**number for number in itertools.count()):
        model, details = _exposing(run, seen, count)
        if not model or not details["unknown"]:
            break
        seen = seen | dict.fromkeys(details["unknown"]) | _survey(run, model, case.inputs)
    if model:
        cases = [replace(x, expected=None, framework=None, guessed=False) for x in run.trace.cases]
        return StandIn(model, cases, details["feeders"])
    if details["takes_values"] and is_blank and not case.expected:
        raise NoReference("so is all that feeds them")
    return None


def _exposing(run: CellRun, seen: dict[str, Any], count: int) -> tuple[Artefact | None, dict[str, Any]]:
    file, title = run.original, f"find what feeds the outputs of {run.cell.model.name}"
    step = Step("feeders", "expose", run.own, {"model": file}, {"seen": seen, "count": count}, title)
    done = run.execute(replace(step, memory_estimate=step.memory_estimate + 4 * file.size))
    if done.outcome.status != "OK":
        raise NoReference("the model's other tensors cannot be read")
    return run.steps.artefact(done.step, done.outcome, "model", MODEL), done.outcome.details


def _survey(run: CellRun, file: Artefact, inputs: Artefact) -> dict[str, Any]:
    model = run.cell.model
    for environment in run.references.candidates(model.name):
        outcome = run.outcome(
            replace(stage_steps.reference_run(model, environment, file, inputs), action="survey")
        )
        if outcome.status == "OK":
            return dict(outcome.details["tensors"])
    raise NoReference("no onnxruntime here gives the model's other tensors")
