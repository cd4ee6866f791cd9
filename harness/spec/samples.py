"""Find the files that `inputs` and `expected` name."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from harness.errors import InputError
from harness.spec.text import MissingFile, existing_file, locate

_TENSOR_FILES = (".pb", ".npy")
_SAMPLE_FILES = (".npz", ".json")


def find_samples(texts: Sequence[str], folder: Path, where: Callable[[int], str]) -> tuple[Path, ...]:
    """Each is a file, or a folder with one file for each tensor. `where` gives the place of a list's item."""
    found: list[Path] = []
    for number, text in enumerate(texts):
        if os.path.isdir(path := locate(text, folder)):
            found += _in_folder(path, f"{where(number)}: {text}")
        elif is_pattern(text) and not os.path.exists(path):
            for match in matches(text, folder, where(number)):
                found += _in_folder(match, f"{where(number)}: {match}") if match.is_dir() else [match]
        else:
            found.append(existing_file(text, folder, where(number)))
    return tuple(found)


def files_of(sample: Path) -> list[Path]:
    if not sample.is_dir():
        return [sample]
    return sorted(path for path in _visible(sample) if path.suffix.lower() in _TENSOR_FILES)


def is_pattern(text: str) -> bool:
    return bool(re.search(r"[*?[]", text))


def matches(pattern: str, folder: Path, where: str) -> list[Path]:
    expanded = os.path.expanduser(pattern).replace("\\", "/")
    found = glob.glob(expanded, root_dir=folder, recursive=True)
    if not found:
        raise MissingFile(f"{where}: no file matches {pattern}", f"looked in {folder}")
    return in_natural_order(Path(os.path.abspath(folder / name)) for name in found)


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """test_data_set_2 comes before test_data_set_10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda x: x[0].zfill(20), path.as_posix()))


def distinct_names(paths: Sequence[Path], with_suffix: bool) -> list[str]:
    """For each path, its last part, with as many of its folders as tell it from the others."""

    def parts(path: Path) -> tuple[str, ...]:
        twin = any(x != path and x.with_suffix("") == path.with_suffix("") for x in by_stem[path.stem])
        return (*path.parts[:-1], path.name if with_suffix or twin else path.stem)

    by_stem: dict[str, list[Path]] = {}
    for path in paths:
        by_stem.setdefault(path.stem, []).append(path)
    names: dict[Path, str] = {}
    for group in by_stem.values():
        split = {path: parts(path) for path in group}
        depths = range(1, max(map(len, split.values())) + 1)
        depth = next((n for n in depths if len({x[-n:] for x in split.values()}) == len(split)), depths[-1])
        names |= {path: "/".join(found[-depth:]) for path, found in split.items()}
    return [names[path] for path in paths]


def _visible(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not path.name.startswith(".")]


def _in_folder(folder: Path, place: str) -> list[Path]:
    try:
        inside = in_natural_order(_visible(folder))
    except OSError as error:
        raise InputError(f"{place}: cannot be read: {error.strerror}") from None
    sets = [path for path in inside if path.is_dir() and path.name.startswith("test_data_set")]
    found = sets or ([folder] if files_of(folder) else [x for x in inside if x.suffix in _SAMPLE_FILES])
    if not found:
        hint = "it needs test_data_set_N folders, or .pb, .npy, .npz or .json files"
        raise InputError(f"{place} is a folder without tensors", hint)
    return found
