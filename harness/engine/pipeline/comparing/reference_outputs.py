"""Make a cell's reference outputs, and make them again to see whether they vary."""

from dataclasses import dataclass, replace

from harness.engine import stage_steps
from harness.engine.cell_run import CellRun
from harness.engine.pipeline.comparing.exporters import OlderExport
from harness.engine.references import runtime_in
from harness.engine.step import Step
from harness.engine.store import MODEL, TENSORS, Artefact
from harness.engine.trace import Case

_OTHER_SEEDS = (2, 3, 4, 5)
_OF_A_LONG_SUM = 2.0**-19
"""About what another order of adding does to a few thousand numbers in float32. In a quantised model so much
already moves some values by a step, and the limit would then be a matter of chance.
"""
_NO_REFERENCE = (
    "there is no reference: no onnxruntime here runs the unsimplified model; give `inputs` and `expected`"
)


class NoReference(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Reference:
    outputs: Artefact
    made_by: Step | None = None
    """None if the user or the recipe gave the outputs."""


def of_case(run: CellRun, case: Case, older: OlderExport | None) -> Reference:
    """It notes in the trace what the reference was."""
    trace = run.trace
    if given := case.expected or case.framework:
        words = "the `expected` file" if case.expected else "the framework's own output"
        trace.reference = trace.reference or words
        return Reference(given)
    if older and older.same_weights:
        try:
            return _run(run, older.model, f"the model exported with {older.exporter}", case)
        except NoReference:
            trace.notes.append(older.not_compared())
    elif older:
        trace.notes.append(older.not_compared())
    return _run(run, run.original, "the unsimplified model", case)


def under_other_seeds(run: CellRun, made_by: Step, reference: Artefact) -> dict[str, Artefact]:
    """The reference's outputs under other seeds, if the model draws random numbers."""
    found: dict[str, Artefact] = {}
    for seed in _OTHER_SEEDS:
        outputs = _made(run, replace(made_by, options=made_by.options | {"seed": seed}), "outputs")
        if not outputs or (not found and outputs.digest == reference.digest):
            break
        found[f"seed{seed}"] = outputs
    return found


def on_nudged_inputs(run: CellRun, made_by: Step) -> dict[str, Artefact]:
    """The reference's outputs on inputs that differ by rounding, if the model takes floats."""
    given, title = made_by.inputs["inputs"], f"make inputs for {run.cell.model.name}, slightly changed"
    inputs = _made(run, Step("prepare", "nudge", run.own, {"inputs": given}, {}, title), "inputs")
    if not inputs or inputs.digest == given.digest:
        return {}
    outputs = _made(run, replace(made_by, inputs=made_by.inputs | {"inputs": inputs}), "outputs")
    return {"nudged": outputs} if outputs else {}


def rounded_anew(run: CellRun, inputs: Artefact, in_float32: bool) -> dict[str, Artefact]:
    """The untouched model's outputs as it is, and with its weights rounded in other ways."""
    model, file = run.cell.model, run.original
    steps = (stage_steps.reference_run(model, x, file, inputs) for x in run.references.candidates(model.name))
    running = next((step for step in steps if run.outcome(step).status == "OK"), None)
    if not running or file.entry != MODEL:
        return {}
    found, title = {"unrounded": _made(run, running, "outputs")}, f"round the weights of {model.name} anew"
    for seed in _OTHER_SEEDS[:2]:
        options = {"seed": seed, "least": _OF_A_LONG_SUM if in_float32 else 0}
        step = Step("prepare", "round_anew", run.own, running.inputs, options, title, {}, 6 * file.size)
        other, feed = _made(run, step, "model", MODEL), _made(run, step, "inputs")
        if other and feed:
            again = replace(running, inputs={"model": other, "inputs": feed})
            found[f"rounded{seed}"] = _made(run, again, "outputs")
    return {name: outputs for name, outputs in found.items() if outputs}


def _run(run: CellRun, file: Artefact, words: str, case: Case) -> Reference:
    """Under the oldest runtime that can run the file."""
    trace, model = run.trace, run.cell.model
    for environment in run.references.candidates(model.name):
        step = stage_steps.reference_run(model, environment, file, case.inputs)
        outcome = run.outcome(step)
        if outcome.status == "OK" and (outputs := run.steps.artefact(step, outcome, "outputs", TENSORS)):
            runtime = " ".join(runtime_in(environment.info))
            trace.reference = trace.reference or f"{words}, unoptimised, under {runtime}"
            trace.reference_environment = trace.reference_environment or environment
            return Reference(outputs, step)
        if outcome.starved:  # Going on to a newer runtime could compare a fault with itself.
            raise NoReference(f"the reference could not be made: {outcome.message}")
    raise NoReference(_NO_REFERENCE)


def _made(run: CellRun, step: Step, name: str, entry: str = TENSORS) -> Artefact | None:
    return run.steps.artefact(step, run.outcome(step), name, entry)
