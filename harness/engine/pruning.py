"""Measure the cache, and remove old entries. Step records stay, so no result is lost."""

import contextlib
import os
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness import files
from harness.cache import Cache

PRUNABLE = ("artefacts", "environments", "bytecode", "wheels", "repositories", "logs")
KEPT = ("steps", "resolutions", "index")


@dataclass(frozen=True)
class CacheEntry:
    kind: str
    path: Path
    used: float
    size: int
    """What removing it frees."""
    linked: int
    """What it shares, by hard links, with uv's cache and other environments."""


def entries(cache: Cache, kinds: Iterable[str]) -> list[CacheEntry]:
    found = []
    for kind in kinds:
        for path in cache.folder(kind).glob("*"):
            with contextlib.suppress(FileNotFoundError):
                if path.is_dir() or kind in ("logs", *KEPT):
                    sizes = _noted_sizes(path) if kind == "environments" else _sizes(path)
                    found.append(CacheEntry(kind, path, path.stat().st_mtime, *sizes))
    return found


def _noted_sizes(path: Path) -> tuple[int, int]:
    """Walking an environment takes seconds and it hardly changes, so its sizes are kept for a day."""
    note = path.with_suffix(".json")
    record = files.read_record(note)
    if record and record["until"] > time.time():
        return record["size"], record["linked"]
    size, linked = _sizes(path)
    if (path / "ready.json").exists():
        files.write_record(note, {"size": size, "linked": linked, "until": time.time() + 86400})
    return size, linked


def _sizes(path: Path) -> tuple[int, int]:
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    stats = [os.lstat(inner) for inner in paths or [str(path)]]
    return sum(x.st_size for x in stats if x.st_nlink == 1), sum(x.st_size for x in stats if x.st_nlink > 1)


def prune(cache: Cache, older_than: float | None, max_size: int | None) -> list[CacheEntry]:
    """Remove what was last needed `older_than` seconds ago, then the oldest until `max_size` bytes are
    left.
    """
    candidates = sorted(entries(cache, PRUNABLE), key=lambda entry: entry.used)
    left = sum(entry.size for entry in candidates)
    removed = []
    for entry in candidates:
        too_old = older_than is not None and entry.used <= time.time() - older_than
        if (too_old or (max_size is not None and left > max_size)) and _remove(cache, entry.path):
            left -= entry.size
            removed.append(entry)
    return removed


def _remove(cache: Cache, path: Path) -> bool:
    doomed = path.with_name(f".{uuid.uuid4().hex}")
    with cache.locked():
        running_since = cache.oldest_job()
        try:
            if running_since is not None and path.stat().st_mtime >= running_since:
                return False
            path.rename(doomed)
        except FileNotFoundError:
            return False
        path.with_suffix(".json").unlink(missing_ok=True)
    if doomed.is_dir():
        files.remove_tree(doomed)
    else:
        doomed.unlink(missing_ok=True)
    return True
