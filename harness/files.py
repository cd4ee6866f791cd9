"""Hashing, and writes that a kill cannot leave half done."""

import contextlib
import hashlib
import json
import os
import shutil
import stat
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any


def digest(value: object) -> str:
    """The hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def file_digest(path: Path) -> str:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            hashed.update(chunk)
    return hashed.hexdigest()


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(text.encode(errors="replace"))
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def write_record(path: Path, data: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"format": 1, "sum": digest(data)[:16], "data": data}))


def read_record(path: Path) -> dict[str, Any] | None:
    """A record's data. One that is missing or damaged is None, and so is made again."""
    try:
        record = json.loads(path.read_bytes())
        data: dict[str, Any] = record["data"]
        return data if record["format"] == 1 and record["sum"] == digest(data)[:16] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def remembered(path: Path, compute: Callable[[], dict[str, Any] | None]) -> dict[str, Any] | None:
    """The record's data, or else what `compute` gives, which is then stored unless it is None."""
    if (data := read_record(path)) is None and (data := compute()) is not None:
        write_record(path, data)
    return data


def remove_tree(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    if path.is_dir():  # A folder may be locked, and Windows does not delete read-only files.
        for parent, folders, names in os.walk(path):
            for inner in (Path(parent, name) for name in (*folders, *(names if os.name == "nt" else ()))):
                if not inner.is_symlink():
                    with contextlib.suppress(OSError):
                        inner.chmod(stat.S_IRWXU)
        shutil.rmtree(path, ignore_errors=True)
