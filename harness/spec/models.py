"""A model entry, from a matrix file or the command line, checked against the disk."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from harness import redaction
from harness.errors import InputError, nearest
from harness.spec import chains, options, schema, user_test
from harness.spec.matrix import Model, is_ort
from harness.spec.options import Options
from harness.spec.recipes import Recipe, find_recipe
from harness.spec.samples import find_samples
from harness.spec.text import MissingFile, existing_file, shown
from harness.stages import registry
from harness.stages.base import Stage
from harness.stages.onnxruntime import EXTENSIONS
from harness.stages.options import LIMITS


def build_model(
    entry: schema.ModelEntry, folder: Path, where: Callable[..., str], shared: Options, forced: Options
) -> Model:
    """`shared` has the matrix's options and `forced` the command line's. `where` gives a key's line."""
    if bool(entry.path) == bool(entry.recipe):
        raise InputError(f"{where()}: a model needs either `path` or `recipe`")
    if entry.expected and not entry.inputs:
        raise InputError(f"{where('expected')}: `expected` needs the `inputs` that it belongs to")
    path = existing_file(entry.path, folder, where("path")) if entry.path else None
    inputs, expected = (
        find_samples(list(filter(None, texts)), folder, functools.partial(where, key))
        for key, texts in (("inputs", entry.inputs), ("expected", entry.expected))
    )
    if path and is_ort(path) and entry.between:
        raise InputError(f"{where('between')}: an .ort file cannot be cut", "give the .onnx file")
    recipe = find_recipe(entry.recipe, folder, where("recipe")) if entry.recipe else None
    source = shown(path) if path else _recipe_source(entry.recipe or "", recipe, folder)
    return Model(
        name=entry.name or (path.stem if path else Path(source).name.removesuffix(".py")),
        where=where(),
        source=source,
        path=path,
        recipe=recipe,
        inputs=inputs,
        expected=expected,
        shapes=tuple(entry.shapes),
        between=(tuple(entry.between.inputs), tuple(entry.between.outputs)) if entry.between else None,
        options=_merged_options(options.plain(entry.options), recipe, folder, where, shared, forced),
        stages=own_stages(entry, folder, where),
    )


def own_stages(entry: schema.ModelEntry, folder: Path, where: Callable[..., str]) -> tuple[Stage, ...]:
    return chains.read_stages(entry.stages or (), folder, functools.partial(where, "stages"))


def test_alone(given: Options, where: str) -> Model:
    """What stands in for a model where there is only a test."""
    return Model(user_test.NAME, where, options=given)


def with_test(model: Model, command: Sequence[str], folder: Path, where: str) -> Model:
    redaction.redact_command(command)  # So that its secrets are masked in what it prints.
    given = model.options.get(registry.TEST.name, {})
    return replace(model, test=user_test.read_test(command, folder, given, where))


def stages_for(model: Model, listed: Sequence[Stage], where: str) -> tuple[Stage, ...]:
    """The listed stages or the default ones, and the test if there is one."""
    if registry.TEST in listed and not model.test:
        hint = "give it as the matrix's `test`, or after -- on the command line"
        raise InputError(f"{where}: the stage test has no command", hint)
    is_timed = registry.BENCHMARK in listed
    if is_timed and not model.test and "figure" in model.options.get(registry.BENCHMARK.name, {}):
        raise InputError(f"{where}: benchmark.figure picks a time from a test's output, and there is no test")
    if model.is_only_a_test:
        if set(listed) - {registry.TEST, *registry.chain([registry.BENCHMARK] * is_timed)}:
            raise InputError(f"{where}: without a model, test and benchmark are the only stages")
        return registry.TEST, *[registry.BENCHMARK] * is_timed
    chains.check_required(model.options, listed, where)
    return registry.chain([*(listed or registry.DEFAULT_STAGES), *[registry.TEST] * bool(model.test)])


def missing_model(
    entry: schema.ModelEntry, where: str, shared: Options, forced: Options, error: MissingFile
) -> Model:
    """Stands in for a model while one of its files is gone. Its cells keep their ids, and are N/A."""
    source = entry.path or entry.recipe or ""
    merged = options.merge(shared, options.plain(entry.options), forced)
    name = entry.name or Path(source).name.removesuffix(".py")
    return Model(name, where, source, options=merged, missing=f"{error}; {error.hint}")


def _recipe_source(name: str, recipe: Recipe | None, folder: Path) -> str:
    """A recipe beside the matrix is named by its path, so that a command finds it from another folder."""
    file = recipe.sources[0] if recipe else None
    return shown(file) if file and file.parent == folder.absolute() and file.stem == Path(name).stem else name


def _merged_options(
    own: Options,
    recipe: Recipe | None,
    folder: Path,
    where: Callable[..., str],
    shared: Options,
    forced: Options,
) -> Options:
    merged = options.merge(shared, own, forced)
    allowed = [*LIMITS, *(recipe.options if recipe else ())]
    for key in own.get("export", {}):
        if key not in allowed:
            raise InputError(
                f"{where('options', 'export', key)}: unknown option {key!r}", nearest(key, allowed)
            )
    export = {key: value for key, value in merged.get("export", {}).items() if key in allowed}
    for key in recipe.file_options if recipe else ():
        if text := export.get(key, recipe and recipe.options.get(key)):
            base = Path.cwd() if key in forced.get("export", {}) else folder
            export[key] = os.fspath(existing_file(str(text), base, where("options", "export", key)))
    if libraries := merged.get("load", {}).get("custom_ops"):
        base, place = Path.cwd() if "custom_ops" in forced.get("load", {}) else folder, where()
        merged["load"]["custom_ops"] = [
            x if x == EXTENSIONS else os.fspath(existing_file(x, base, place)) for x in libraries
        ]
    return merged | {"export": export}


def check_export_options(given: Options, models: Sequence[Model], where: Callable[[str], str]) -> None:
    """An option for all models must be one that some recipe has."""
    allowed = [*LIMITS, *(key for model in models if model.recipe for key in model.recipe.options)]
    for key in given.get("export", {}):
        if key not in allowed and not any(model.missing for model in models):
            raise InputError(
                f"{where(key)}: no recipe here has the option {key!r}", nearest(key, dict.fromkeys(allowed))
            )
