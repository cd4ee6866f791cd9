"""Where one execution of the user's command runs, and what it has written there."""

import os
import re
import shutil
import stat
import sys
from typing import Any, Callable, Dict, Iterator, List, Optional

from ..protocol import Task, Untestable
from . import isolation

NOT_OUTPUT = {"__pycache__", ".pytest_cache", ".git", ".ipynb_checkpoints"}
_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
_NOT_POSSIBLE_IN_AN_OVERLAY = (
    "Read-only file system|Invalid cross-device link|Value too large for defined data type"
)


class Confinement:
    def __init__(self, task: Task) -> None:
        self._task, self.way = task, task.place["way"]
        self._overlays = isolation.Overlays(os.path.join(task.work, "layers"))
        self._shared: List[str] = [task.work, *task.place["shared"]]

    @property
    def variables(self) -> Dict[str, Any]:
        """Those that name the command's home and temporary folders. None takes a variable away."""
        return dict(self._task.place["variables"])

    @property
    def on_start(self) -> Optional[Callable[[], None]]:
        """What the command's own process has to call before it starts."""
        return None if self.way == isolation.NOTHING else self._enter

    def _enter(self) -> None:
        place = self._task.place
        if self.way == isolation.OVERLAYS:
            own = [
                self._task.folder,
                sys.prefix,
                os.path.expanduser("~"),
                place["variables"]["TMPDIR"] or "/tmp",
            ]
            self._overlays.enter([*own, *_TEMPORARY], self._shared)
        else:
            isolation.deny_writes([*self._shared, *place["private"]])

    def keep_written(self) -> None:
        """Hand on the files that the command wrote in its folder. A copy's are taken when it is put back."""
        for name, path in self._changed(self._task.folder):
            about, real = os.lstat(path), os.path.join(self._task.folder, name)
            is_output = stat.S_ISREG(about.st_mode) and NOT_OUTPUT.isdisjoint(name.split(os.sep))
            if is_output and not (os.path.exists(real) and os.stat(real).st_mtime_ns == about.st_mtime_ns):
                target = self._task.output("written", name)
                os.makedirs(os.path.dirname(target), exist_ok=True)
                (shutil.move if about.st_nlink == 1 else shutil.copy2)(path, target)

    def _changed(self, folder: str) -> Iterator[Any]:
        return self._overlays.changed(folder) if self.way == isolation.OVERLAYS else iter(())

    def refuse_other_versions(self) -> None:
        """A command that changes the version of an installed package has tested something else."""
        for name, now in self._changed(sys.prefix):
            real = os.path.join(sys.prefix, name)
            if name.endswith(".dist-info") and os.path.isdir(real) and not os.path.isdir(now):
                build = os.path.basename(name)[: -len(".dist-info")].replace("-", " ")
                raise Untestable(
                    f"the command replaces or removes {build}, so it tests other versions than this cell's; "
                    "leave the installing to onnx-matrix, and name what the command needs with --with"
                )

    def refuse_denied_write(self, output: str) -> None:
        """Call it if the command has failed: that says nothing of the packages if we denied it a write."""
        pattern = {
            isolation.OVERLAYS: _NOT_POSSIBLE_IN_AN_OVERLAY,
            isolation.LANDLOCK: "Permission denied",
        }.get(self.way)
        for line in re.findall(f"(?m)^.*(?:{pattern}).*$", output) if pattern else ():
            if self.way == isolation.OVERLAYS or any(
                map(self._is_denied_by_us, re.findall(r"[^\s'\":]+", line))
            ):
                raise Untestable(
                    "the command tried a write that cannot be kept from your own files; if it is meant to "
                    "stay, name its folder with --option test.share=FOLDER: " + line.strip()[:300]
                )

    def _is_denied_by_us(self, word: str) -> bool:
        path = os.path.realpath(word)
        is_allowed = any(isolation.is_within(path, x) for x in (*self._shared, *self._task.place["private"]))
        return not is_allowed and os.access(path if os.path.exists(path) else os.path.dirname(path), os.W_OK)
