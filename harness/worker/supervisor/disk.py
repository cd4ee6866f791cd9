"""Watch the disk during a step, since a package may fill it, delete its files, and raise another error."""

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
        """The least free room and the bytes written. Call it after the step's processes have ended."""
        self.look()
        return {"least_room": self._least, "written": _written() - self._written_before}

    def _room(self) -> int:
        disk = os.statvfs(self._folder)
        return 0 if disk.f_files and disk.f_favail < _FEW_INODES else disk.f_bavail * disk.f_frsize


def _written() -> int:
    """The bytes written by this process and its ended children; 0 where the system does not say."""
    with contextlib.suppress(OSError, IndexError), open("/proc/self/io") as file:
        return int(re.findall(r"wchar: (\d+)", file.read())[0])
    return 0
