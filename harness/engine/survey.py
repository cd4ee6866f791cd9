"""What is in the folder of the user's command when a job begins."""

import contextlib
import os
import stat
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from harness import files
from harness.worker.command.confinement import NOT_OUTPUT

MOST_FILES = 100_000

OwnFiles = Callable[[Path, Collection[str]], Collection[Path]]
"""Given a folder and the names in it, the files and folders of a report that we wrote there."""
FileStates = dict[str, tuple[int, ...]]


@dataclass
class Survey:
    """The folder's entries, by what becomes of each in a copy. It ends after `MOST_FILES`."""

    folder: Path
    shared: Collection[Path]
    cache: Path
    own_files: OwnFiles
    copied: dict[Path, os.stat_result] = field(default_factory=dict)
    linked: list[Path] = field(default_factory=list)
    ours: set[Path] = field(default_factory=set)

    def look(self) -> None:
        waiting = [self.folder]
        while waiting and len(self.copied) <= MOST_FILES:
            entries = list(os.scandir(parent := waiting.pop()))
            self.ours.update(self.own_files(parent, {entry.name for entry in entries}))
            for entry in entries:
                path = Path(entry.path)
                with contextlib.suppress(FileNotFoundError):
                    if path == self.cache:
                        self.ours.add(path)
                    elif path not in self.ours and self._stays_in_place(path, entry):
                        self.linked.append(path)
                    elif path not in self.ours:
                        self.copied[path] = entry.stat(follow_symlinks=False)
                        if entry.is_dir(follow_symlinks=False):
                            waiting.append(path)

    def _stays_in_place(self, path: Path, entry: "os.DirEntry[str]") -> bool:
        if entry.is_symlink():
            return False
        if path in self.shared or not os.access(path, os.R_OK):
            return True
        if entry.is_dir():
            is_environment = any(os.path.exists(path / x) for x in ("pyvenv.cfg", "conda-meta"))
            return is_environment or (entry.name == "objects" and ".git" in path.parts)
        return not entry.is_file()

    def state(self) -> str:
        """A hash of the files' names, sizes and times, or a new word where those are not known.

        Neither git's own files nor the file that our output goes to count as a change.
        """
        if len(self.copied) > MOST_FILES or any(map(self.folder.is_relative_to, self.shared)):
            return uuid.uuid4().hex
        streams = set()
        for number in (1, 2):
            with contextlib.suppress(OSError):
                streams.add(os.fstat(number)[1:3])
        found = [
            (str(path), info.st_size, info.st_mtime_ns)
            for path, info in self.copied.items()
            if not stat.S_ISDIR(info.st_mode)
            and info[1:3] not in streams
            and NOT_OUTPUT.isdisjoint(path.parts)
        ]
        shared = [listing(x) if x.is_dir() else x.stat().st_mtime_ns for x in self.shared if x.exists()]
        return files.digest([sorted(found), shared])


def identity(info: os.stat_result) -> tuple[int, ...]:
    """A program can set a file's time of modification back, but not its time of change."""
    if stat.S_ISDIR(info.st_mode):
        return (info.st_mode,)
    return info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino


def listing(folder: Path) -> FileStates:
    found: FileStates = {}
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        for entry in os.scandir(os.path.join(folder, prefix)):
            state = found[prefix + entry.name] = identity(entry.stat(follow_symlinks=False))
            if stat.S_ISDIR(state[0]):
                waiting.append(prefix + entry.name + os.sep)
    return found
