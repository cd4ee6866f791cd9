"""Choose and run the steps that compare one cell's outputs with their reference."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.engine.control_runs import ControlRuns
from harness.engine.store import Artefact
from harness.engine.trace import Trace
from harness.envs.provider import Provider
from harness.errors import InputError
from harness.judges.outputs import lossy
from harness.judges.outputs.reference_outputs import Reference, ReferenceOutputs
from harness.stages import registry


@dataclass(frozen=True)
class OutputComparison:
    """It compares the outputs for one set of inputs, and notes the outcome in the trace."""

    trace: Trace
    case: int
    outputs: Artefact
    source: ReferenceOutputs
    provider: Provider
    compare: Callable[[dict[str, Artefact], dict[str, Any]], object]
    """Runs the stage's step with these inputs and options. Its result is truthy if the step was OK."""
    refuse: Callable[[str], None]

    def without_loss(self, reference: Reference, run_key: str, precision: str) -> None:
        """`run_key` is that of the step which made the outputs. `precision` is what the graph computes in."""
        trace, made_by = self.trace, reference.made_by
        if made_by and made_by.key == run_key:
            trace.notes.append("this cell is its own reference, so its comparison proves nothing")
        inputs = {"outputs": self.outputs, "reference": reference.outputs}
        options = {"partial": bool(trace.cases[self.case].expected), **self._lowest(precision)}
        if made_by and made_by.inputs["model"] != trace.original:
            options["by_position"] = True  # Exporters number the outputs that a recipe does not name.
        if self._compare(inputs, options) or not made_by:
            return
        others = self.source.under_other_seeds(made_by, reference.outputs)
        if not others and "precision" in options:
            others = self.source.on_nudged_inputs(made_by, self.provider.own().environment)
        if others:
            trace.stage_runs.pop()
            self._compare(inputs | others, options)

    def with_loss(self, original: Reference, controls: ControlRuns) -> None:
        """`original` is what a chain without loss would be compared with."""
        trace, case = self.trace, self.trace.cases[self.case]
        inputs = {"outputs": self.outputs, "reference": original.outputs, "original": original.outputs}
        if not case.expected:
            if not (found := lossy.reference(controls, self.provider, case.inputs)):
                self.refuse("no versions run this chain to give a reference")
                return
            inputs["reference"], trace.reference = found.outputs, found.words
            if found.outputs == self.outputs:
                trace.notes.append(f"the outputs are those of {found.words}, so only gross damage shows")
        made_up = case.made_up or case.guessed
        options = {
            "partial": bool(case.expected),
            "precision": lossy.precision(trace.cell),
            "made_up": made_up,
        }
        self._compare(inputs, options)
        differs = trace.stage_runs[-1].outcome.kind in ("OutputValues", "OutputBoxes")
        if differs and original.made_by and self.source.under_other_seeds(original.made_by, original.outputs):
            trace.stage_runs.pop()
            self.refuse("the model draws random numbers, so its values cannot be compared")

    def _compare(self, inputs: dict[str, Artefact], options: dict[str, Any]) -> object:
        try:
            return self.compare(inputs, options)
        except InputError as error:
            model = self.trace.cell.model
            hint = "correct the name, or move the option to the `options` of the model that has this output"
            raise InputError(f"{model.where}: {model.name}: {error}", hint) from None

    def _lowest(self, precision: str) -> dict[str, Any]:
        """What the graph computes in, or what the runtime was allowed to round it to."""
        cell = self.trace.cell
        allowed = cell.runtime.rounds_to(cell.tool_options(registry.LOAD))
        lowest = precision if precision not in ("", "float32") else allowed
        return {"precision": lowest} if lowest else {}
