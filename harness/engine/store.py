"""Artefacts by the hash of their content, and one record and one log a step."""

import contextlib
import os
import stat
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness import files
from harness.cache import Cache
from harness.results.format import Status

MODEL = "model.onnx"
TENSORS = "tensors.zip"
ORT_MODEL = "model.ort"
WRITTEN = "written"
"""The name of the artefact with the files that the user's command wrote."""


@dataclass(frozen=True)
class Artefact:
    """A folder of files that is known by its hash, and may or may not be on disk."""

    digest: str
    entry: str
    """The file that a step is given."""
    size: int
    remake: Callable[[], None] = field(default=lambda: None, compare=False, repr=False)

    @property
    def is_small_onnx(self) -> bool:
        """Whether it is an .onnx model that protobuf can hold in one piece."""
        return self.entry == MODEL and self.size < 2**31 - 2**24

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's machine only reads it, and gets no way to make it again."""
        return Artefact, (self.digest, self.entry, self.size)


@dataclass(frozen=True)
class Outcome:
    status: Status
    message: str = ""
    kind: str = ""
    operator: str | None = None
    node: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    modules: dict[str, dict[str, str]] = field(default_factory=dict)
    seconds: float = 0
    loaded: float | None = None
    """For a run that got as far as having its model loaded, the seconds that this took."""
    log: str = ""
    outputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each artefact's digest and size."""
    starved: bool = False
    """The step ran out of time or memory, or was killed, which the steps beside it may have caused."""
    lasting: bool = True
    """False if the machine may have caused the outcome, which must then not be stored."""
    system: str = ""
    asked: list[str] = field(default_factory=list)
    """The names of the environment variables that the step's Python asked for."""
    read: str = ""
    """A hash of the variables that the step is known to depend on."""
    variables: str = ""
    """A hash of all the variables that the step ran under."""
    tests: dict[str, Any] = field(default_factory=dict)
    """From pytest: the ids `passed`, and by id what `failed`, what was `left_out`, and the `durations`."""


@dataclass(frozen=True)
class Store:
    cache: Cache

    def outcome(self, key: str) -> Outcome | None:
        record = files.read_record(self._record(key))
        return Outcome(**record) if record else None

    def remember(self, key: str, outcome: Outcome) -> None:
        files.write_record(self._record(key), asdict(outcome))

    def forget(self, key: str) -> None:
        self._record(key).unlink(missing_ok=True)

    def _record(self, key: str) -> Path:
        return self.cache.folder("steps") / key[:2] / f"{key}.json"

    def log(self, key: str) -> Path:
        return self.cache.folder("logs") / f"{key}.log"

    def folder(self, digest: str) -> Path:
        return self.cache.folder("artefacts") / digest

    def put(self, folder: Path) -> dict[str, Any]:
        """Move a folder, which lies in the cache, into the store. Gives its digest and size."""
        listing = _listing(folder)
        digest = _tree_digest(folder)
        if not self.has(digest):
            for name, _, _ in listing:
                os.chmod(os.path.join(folder, name), stat.S_IRUSR | stat.S_IRGRP | stat.S_IROTH)
            folder.chmod(0o700)  # The files may come from a folder that others may not read.
            place = self.folder(digest)
            files.write_record(place.with_suffix(".json"), {"files": listing})
            try:
                os.utime(folder)
                folder.rename(place)
                self.cache.claim_new(place)
            except OSError:
                if not self.has(digest):  # Otherwise another step or another job was quicker.
                    raise
        return {"digest": digest, "size": sum(size for _, size, _ in listing)}

    def has(self, digest: str) -> bool:
        """Whether the artefact is there and whole. It is then safe from pruning; a damaged one is removed."""
        folder = self.folder(digest)
        if not self.cache.claim(folder):
            return False
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            listing = _listing(folder)
            if files.read_record(folder.with_suffix(".json")) == {"files": listing}:
                return True
            if _tree_digest(folder) == digest:  # Only the times changed, as when a cache is restored.
                files.write_record(folder.with_suffix(".json"), {"files": listing})
                return True
            files.remove_tree(folder.rename(folder.with_name(f".{uuid.uuid4().hex}")))
        return False


def _listing(folder: Path | str, prefix: str = "") -> list[list[Any]]:
    """Each file's name, size and time. Every step lists its inputs, and `Path.rglob` takes much longer."""
    found: list[list[Any]] = []
    for entry in sorted(os.scandir(folder), key=lambda entry: os.path.normcase(entry.name)):
        if entry.is_dir(follow_symlinks=False):
            found += _listing(entry.path, f"{prefix}{entry.name}/")
        elif entry.is_file():
            found.append([prefix + entry.name, entry.stat().st_size, entry.stat().st_mtime_ns])
    return found


def _tree_digest(folder: Path) -> str:
    """The hash of a folder. For a model of one file it is the hash that `sha256sum` prints."""
    hashes = {name: files.file_digest(folder / name) for name, _, _ in _listing(folder)}
    return hashes[MODEL] if list(hashes) == [MODEL] else files.digest(hashes)
