"""Give each execution of the user's command the folder as it was when the job began.

The job keeps one copy untouched. A command runs in a second one, in which only what it changed is put back.
That copy lies under a mirror of the folders above it, whose other entries are links, so `../data` is found.
"""

import contextlib
import os
import shutil
import stat
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness import files
from harness.errors import InputError

MOST_FILES, MOST_BYTES = 100_000, 5 * 10**9
_NOT_OUTPUT = {"__pycache__", ".pytest_cache", ".git", ".ipynb_checkpoints"}

OwnFiles = Callable[[Path, Collection[str]], Collection[Path]]
"""Given a folder and the names in it, the files and folders of a report that we wrote there."""
FileStates = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    copy: Path | None
    """None if the whole folder is used in place."""
    linked: tuple[Path, ...]
    """What is used in place and was not written by us."""
    state: str
    """A hash of the files' names, sizes and times."""


@dataclass
class _Survey:
    """What is in the user's folder, and what becomes of each entry."""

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
                        waiting += [path] * entry.is_dir(follow_symlinks=False)

    def _stays_in_place(self, path: Path, entry: "os.DirEntry[str]") -> bool:
        if entry.is_symlink():
            return False
        if path in self.shared or not os.access(path, os.R_OK):
            return True
        if entry.is_dir():
            is_environment = any(os.path.exists(path / x) for x in ("pyvenv.cfg", "conda-meta"))
            return is_environment or (entry.name == "objects" and ".git" in path.parts)
        return not entry.is_file()

    def refuse_if_too_large(self) -> None:
        sizes = {x: info.st_size for x, info in self.copied.items() if stat.S_ISREG(info.st_mode)}
        is_many = len(self.copied) > MOST_FILES
        if not is_many and sum(sizes.values()) <= MOST_BYTES:
            return
        parts: Counter[str] = Counter()
        for path in self.copied:
            parts[path.relative_to(self.folder).parts[0]] += 1 if is_many else sizes.get(path, 0)
        largest = parts.most_common(3)
        amounts = (f"{x} ({n:,} files or more)" if is_many else f"{x} ({n / 1e9:.1f} GB)" for x, n in largest)
        limit = f"{MOST_FILES:,} files" if is_many else f"{MOST_BYTES / 1e9:g} GB"
        raise InputError(
            f"{self.folder}: the command runs in a copy of this folder, and it has more than {limit}. "
            f"The largest parts are {', '.join(amounts)}",
            f"list what the command only reads, as in --option test.share={largest[0][0]}",
        )

    def state(self) -> str:
        """Neither git's own files nor the file that our output goes to count as a change."""
        streams = set()
        for number in (1, 2):
            with contextlib.suppress(OSError):
                streams.add(os.fstat(number)[1:3])
        found = [
            (str(path), info.st_size, info.st_mtime_ns)
            for path, info in self.copied.items()
            if not stat.S_ISDIR(info.st_mode)
            and info[1:3] not in streams
            and _NOT_OUTPUT.isdisjoint(path.parts)
        ]
        shared = [_listing(x) if x.is_dir() else x.stat().st_mtime_ns for x in self.shared if x.exists()]
        return files.digest([sorted(found), shared])


def take_snapshot(
    folder: Path, shared: Collection[Path], scratch: Path, cache: Path, own_files: OwnFiles
) -> Snapshot:
    if any(folder.is_relative_to(x) for x in shared):
        return Snapshot(folder, None, (), uuid.uuid4().hex)
    survey, copy = _Survey(folder, shared, cache, own_files), scratch / f"folder{uuid.uuid4().hex[:8]}"
    survey.look()
    survey.refuse_if_too_large()
    copy.mkdir()
    for path, info in survey.copied.items():
        with contextlib.suppress(FileNotFoundError):
            _copy_entry(path, copy / path.relative_to(folder), info.st_mode)
    # The cache holds the copies, so a link to it would lead pytest in circles, and through the whole disk.
    for path in (*survey.linked, *survey.ours - {cache}):
        target = copy / path.relative_to(folder)
        if path.name == "objects" and (path.parent / "HEAD").exists():  # New objects then stay in the copy.
            files.write_atomically(target / "info" / "alternates", f"{path}\n")
        elif target.parent.is_dir() and not target.parent.is_symlink() and not os.path.lexists(target):
            target.symlink_to(path)
    for path in (x for x, info in survey.copied.items() if stat.S_ISLNK(info.st_mode)):
        _keep_inside(copy / path.relative_to(folder), path, folder)
    return Snapshot(folder, copy, tuple(survey.linked), survey.state())


def _copy_entry(source: Path, target: Path, mode: int) -> None:
    if stat.S_ISDIR(mode):
        target.mkdir()
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def _keep_inside(link: Path, original: Path, folder: Path) -> None:
    """A link into the user's folder must lead into the copy, or a write would go through."""
    leads_to = Path(os.path.realpath(original))
    if link.is_symlink() and leads_to.is_relative_to(real := folder.resolve()):
        link.unlink()
        link.symlink_to(os.path.relpath(folder / leads_to.relative_to(real), original.parent))


class Workplace:
    """A copy in which one command at a time runs."""

    def __init__(self, snapshot: Snapshot) -> None:
        assert snapshot.copy is not None
        self._snapshot = snapshot.copy
        self.mirror = snapshot.copy.with_name(f"copy{uuid.uuid4().hex[:8]}")
        self.folder = self._mirrored(snapshot.folder)
        shutil.copytree(snapshot.copy, self.folder, symlinks=True)
        for parent in snapshot.folder.parents:
            with contextlib.suppress(OSError):
                for path in (x for x in parent.iterdir() if not snapshot.folder.is_relative_to(x)):
                    self._mirrored(path).symlink_to(path)
        self._listing = _listing(self.folder)

    def _mirrored(self, path: Path) -> Path:
        return self.mirror / path.relative_to(path.anchor)

    def put_back(self, written: Path | None = None) -> None:
        """Undo what a command did. The files that it wrote are moved to `written`."""
        now = _listing(self.folder)
        for name in sorted((x for x in now if now[x] != self._listing.get(x)), reverse=True):
            path, mode = self.folder / name, now[name][0]
            if stat.S_ISDIR(mode):
                if not stat.S_ISDIR(self._listing.get(name, (0,))[0]):
                    path.rmdir()
            elif written and stat.S_ISREG(mode) and _NOT_OUTPUT.isdisjoint(Path(name).parts):
                (written / name).parent.mkdir(parents=True, exist_ok=True)
                (shutil.move if path.stat().st_nlink == 1 else shutil.copyfile)(path, written / name)
                path.unlink(missing_ok=True)
            else:
                path.unlink()
        for name in sorted(x for x in self._listing if now.get(x) != self._listing[x]):
            path, mode = self.folder / name, self._listing[name][0]
            if os.path.lexists(path):  # A folder that only has other permissions.
                path.chmod(stat.S_IMODE(mode))
            else:
                _copy_entry(self._snapshot / name, path, mode)
            self._listing[name] = _identity(path.lstat())


def _identity(info: os.stat_result) -> tuple[int, ...]:
    """A program can set a file's time of modification back, but not its time of change."""
    if stat.S_ISDIR(info.st_mode):
        return (info.st_mode,)
    return info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino


def _listing(folder: Path) -> FileStates:
    found: FileStates = {}
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        for entry in os.scandir(os.path.join(folder, prefix)):
            identity = found[prefix + entry.name] = _identity(entry.stat(follow_symlinks=False))
            if stat.S_ISDIR(identity[0]):
                waiting.append(prefix + entry.name + os.sep)
    return found


_lock = threading.Lock()
_idle: dict[Path, list[Workplace]] = {}
"""By snapshot, this process's copies that no command is running in."""


@contextlib.contextmanager
def lent(snapshot: Snapshot, written: Path) -> Iterator[Path]:
    """Gives the folder to run in. Afterwards `written` has the files that the command wrote."""
    if not snapshot.copy:
        yield snapshot.folder
        return
    with _lock:
        for ended in [x for x in _idle if not x.exists()]:
            del _idle[ended]
        idle = _idle.setdefault(snapshot.copy, [])
        found = idle.pop() if idle else None
    workplace = found or Workplace(snapshot)
    yield workplace.folder
    try:
        workplace.put_back(written)
    except (PermissionError, FileNotFoundError):  # The command has locked or removed a part of it.
        files.remove_tree(workplace.mirror)
    else:
        idle.append(workplace)
