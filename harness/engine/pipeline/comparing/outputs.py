"""The compare stage: choose and run the steps that compare a cell's outputs with their reference."""

from typing import Any

from harness.engine.cell_run import CellRun
from harness.engine.pipeline.comparing import exporters, lossy, reference_outputs
from harness.engine.pipeline.comparing.reference_outputs import NoReference, Reference
from harness.engine.store import TENSORS, Artefact
from harness.errors import InputError
from harness.stages import registry
from harness.stages.base import Stage


def compare(run: CellRun, stage: Stage) -> None:
    older = exporters.older_export(run)
    for number, ran in run.runs.items():
        try:
            reference = reference_outputs.of_case(run, run.trace.cases[number], older)
            inputs = {"outputs": run.output(ran, "outputs", TENSORS), "reference": reference.outputs}
            (_with_loss if lossy.precision(run.cell) else _without_loss)(run, number, inputs, reference)
        except NoReference as error:
            run.refuse(stage, str(error), number)


def _without_loss(run: CellRun, number: int, inputs: dict[str, Artefact], reference: Reference) -> None:
    trace, made_by, own = run.trace, reference.made_by, run.facts.precision
    if made_by and made_by.key == run.runs[number].step.key:
        trace.notes.append("this cell is its own reference, so its comparison proves nothing")
    options: dict[str, Any] = {"partial": bool(trace.cases[number].expected)}
    allowed = run.cell.runtime.rounds_to(run.cell.tool_options(registry.LOAD))
    if lowest := own if own not in ("", "float32") else allowed:
        options["precision"] = lowest
    if made_by and made_by.inputs["model"] != trace.original:
        options["by_position"] = True  # Exporters number the outputs that a recipe does not name.
    passes = _passes(run, number, inputs, options)
    if trace.stage_runs[-1].outcome.details.get("depends_on_limit"):
        given = trace.cases[number].inputs
        inputs = inputs | reference_outputs.rounded_anew(run, given, in_float32=not passes)
        inputs |= lossy.good_side(run, given) if passes else {}
        trace.stage_runs.pop()
        passes = _passes(run, number, inputs, options)
    if passes or not made_by:
        return
    others = reference_outputs.under_other_seeds(run, made_by, reference.outputs)
    if others := others or (reference_outputs.on_nudged_inputs(run, made_by) if lowest else {}):
        trace.stage_runs.pop()
        _passes(run, number, inputs | others, options)


def _with_loss(run: CellRun, number: int, inputs: dict[str, Artefact], original: Reference) -> None:
    """`original` is what a chain without loss would be compared with."""
    trace, case = run.trace, run.trace.cases[number]
    inputs = inputs | {"original": original.outputs}
    if not case.expected:
        inputs["reference"], trace.reference = lossy.reference(run, case.inputs)
        if inputs["reference"] == inputs["outputs"]:
            trace.notes.append(f"the outputs are those of {trace.reference}, so only gross damage shows")
    options = {"partial": bool(case.expected), "made_up": case.made_up or case.guessed}
    _passes(run, number, inputs, options | {"precision": lossy.precision(run.cell)})
    differs = trace.stage_runs[-1].outcome.kind in ("OutputValues", "OutputBoxes")
    if (
        differs
        and original.made_by
        and reference_outputs.under_other_seeds(run, original.made_by, original.outputs)
    ):
        trace.stage_runs.pop()
        raise NoReference("the model draws random numbers, so its values cannot be compared")


def _passes(run: CellRun, number: int, inputs: dict[str, Artefact], options: dict[str, Any]) -> bool:
    try:
        return bool(run.perform(registry.COMPARE, inputs, options | run.adapting(), number))
    except InputError as error:
        hint = "correct the name, or move the option to the `options` of the model that has this output"
        raise InputError(f"{run.cell.model.where}: {run.cell.model.name}: {error}", hint) from None
