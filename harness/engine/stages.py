"""The step that each stage of a cell comes to."""

from pathlib import Path
from typing import Any

from harness.engine.sources import Sources
from harness.engine.steps import Step
from harness.engine.store import Artefact
from harness.envs.base import Environment
from harness.plan.cells import Cell
from harness.spec.matrix import Model
from harness.spec.options import LIMITS, tolerances

_MB = 1 << 20


def _limits(model: Model, stage: str) -> dict[str, Any]:
    return {key: value for key, value in model.options.get(stage, {}).items() if key in LIMITS}


def _title(cell: Cell, stage: str, package: str, environment: Environment) -> str:
    version = environment.info.packages.get(package, "")
    return f"{stage} {cell.model.name}" + (f" with {package} {version}" if version else "")


def _given(model: Model, sources: Sources) -> dict[str, Artefact]:
    paths = {"inputs": model.inputs, "expected": model.expected}
    return {name: sources.file(path, model.where) for name, path in paths.items() if path}


def export(cell: Cell, environment: Environment, sources: Sources) -> Step:
    model, recipe = cell.model, cell.model.recipe
    assert recipe is not None
    chosen = {
        key: model.options.get("export", {}).get(key, default) for key, default in recipe.options.items()
    }
    inputs = {"recipe": sources.recipe(model)} | ({} if model.between else _given(model, sources))
    for key in recipe.file_options:
        if chosen.get(key):
            inputs[f"option:{key}"] = sources.file(Path(chosen.pop(key)), model.where)
    options = {"recipe": chosen, "shapes": [] if model.between else model.shapes}
    title = _title(cell, "export", "onnx", environment)
    memory = int(recipe.memory_gb * 1024) * _MB
    return Step("export", "export", environment, inputs, options, title, _limits(model, "export"), memory)


def prepare(model: Model, environment: Environment, file: Artefact, sources: Sources) -> Step:
    inputs, title = {"model": file, **_given(model, sources)}, f"make inputs for {model.name}"
    return Step("prepare", "prepare", environment, inputs, {"shapes": model.shapes}, title)


def simplify(cell: Cell, environment: Environment, file: Artefact) -> Step:
    title = _title(cell, "simplify", cell.setup.simplifier or "", environment)
    options, limits = cell.tool_options("simplify"), _limits(cell.model, "simplify")
    memory = 200 * _MB + 12 * file.size
    return Step(
        cell.tool("simplify").name, "simplify", environment, {"model": file}, options, title, limits, memory
    )


def check(cell: Cell, environment: Environment, file: Artefact) -> Step:
    title, memory = _title(cell, "check", "onnx", environment), 200 * _MB + 4 * file.size
    return Step(
        "check", "check", environment, {"model": file}, {}, title, _limits(cell.model, "check"), memory
    )


def in_runtime(
    cell: Cell,
    action: str,
    environment: Environment,
    inputs: dict[str, Artefact],
    device: str | None,
    /,
    **extra: Any,
) -> Step:
    """Load, run, or another action of the cell's runtime."""
    title = _title(cell, action, cell.side("load").runtime, environment)
    options, limits = cell.tool_options("load") | extra, _limits(cell.model, action)
    memory = 200 * _MB + 5 * sum(artefact.size for artefact in inputs.values())
    return Step(cell.tool("load").name, action, environment, inputs, options, title, limits, memory, device)


def reference_run(model: Model, environment: Environment, file: Artefact, inputs: Artefact) -> Step:
    given, options = {"model": file, "inputs": inputs}, {"optimization": "disabled"}
    title, memory = f"run {model.name} for reference", 200 * _MB + 5 * file.size
    return Step("onnxruntime", "run", environment, given, options, title, _limits(model, "run"), memory)


def compare(
    model: Model, environment: Environment, outputs: Artefact, reference: Artefact, partial: bool
) -> Step:
    options = {**tolerances(model.options), "partial": partial}
    inputs = {"outputs": outputs, "reference": reference}
    limits, memory = _limits(model, "compare"), 200 * _MB + 8 * outputs.size
    return Step("compare", "compare", environment, inputs, options, f"compare {model.name}", limits, memory)
