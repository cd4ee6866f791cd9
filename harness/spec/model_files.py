"""Turn the entries under `models` into one entry for each model, with a name of its own."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.errors import InputError
from harness.spec import samples
from harness.spec.recipes import find_recipe
from harness.spec.schema import MODEL_SUFFIXES, ModelEntry
from harness.spec.text import MissingFile, locate

# Installed packages carry models of their own, and onnx over a thousand.
_NOT_SEARCHED = ("site-packages", "node_modules", "__MACOSX", "bug-report", "bug-report-private")


def expand(
    entries: Sequence[ModelEntry], folder: Path, where: Callable[[int], str], keep_missing: bool = False
) -> list[tuple[int, ModelEntry]]:
    """Each entry with the number of the one that it came from. A file's own entry wins over a pattern."""
    own = {locate(entry.path, folder) for entry in entries if entry.path and not entry.name}
    found: list[tuple[int, ModelEntry]] = []
    for number, entry in enumerate(entries):
        try:
            paths = _files(entry, folder, where(number))
        except MissingFile:
            if not keep_missing:
                raise
            text = entry.path or entry.recipe
            paths, entry = (
                None,
                entry.model_copy(update={"path": text, "recipe": None, "name": entry.name or text}),
            )
        if paths is None:
            found.append((number, entry))
            continue
        if entry.name and len(paths) > 1:
            raise InputError(
                f"{where(number)}: one `name` cannot stand for {len(paths)} models", "leave it out"
            )
        for path in paths if entry.name else (path for path in paths if path not in own):
            found.append((number, entry.model_copy(update={"path": str(path), "recipe": None})))
        own.update(() if entry.name else paths)
    return _named(found, folder)


def _named(entries: list[tuple[int, ModelEntry]], folder: Path) -> list[tuple[int, ModelEntry]]:
    paths = {at: locate(x.path, folder) for at, (_, x) in enumerate(entries) if x.path and not x.name}
    names = dict(zip(paths, samples.distinct_names(list(paths.values()), with_suffix=False), strict=True))
    return [
        (number, entry.model_copy(update={"name": names[at]}) if at in names else entry)
        for at, (number, entry) in enumerate(entries)
    ]


def _files(entry: ModelEntry, folder: Path, where: str) -> list[Path] | None:
    """The models in the folder or the pattern that the entry names; None if it names one model."""
    text = entry.path or entry.recipe
    if not text or (entry.path and entry.recipe) or os.path.isfile(path := locate(text, folder)):
        return None
    if not (os.path.isdir(path) or samples.is_pattern(text)) or (entry.recipe and is_recipe(text, folder)):
        return None
    places = [path] if os.path.isdir(path) else samples.matches(text, folder, where)
    found = [x for place in places for x in (_under(place) if place.is_dir() else [place]) if is_model(x)]
    if not found:
        raise MissingFile(f"{where}: {text} holds no .onnx or .ort file", f"looked in {path}")
    return samples.in_natural_order(set(found))


def is_model(path: Path) -> bool:
    return path.suffix.lower() in MODEL_SUFFIXES and not path.name.startswith("._")


def is_recipe(name: str, folder: Path) -> bool:
    try:
        return bool(find_recipe(name, folder, ""))
    except InputError as error:
        return "unknown model" not in str(error) and not isinstance(error, MissingFile)


def _under(folder: Path) -> list[Path]:
    found = []
    for place, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if not name.startswith(".") and name not in _NOT_SEARCHED]
        found += [Path(place, name) for name in names]
    return found
