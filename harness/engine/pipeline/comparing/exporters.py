"""Where a recipe gives no outputs of its own, the reference is the model that the oldest exporter wrote."""

from dataclasses import dataclass

from harness.engine.cell_run import CellRun
from harness.engine.step import Step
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


def older_export(run: CellRun) -> OlderExport | None:
    """None if no such reference is needed, or if the cell's own export is the oldest or the same file."""
    trace, cases = run.trace, [run.trace.cases[number] for number in run.runs]
    if not run.cell.model.recipe or run.facts.has_forward or all(x.expected or x.framework for x in cases):
        return None
    ours = trace.provided[registry.EXPORT.name].environment
    for environment, cell in run.references.exporters(trace.cell):
        if environment.id == ours.id:
            return None
        if model := run.peer(cell.up_to(registry.EXPORT.name)).trace.original:
            if model.digest == run.original.digest:
                return None
            first, second = (_weights(run, x) for x in (model, run.original))
            # One exporter may add a constant or drop one. If each has weights that the other lacks, they
            # were drawn or fitted anew.
            same = first is not None and second is not None and (first <= second or second <= first)
            return OlderExport(model, _differences(trace, environment, ours), same)
    return None


def _weights(run: CellRun, model: Artefact) -> set[str] | None:
    title = f"list the weights of {run.cell.model.name}"
    step = Step("prepare", "weights", run.own, {"model": model}, {}, title, memory_estimate=4 * model.size)
    outcome = run.outcome(step)
    return set(outcome.details.get("weights", ())) if outcome.status == "OK" else None


def _differences(trace: Trace, theirs: Environment, ours: Environment) -> str:
    recipe = trace.cell.model.recipe
    named = [*map(required_name, recipe.requirements if recipe else ()), "onnx"]
    other = {x: label for x, label in theirs.info.packages.items() if ours.info.packages.get(x) != label}
    shown = [x for x in dict.fromkeys(named) if x in other] or list(other)
    return listed((f"{x} {other[x]}" for x in shown), 4) or f"Python {theirs.info.python}"
