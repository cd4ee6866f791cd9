"""Where a recipe gives no outputs of its own, the reference is the model that the oldest exporter wrote."""

from dataclasses import dataclass

from harness.engine.control_runs import ControlRuns
from harness.engine.steps import Step
from harness.engine.store import Artefact
from harness.engine.trace import Trace
from harness.envs.base import Environment
from harness.spec.pins import required_name
from harness.stages import registry
from harness.words import listed


@dataclass(frozen=True)
class OlderExport:
    model: Artefact
    exporter: str
    """The versions in which its environment differs from the cell's."""
    same_weights: bool

    def not_compared(self) -> str:
        why = "cannot be run on the same inputs" if self.same_weights else "has other weights"
        cure = "" if self.same_weights else "seed or load the weights, or "
        return (
            f"nothing was compared between exporters: the export with {self.exporter} {why}; "
            f"{cure}have the recipe return a function"
        )


def older_export(trace: Trace, controls: ControlRuns, own: Environment) -> OlderExport | None:
    """None if the cell's own export is the oldest, or the same file."""
    assert trace.original is not None
    ours = trace.provided[registry.EXPORT.name].environment
    for environment, cell in controls.references.exporters(trace.cell):
        if environment.id == ours.id:
            return None
        if model := controls.peer(cell.up_to(registry.EXPORT.name)).run().original:
            if model.digest == trace.original.digest:
                return None
            first, second = (_weights(controls, own, x) for x in (model, trace.original))
            # One exporter may add a constant or drop one. If each has weights that the other lacks, they
            # were drawn or fitted anew.
            same = first is not None and second is not None and (first <= second or second <= first)
            return OlderExport(model, _differences(trace, environment, ours), same)
    return None


def _weights(controls: ControlRuns, own: Environment, model: Artefact) -> set[str] | None:
    title = f"list the weights of {controls.cell.model.name}"
    step = Step("prepare", "weights", own, {"model": model}, {}, title, memory_estimate=4 * model.size)
    outcome = controls.outcome(step)
    return set(outcome.details.get("weights", ())) if outcome.status == "OK" else None


def _differences(trace: Trace, theirs: Environment, ours: Environment) -> str:
    recipe = trace.cell.model.recipe
    named = [*map(required_name, recipe.requirements if recipe else ()), "onnx"]
    other = {x: label for x, label in theirs.info.packages.items() if ours.info.packages.get(x) != label}
    shown = [x for x in dict.fromkeys(named) if x in other] or list(other)
    return listed((f"{x} {other[x]}" for x in shown), 4) or f"Python {theirs.info.python}"
