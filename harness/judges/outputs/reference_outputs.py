"""Make a cell's reference outputs, and make them again to see whether they vary."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from harness.engine import stage_steps
from harness.engine.references import References, runtime_in
from harness.engine.steps import Step, Steps
from harness.engine.store import TENSORS, Artefact, Outcome
from harness.engine.trace import Case, Trace
from harness.envs.base import Environment
from harness.judges.outputs.exporters import OlderExport

_OTHER_SEEDS = (2, 3, 4, 5)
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


@dataclass(frozen=True)
class ReferenceOutputs:
    """It notes in the trace what the reference was."""

    trace: Trace
    steps: Steps
    references: References
    outcome: Callable[[Step], Outcome]

    def of_case(self, case: Case, older: OlderExport | None) -> Reference:
        trace = self.trace
        if given := case.expected or case.framework:
            words = "the `expected` file" if case.expected else "the framework's own output"
            trace.reference = trace.reference or words
            return Reference(given)
        if older and older.same_weights:
            try:
                return self._run(older.model, f"the model exported with {older.exporter}", case)
            except NoReference:
                trace.notes.append(older.not_compared())
        elif older:
            trace.notes.append(older.not_compared())
        assert trace.original is not None
        return self._run(trace.original, "the unsimplified model", case)

    def under_other_seeds(self, run: Step, reference: Artefact) -> dict[str, Artefact]:
        """The reference's outputs under other seeds, if the model draws random numbers."""
        found: dict[str, Artefact] = {}
        for seed in _OTHER_SEEDS:
            outputs = self._made(replace(run, options=run.options | {"seed": seed}), "outputs")
            if not outputs or (not found and outputs.digest == reference.digest):
                break
            found[f"seed{seed}"] = outputs
        return found

    def on_nudged_inputs(self, run: Step, own: Environment) -> dict[str, Artefact]:
        """The reference's outputs on inputs that differ by rounding, if the model takes floats."""
        given, title = run.inputs["inputs"], f"make inputs for {self.trace.cell.model.name}, slightly changed"
        inputs = self._made(Step("prepare", "nudge", own, {"inputs": given}, {}, title), "inputs")
        if not inputs or inputs.digest == given.digest:
            return {}
        outputs = self._made(replace(run, inputs=run.inputs | {"inputs": inputs}), "outputs")
        return {"nudged": outputs} if outputs else {}

    def _run(self, file: Artefact, words: str, case: Case) -> Reference:
        """Under the oldest runtime that can run the file."""
        trace, model = self.trace, self.trace.cell.model
        for environment in self.references.candidates(model.name):
            step = stage_steps.reference_run(model, environment, file, case.inputs)
            outcome = self.outcome(step)
            if outcome.status == "OK" and (outputs := self.steps.artefact(step, outcome, "outputs", TENSORS)):
                runtime = " ".join(runtime_in(environment.info))
                trace.reference = trace.reference or f"{words}, unoptimised, under {runtime}"
                trace.reference_environment = trace.reference_environment or environment
                return Reference(outputs, step)
            if outcome.starved:  # Going on to a newer runtime could compare a fault with itself.
                raise NoReference(f"the reference could not be made: {outcome.message}")
        raise NoReference(_NO_REFERENCE)

    def _made(self, step: Step, name: str) -> Artefact | None:
        return self.steps.artefact(step, self.outcome(step), name, TENSORS)
