"""Where overlays cannot be had, each execution of the user's command gets a copy of its folder.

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
from collections.abc import Iterator
from pathlib import Path

from harness import files
from harness.engine.survey import MOST_FILES, Survey, identity, listing
from harness.errors import InputError
from harness.worker.command.confinement import NOT_OUTPUT

MOST_BYTES = 5 * 10**9


def untouched_copy(survey: Survey, scratch: Path) -> Path:
    _refuse_if_too_large(survey)
    folder, copy = survey.folder, scratch / f"folder{uuid.uuid4().hex[:8]}"
    copy.mkdir()
    for path, info in survey.copied.items():
        with contextlib.suppress(FileNotFoundError):
            _copy_entry(path, copy / path.relative_to(folder), info.st_mode)
    # The cache holds the copies, so a link to it would lead pytest in circles, and through the whole disk.
    for path in (*survey.linked, *survey.ours - {survey.cache}):
        target = copy / path.relative_to(folder)
        if path.name == "objects" and (path.parent / "HEAD").exists():  # New objects then stay in the copy.
            files.write_atomically(target / "info" / "alternates", f"{path}\n")
        elif target.parent.is_dir() and not target.parent.is_symlink() and not os.path.lexists(target):
            target.symlink_to(path)
    for path in (x for x, info in survey.copied.items() if stat.S_ISLNK(info.st_mode)):
        _keep_inside(copy / path.relative_to(folder), path, folder)
    return copy


def _refuse_if_too_large(survey: Survey) -> None:
    sizes = {x: info.st_size for x, info in survey.copied.items() if stat.S_ISREG(info.st_mode)}
    is_many = len(survey.copied) > MOST_FILES
    if not is_many and sum(sizes.values()) <= MOST_BYTES:
        return
    parts: Counter[str] = Counter()
    for path in survey.copied:
        parts[path.relative_to(survey.folder).parts[0]] += 1 if is_many else sizes.get(path, 0)
    largest = parts.most_common(3)
    amounts = (f"{x} ({n:,} files or more)" if is_many else f"{x} ({n / 1e9:.1f} GB)" for x, n in largest)
    limit = f"{MOST_FILES:,} files" if is_many else f"{MOST_BYTES / 1e9:g} GB"
    raise InputError(
        f"{survey.folder}: the command runs in a copy of this folder, and it has more than {limit}. "
        f"The largest parts are {', '.join(amounts)}",
        f"list what the command only reads, or may change for real, as in --option "
        f"test.share={largest[0][0]}",
    )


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


class WorkingCopy:
    """A copy in which one command at a time runs."""

    def __init__(self, folder: Path, untouched: Path) -> None:
        self._untouched = untouched
        self.mirror = untouched.with_name(f"copy{uuid.uuid4().hex[:8]}")
        self.folder = self._mirrored(folder)
        shutil.copytree(untouched, self.folder, symlinks=True)
        for parent in folder.parents:
            with contextlib.suppress(OSError):
                for path in (x for x in parent.iterdir() if not folder.is_relative_to(x)):
                    self._mirrored(path).symlink_to(path)
        self._listing, self._above = listing(self.folder), self._entries_above()

    def _mirrored(self, path: Path) -> Path:
        return self.mirror / path.relative_to(path.anchor)

    def _entries_above(self) -> set[tuple[Path, bool]]:
        parents = (parent for parent in self.folder.parents if parent.is_relative_to(self.mirror))
        return {(path, path.is_symlink()) for parent in parents for path in parent.iterdir()}

    @property
    def is_changed_above(self) -> bool:
        return self._entries_above() != self._above

    def put_back(self, written: Path) -> None:
        """Undo what a command did. The files that it wrote are moved to `written`."""
        now = listing(self.folder)
        for name in sorted((x for x in now if now[x] != self._listing.get(x)), reverse=True):
            path, mode = self.folder / name, now[name][0]
            if stat.S_ISDIR(mode):
                if not stat.S_ISDIR(self._listing.get(name, (0,))[0]):
                    path.rmdir()
            elif stat.S_ISREG(mode) and NOT_OUTPUT.isdisjoint(Path(name).parts):
                (written / name).parent.mkdir(parents=True, exist_ok=True)
                (shutil.move if path.stat().st_nlink == 1 else shutil.copy2)(path, written / name)
                path.unlink(missing_ok=True)
            else:
                path.unlink()
        for name in sorted(x for x in self._listing if now.get(x) != self._listing[x]):
            path, mode = self.folder / name, self._listing[name][0]
            if os.path.lexists(path):  # A folder that only has other permissions.
                path.chmod(stat.S_IMODE(mode))
            else:
                _copy_entry(self._untouched / name, path, mode)
            self._listing[name] = identity(path.lstat())


_lock = threading.Lock()
_idle: dict[Path, list[WorkingCopy]] = {}
"""By untouched copy, this process's copies that no command is running in."""


@contextlib.contextmanager
def lent(folder: Path, untouched: Path, written: Path) -> Iterator[WorkingCopy]:
    """Afterwards `written` has the files that the command wrote."""
    with _lock:
        for ended in [x for x in _idle if not x.exists()]:
            del _idle[ended]
        idle = _idle.setdefault(untouched, [])
        found = idle.pop() if idle else None
    copy = found or WorkingCopy(folder, untouched)
    yield copy
    with contextlib.suppress(PermissionError, FileNotFoundError):  # The command has locked or removed a part.
        copy.put_back(written)
        if not copy.is_changed_above:
            idle.append(copy)
            return
    files.remove_tree(copy.mirror)
