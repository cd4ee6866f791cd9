"""What a command printed and wrote, and how the files that are not text are compared."""

import contextlib
import functools
import json
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import files
from harness.checks.measured import CommandOutput
from harness.errors import InputError
from harness.judges.printed.lines import Text, Tolerance
from harness.redaction import redact

PRINTED, LOGGED, PROGRAMS = "", "/logged", "/programs"
"""They stand for standard output, standard error and the programs that failed, where a file's name would."""
_TITLES = {PRINTED: "the output", LOGGED: "standard error", PROGRAMS: "a program"}
_ARRAYS = ".npy", ".npz"
_TEXT_LIMIT = 16 << 20
_TEXTS = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".log")


@dataclass(frozen=True)
class Difference:
    words: str
    before: float | None = None
    now: float | None = None
    """For a number that is a result, its two values. For an array, 0 and its largest difference."""


def title(name: str) -> str:
    return _TITLES.get(name, name)


def files_in(output: CommandOutput) -> list[str]:
    paths = sorted(x for x in output.written.rglob("*") if x.is_file()) if output.written else []
    names = (path.relative_to(output.written or "").as_posix() for path in paths)
    return [name for name in names if name not in output.of_test_runner]


def is_too_long(path: Path) -> bool:
    return path.suffix in _TEXTS and path.stat().st_size > _TEXT_LIMIT


def path_of(output: CommandOutput, name: str) -> Path | None:
    is_own = output.written and name not in output.of_test_runner
    return path if is_own and (path := Path(output.written or "", name)).is_file() else None


def text_of(output: CommandOutput, name: str) -> Text | None:
    """None for a file that is not there, or is not text."""
    if name in (PRINTED, LOGGED):
        return _printed(output.logged if name == LOGGED else output.printed or "")
    return _read(path) if (path := path_of(output, name)) else None


@functools.lru_cache(maxsize=64)
def _printed(text: str) -> Text:
    return Text(text.split("\n"))


@functools.lru_cache(maxsize=256)
def _read(path: Path) -> Text | None:
    """A path in the store always has the same content."""
    if path.suffix in (*_ARRAYS, ".onnx") or path.stat().st_size > _TEXT_LIMIT:
        return None
    try:
        text = redact(path.read_bytes().decode())
        return Text(_flattened(json.loads(text), "") if path.suffix == ".json" else text.split("\n"))
    except (UnicodeDecodeError, RecursionError):
        return None
    except json.JSONDecodeError:
        return Text(text.split("\n"))


def _flattened(value: Any, place: str) -> Iterator[str]:
    """A line for each value, so that neither the layout nor the order of keys counts."""
    if isinstance(value, dict) and value:
        yield from (x for key in sorted(value) for x in _flattened(value[key], f"{place}.{key}"))
    elif isinstance(value, list) and any(isinstance(x, dict | list) for x in value):
        yield from (x for item in value for x in _flattened(item, f"{place}[]"))
    else:
        yield f"{place.lstrip('.')}: {json.dumps(value)}"


@functools.lru_cache(maxsize=1024)
def of_arrays(reference: Path, path: Path, tolerance: Tolerance) -> dict[str, Difference] | None:
    """By name, how the arrays of a file differ from the reference's. None if it is no file of arrays."""
    try:
        theirs, ours = _arrays(reference), _arrays(path)
    except (KeyError, ValueError, OSError, EOFError, zipfile.BadZipFile):
        return None
    gone_or_new = theirs.keys() ^ ours.keys()
    found = {
        x: Difference(f"the array {x} is {'gone' if x in theirs else 'new'}") for x in sorted(gone_or_new)
    }
    changed = ((x, _of_array(x or "the array", theirs[x], ours[x], tolerance)) for x in theirs if x in ours)
    return found | {name: difference for name, difference in changed if difference}


def _arrays(path: Path) -> Mapping[str, Any]:
    import numpy

    from harness.worker import tensors

    if path.name == tensors.FILENAME:
        values = tensors.flattened(tensors.load(str(path)))
        return {
            x: numpy.frombuffer(y.data, "u1") if isinstance(y, tensors.Packed) else y
            for x, y in values.items()
        }
    if path.suffix not in _ARRAYS:
        raise ValueError(path)
    loaded = numpy.load(path, allow_pickle=False)
    return {"": loaded} if isinstance(loaded, numpy.ndarray) else dict(loaded)


def _of_array(name: str, before: Any, now: Any, tolerance: Tolerance) -> Difference | None:
    import numpy

    is_text = before.dtype.kind in "US" and before.dtype.kind == now.dtype.kind
    if (before.dtype != now.dtype and not is_text) or before.shape != now.shape:
        return Difference(
            f"{name} was {before.dtype} {list(before.shape)}, and is {now.dtype} {list(now.shape)}"
        )
    is_float = before.dtype.kind in "fc"
    alike = (
        numpy.isclose(now, before, tolerance.rtol, tolerance.atol, equal_nan=True)
        if is_float
        else now == before
    )
    if alike.all():
        return None
    at = tuple(map(int, numpy.unravel_index(numpy.argmin(alike), before.shape)))
    count = f"{(~alike).sum():,} of {before.size:,} values of {name} differ"
    words = f"{count}; the first, at {list(at)}, was {before[at]} and is {now[at]}"
    return Difference(words, 0, float(abs(now - before)[~alike].max())) if is_float else Difference(words)


@functools.lru_cache(maxsize=1024)
def of_whole_file(reference: Path, path: Path) -> str:
    """In words, how a model's graph or any other file's bytes differ. Empty if they do not."""
    if files.file_digest(reference) == files.file_digest(path):
        return ""
    if path.suffix == ".onnx":
        from harness.graph import difference

        with contextlib.suppress(InputError):
            return " ".join(difference.of_files(reference, path).changes[:3])
    return "its content is another"
