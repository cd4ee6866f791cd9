"""The stages that a matrix or a command line lists, and the options that go with them."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from harness.errors import InputError, nearest
from harness.spec import recipes, schema, yaml_tree
from harness.spec.options import Options
from harness.spec.text import existing_file
from harness.stages import registry, script
from harness.stages.base import Stage
from harness.stages.transform import TransformOptions


def read_stages(names: Sequence[str], folder: Path, where: Callable[[int], str]) -> tuple[Stage, ...]:
    """`where` gives the place of a name by its number."""
    found = [_stage(name.strip(), folder, where(number)) for number, name in enumerate(names)]
    for number, stage in enumerate(found):
        if any(
            x.name == stage.name and x.sources != stage.sources for x in (*found, *registry.STAGES.values())
        ):
            raise InputError(f"{where(number)}: another stage is named {stage.name} too", "rename the file")
    return registry.chain(found)


def _stage(name: str, folder: Path, where: str) -> Stage:
    if name.endswith(".py"):
        declared = recipes.read_transform(existing_file(name, folder, where))
        tool = script.Script(declared.sources[0], declared.requirements, declared.options)
        return script.stage(tool, declared.sources)
    if name.lower() not in registry.STAGES:
        raise InputError(f"{where}: unknown stage {name!r}", nearest(name, registry.STAGES))
    return registry.STAGES[name.lower()]


def check_options(given: Options, stages: Iterable[Stage], where: Callable[..., str]) -> None:
    """Check the options of the user's own transforms and of repeated ones, which no schema can know."""
    by_name = {**registry.STAGES, **{stage.name: stage for stage in stages}}
    for name, values in ((x, values) for x, values in given.items() if x not in registry.STAGES):
        if name not in by_name:
            raise InputError(f"{where(name)}: unknown key {name!r}", nearest(name, by_name))
        stage, tool = by_name[name], by_name[name].tools[0]
        if not isinstance(tool, script.Script):
            schema.validate(schema.StageOptions, yaml_tree.Document(where(name), {stage.repeats: values}))
            continue
        allowed = [*tool.declared, *TransformOptions.model_fields]
        for key in (x for x in values if x not in allowed):
            raise InputError(f"{where(name, key)}: unknown option {key!r}", nearest(key, allowed))
        common = {key: value for key, value in values.items() if key not in tool.declared}
        schema.validate(TransformOptions, yaml_tree.Document(where(name), common))


def check_required(given: Options, stages: Iterable[Stage], where: str) -> None:
    for stage in stages:
        required, values = stage.tools[0].required, stage.options_in(given)
        if required and not any(map(values.get, required)) and not values.get("skip"):
            hint = f"give it as options.{stage.name}.{required[-1]}"
            raise InputError(
                f"{where}: the stage {stage.name} needs the option {' or '.join(required)}", hint
            )
