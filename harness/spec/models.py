"""A model entry, from a matrix file or the command line, checked against the disk."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.errors import InputError, nearest
from harness.spec import options, schema
from harness.spec.matrix import Model
from harness.spec.options import Options
from harness.spec.recipes import find_recipe
from harness.spec.text import existing_file, shown


def build_model(
    entry: schema.ModelEntry, folder: Path, where: Callable[..., str], shared: Options, forced: Options
) -> Model:
    """`shared` are the matrix's options and `forced` the command line's; `where` places a key."""
    if bool(entry.path) == bool(entry.recipe):
        raise InputError(f"{where()}: a model needs either `path` or `recipe`")
    if entry.expected and not entry.inputs:
        raise InputError(f"{where('expected')}: `expected` needs the `inputs` that it belongs to")
    path, inputs, expected = (
        existing_file(text, folder, where(key)) if text else None
        for key, text in (("path", entry.path), ("inputs", entry.inputs), ("expected", entry.expected))
    )
    recipe = find_recipe(entry.recipe, folder, where("recipe")) if entry.recipe else None
    own = options.plain(entry.options)
    merged = options.merge(shared, own, forced)
    allowed = [*options.LIMITS, *(recipe.options if recipe else ())]
    for key in own.get("export", {}):
        if key not in allowed:
            raise InputError(
                f"{where('options', 'export', key)}: unknown option {key!r}", nearest(key, allowed)
            )
    export = {key: value for key, value in merged.get("export", {}).items() if key in allowed}
    merged["export"] = export
    for key in recipe.file_options if recipe else ():
        if text := export.get(key, recipe and recipe.options.get(key)):
            base = Path.cwd() if key in forced.get("export", {}) else folder
            export[key] = os.fspath(existing_file(str(text), base, where("options", "export", key)))

    source = entry.recipe or ""
    if recipe and (
        recipe.sources[0].parent == folder.absolute() and recipe.sources[0].stem == Path(source).stem
    ):
        source = shown(recipe.sources[0])
    return Model(
        name=entry.name or (path.stem if path else Path(source).name.removesuffix(".py")),
        where=where(),
        source=shown(path) if path else source,
        path=path,
        recipe=recipe,
        inputs=inputs,
        expected=expected,
        shapes=tuple(entry.shapes),
        between=(tuple(entry.between.inputs), tuple(entry.between.outputs)) if entry.between else None,
        options=merged,
    )


def check_export_options(given: Options, models: Sequence[Model], where: Callable[[str], str]) -> None:
    """An option for all models must be one that some recipe has."""
    allowed = [*options.LIMITS, *(key for model in models if model.recipe for key in model.recipe.options)]
    for key in given.get("export", {}):
        if key not in allowed:
            raise InputError(
                f"{where(key)}: no recipe here has the option {key!r}", nearest(key, dict.fromkeys(allowed))
            )
