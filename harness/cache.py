"""The cache's folders, and the leases that let it be pruned beside a running job."""

import contextlib
import os
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock
import platformdirs

from harness import files

_in_process = threading.Lock()
_claimed: dict["Cache", set[Path]] = {}
"""What this process has claimed under its present lease."""


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def at(cls, folder: str | None) -> "Cache":
        chosen = folder or os.environ.get("ONNX_MATRIX_CACHE") or platformdirs.user_cache_dir("onnx-matrix")
        return cls(Path(chosen).expanduser().resolve())

    def folder(self, kind: str) -> Path:
        """Everything lies under the format's version, so that a later format can stand beside it."""
        return self.root.joinpath("v1", kind)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with _in_process, filelock.FileLock(self.folder("lock")).acquire(poll_interval=0.005):
            yield

    def claim(self, path: Path) -> bool:
        """Whether `path` exists. If it does, no prune removes it until this job has ended."""
        exists = os.path.exists(path)
        if not exists or self.has_claimed(path):
            return exists
        with self.locked():
            try:
                os.utime(path)
            except FileNotFoundError:
                return False
        self.claim_new(path)
        return True

    def claim_new(self, path: Path) -> None:
        """What this job has just made needs no lock: its time already keeps a prune away."""
        _claimed.get(self, set()).add(path)

    def has_claimed(self, path: Path) -> bool:
        return path in _claimed.get(self, ())

    @contextlib.contextmanager
    def lease(self) -> Iterator[Path]:
        """Announce a job for as long as it runs, and give it a scratch folder."""
        scratch = self.folder("jobs") / uuid.uuid4().hex[:12]
        scratch.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(scratch.with_suffix(".lock"), thread_local=False)
        with self.locked():
            self.oldest_job()
            lock.acquire()
            scratch.mkdir(mode=0o700)  # It gets copies of files that others may not read.
            (scratch / "started").touch()
        try:
            _claimed[self] = set()
            yield scratch
        finally:
            _claimed.pop(self, None)
            files.remove_tree(scratch)
            lock.release()
            scratch.with_suffix(".lock").unlink(missing_ok=True)

    def oldest_job(self) -> float | None:
        """When the oldest running job began. Clears up after killed ones. Call it while `locked`."""
        starts = []
        for scratch in self.folder("jobs").glob("*"):
            if not scratch.is_dir():
                continue
            try:
                with filelock.FileLock(scratch.with_suffix(".lock"), timeout=0):
                    files.remove_tree(scratch)
                scratch.with_suffix(".lock").unlink(missing_ok=True)
            except filelock.Timeout:
                with contextlib.suppress(FileNotFoundError):
                    starts.append((scratch / "started").stat().st_mtime)
        return min(starts, default=None)
