"""Build the steps that perform a cell's stages."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.engine.step import Step
from harness.engine.store import Artefact
from harness.engine.user_files import UserFiles
from harness.envs.base import Environment
from harness.plan.cells import Cell
from harness.spec.matrix import Model
from harness.spec.samples import distinct_names
from harness.stages import registry
from harness.stages.base import Stage
from harness.stages.onnxruntime import EXTENSIONS, ONNXRUNTIME
from harness.stages.options import LIMITS

_MB = 1 << 20
_LEAST_MEMORY = 200 * _MB


def of_stage(
    cell: Cell,
    stage: Stage,
    environment: Environment,
    inputs: dict[str, Artefact],
    options: dict[str, Any],
    device: str | None = None,
    action: str = "",
) -> Step:
    """`options` add to the tool's. `action` names another action of the tool than the stage's own."""
    package = cell.package(stage)
    version = environment.info.packages.get(package)
    title = f"{action or stage.name} {cell.model.name}" + (f" with {package} {version}" if version else "")
    return Step(
        module=cell.tool(stage).name,
        action=action or stage.action or stage.name,
        environment=environment,
        inputs=inputs,
        options=cell.tool_options(stage) | options,
        title=title,
        limits=limits(cell.model, stage),
        memory_estimate=_memory(cell.model, stage, inputs),
        device=device,
    )


def recipe_call(model: Model, sources: UserFiles) -> tuple[dict[str, Artefact], dict[str, Any]]:
    """The inputs and the options of the step that runs a model's recipe."""
    recipe = model.recipe
    assert recipe is not None
    given = model.options.get(registry.EXPORT.name, {})
    chosen = {key: given.get(key, default) for key, default in recipe.options.items()}
    inputs = {"recipe": sources.recipe(model)} | ({} if model.between else _given(model, sources))
    for key in recipe.file_options:
        if chosen.get(key):
            inputs[f"option:{key}"] = sources.file(Path(chosen.pop(key)), model.where)
    return inputs, {"recipe": chosen} | ({"shapes": []} if model.between else _about_given(model))


def prepare(model: Model, environment: Environment, file: Artefact, sources: UserFiles) -> Step:
    inputs, title = {"model": file, **_given(model, sources)}, f"make inputs for {model.name}"
    return Step("prepare", "prepare", environment, inputs, _about_given(model), title)


def reference_run(model: Model, environment: Environment, file: Artefact, inputs: Artefact) -> Step:
    return _unoptimised(model, registry.RUN, environment, {"model": file, "inputs": inputs})


def reference_load(model: Model, environment: Environment, file: Artefact, action: str = "load") -> Step:
    return replace(_unoptimised(model, registry.LOAD, environment, {"model": file}), action=action)


def _unoptimised(model: Model, stage: Stage, environment: Environment, inputs: dict[str, Artefact]) -> Step:
    options, title = {"optimization": "disabled"}, f"{stage.name} {model.name} for reference"
    needs = limits(model, stage), _memory(model, stage, inputs)
    return Step(ONNXRUNTIME.name, stage.name, environment, inputs, options, title, *needs)


def with_libraries(step: Step, model: Model, sources: UserFiles) -> Step:
    """Every session of a model needs its custom operators, also the one that gives the reference."""
    libraries = model.options.get(registry.LOAD.name, {}).get("custom_ops", ())
    if step.module != ONNXRUNTIME.name or not libraries:
        return step
    paths = [x for x in libraries if x != EXTENSIONS]
    inputs = {f"custom_ops{at}": sources.file(Path(path), model.where) for at, path in enumerate(paths)}
    options = step.options | {"custom_ops": paths}
    return replace(
        step, inputs=step.inputs | inputs, options=options | {"extensions": EXTENSIONS in libraries}
    )


def limits(model: Model, stage: Stage) -> dict[str, Any]:
    return {key: value for key, value in stage.options_in(model.options).items() if key in LIMITS}


def _memory(model: Model, stage: Stage, inputs: dict[str, Artefact]) -> int:
    if model.recipe and not stage.role.needs:
        return int(model.recipe.memory_gb * 1024) * _MB
    return _LEAST_MEMORY + stage.memory_per_byte * sum(artefact.size for artefact in inputs.values())


def _given(model: Model, sources: UserFiles) -> dict[str, Artefact]:
    return {
        f"{key}:{number}": sources.sample(path, model.where)
        for key, paths in (("inputs", model.inputs), ("expected", model.expected))
        for number, path in enumerate(paths)
    }


def _about_given(model: Model) -> dict[str, Any]:
    given = {"inputs": model.inputs, "expected": model.expected}
    names = {key: distinct_names(paths, with_suffix=True) for key, paths in given.items() if paths}
    return {"shapes": model.shapes} | ({"files": names} if names else {})
