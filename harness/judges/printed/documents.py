"""What a command printed and wrote, and how the files that are not text are compared."""

import functools
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import files
from harness.checks.measured import CommandOutput
from harness.errors import InputError
from harness.judges.printed.lines import Text, Tolerance
from harness.redaction import redact

PRINTED = ""
"""Stands for standard output where a file's name would."""
_TEXT_LIMIT = 16 << 20


def names(output: CommandOutput) -> list[str]:
    paths = sorted(x for x in output.written.rglob("*") if x.is_file()) if output.written else []
    return [PRINTED, *(x.relative_to(output.written or "").as_posix() for x in paths)]


def path_of(output: CommandOutput, name: str) -> Path | None:
    return path if output.written and (path := output.written / name).is_file() else None


def text_of(output: CommandOutput, name: str) -> Text | None:
    """None for a file that is not there, or is not text."""
    if name == PRINTED:
        return _printed(output.printed or "")
    return _read(path) if (path := path_of(output, name)) else None


@functools.lru_cache(maxsize=64)
def _printed(text: str) -> Text:
    return Text(text.split("\n"))


@functools.lru_cache(maxsize=256)
def _read(path: Path) -> Text | None:
    """A path in the store always has the same content."""
    if path.suffix in _COMPARERS or path.stat().st_size > _TEXT_LIMIT:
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
def differences(reference: Path, path: Path, tolerance: Tolerance) -> dict[str, str]:
    """In words, how each part of a file differs from the reference's. The whole file is the part ""."""
    if files.file_digest(reference) == files.file_digest(path):
        return {}
    try:
        return _COMPARERS[path.suffix](reference, path, tolerance)
    except (KeyError, ValueError, OSError, EOFError, zipfile.BadZipFile, InputError):
        return {
            "": f"it has other bytes, {path.stat().st_size:,} of them against {reference.stat().st_size:,}"
        }


def _of_arrays(reference: Path, path: Path, tolerance: Tolerance) -> dict[str, str]:
    import numpy

    loaded = (numpy.load(x, allow_pickle=False) for x in (reference, path))
    theirs, ours = ({"": x} if isinstance(x, numpy.ndarray) else dict(x) for x in loaded)
    found = {x: f"the array {x} is {'gone' if x in theirs else 'new'}" for x in theirs.keys() ^ ours.keys()}
    for name in (x for x in theirs if x in ours):
        before, now, title = theirs[name], ours[name], name or "the array"
        if (before.dtype, before.shape) != (now.dtype, now.shape):
            found[name] = (
                f"{title} was {before.dtype} {list(before.shape)}, and is {now.dtype} {list(now.shape)}"
            )
            continue
        is_float = before.dtype.kind in "fc"
        alike = (
            numpy.isclose(now, before, tolerance.rtol, tolerance.atol, equal_nan=True)
            if is_float
            else now == before
        )
        if not alike.all():
            at = tuple(map(int, numpy.unravel_index(numpy.argmin(alike), before.shape)))
            count = f"{(~alike).sum():,} of {before.size:,} values of {title} differ"
            found[name] = f"{count}; the first, at {list(at)}, was {before[at]} and is {now[at]}"
    return found


def _of_models(reference: Path, path: Path, tolerance: Tolerance) -> dict[str, str]:
    from harness.graph import difference

    changes = difference.of_files(reference, path).changes
    return {"": " ".join(changes[:3])} if changes else {}


_COMPARERS = {".npy": _of_arrays, ".npz": _of_arrays, ".onnx": _of_models}
