"""For `report`: copy the files that results point to, from beside each results file into `--out`."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.diagnosis import bug_folder
from harness.report import beside, owned
from harness.results.format import Results


def gather(results: Results, parts: Mapping[str, Results], out: Path) -> None:
    """`results` are made of `parts`, which are by their paths. It makes them point into `out`."""
    sources = [(_folder_of(Path(name)), part) for name, part in parts.items()]
    folders, out = [folder for folder, _ in sources], out.resolve()

    def log_of(key: str) -> Path:
        name = Path(beside.LOGS, f"{key}.log")
        return next((x / name for x in folders if _is_own_file(x / name, x)), out / name)

    beside.copy_logs(results, out, log_of)
    for model in {Path(x) for cell in results.cells for x in (cell.model_file, cell.written) if x}:
        if len(model.parts) > 1 and model.parts[0] == beside.MODELS and beside.is_plain(model.parts[1]):
            for folder in (x for x in folders if x != out):
                entry = Path(*model.parts[:2])  # A model with external data has a folder.
                _copy(folder / entry, out, entry.as_posix(), folder)
    for patch in {x.source.patch for x in results.findings if x.source and x.source.patch}:
        if beside.is_plain(patch.removeprefix(f"{beside.PATCHES}/")):
            for folder in (x for x in folders if x != out and (x / patch).is_file()):
                _copy(folder / patch, out, patch, folder)
    _point_to(results, _copy_bug_folders(results, _bug_folders(sources), out))


def _folder_of(path: Path) -> Path:
    return (path if path.is_dir() else path.parent).resolve()


def _is_own_file(path: Path, folder: Path) -> bool:
    """A link to a file elsewhere is not followed, since a report is there to be passed on."""
    return path.is_file() and path.resolve().is_relative_to(folder)


def _copy(source: Path, out: Path, name: str, folder: Path) -> None:
    if source.resolve().is_relative_to(folder):
        owned.copy(source, out, name)


def _bug_folders(sources: Sequence[tuple[Path, Results]]) -> dict[str, Path]:
    """By the explained cell, the folders that are there."""
    return {
        x.cell: folder / x.bug_folder
        for folder, part in sources
        for x in part.explanations
        if x.bug_folder and beside.is_plain(x.bug_folder) and any((folder / x.bug_folder).glob("*"))
    }


def _copy_bug_folders(results: Results, found: Mapping[str, Path], out: Path) -> dict[str, str]:
    """Gives their names in `out`. Every job calls its folder `bug-report`, so later ones get a number."""
    names = {cell: path.name for cell, path in found.items() if path.parent == out}
    for cell in (x.cell for x in results.explanations if x.cell in found and x.cell not in names):
        stem = bug_folder.PRIVATE if found[cell].name.startswith(bug_folder.PRIVATE) else bug_folder.NAME
        candidates = (f"{stem}-{n}" if n > 1 else stem for n in itertools.count(1))
        names[cell] = next(name for name in candidates if name not in names.values())
        owned.clear(out, names[cell])
        _copy(found[cell], out, names[cell], found[cell].parent)
    return names


def _point_to(results: Results, names: Mapping[str, str]) -> None:
    for explanation in results.explanations:
        if explanation.bug_folder and explanation.cell not in names:
            results.notes.append(f"the bug report of {explanation.model} was not found beside its results")
        explanation.bug_folder = names.get(explanation.cell)
    first = next((x.bug_folder for x in results.explanations if x.bug_folder), None)
    results.reduced = f"{first}/{Path(results.reduced).name}" if first and results.reduced else None
