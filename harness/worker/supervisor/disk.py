"""Watch the disk while a step runs, since a package may fill it, clear up, and fail in other words."""

import contextlib
import os
import re
from typing import Dict

_FEW_INODES = 16


class DiskWatch:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._written_before = _written()
        self._least = self._room()

    def look(self) -> None:
        self._least = min(self._least, self._room())

    def discount(self, piped: int) -> None:
        """The system counts what goes into a pipe as written too."""
        self._written_before += piped

    def report(self) -> Dict[str, int]:
        """Once the step's processes have been waited for."""
        self.look()
        return {"least_room": self._least, "written": _written() - self._written_before}

    def _room(self) -> int:
        disk = os.statvfs(self._folder)
        return 0 if disk.f_files and disk.f_favail < _FEW_INODES else disk.f_bavail * disk.f_frsize


def _written() -> int:
    """By this process and the children that it has waited for; 0 where the system does not say."""
    with contextlib.suppress(OSError, IndexError), open("/proc/self/io") as file:
        return int(re.findall(r"wchar: (\d+)", file.read())[0])
    return 0
