"""The files that the wheels brought into an environment."""

import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_SITE = "Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"


class File(NamedTuple):
    site: str
    distribution: str
    """With its version."""
    name: str
    """Its path from `site`."""
    checksum: str

    def stat(self) -> os.stat_result | None:
        try:
            return os.stat(f"{self.site}/{self.name}")
        except OSError:
            return None


def listed(environment: Path) -> Iterator[File]:
    for record in sorted(environment.glob(f"{_SITE}/*.dist-info/RECORD")):
        site, distribution = str(record.parent.parent), record.parent.stem
        for row in csv.reader(record.read_text(encoding="utf-8", errors="replace").splitlines()):
            if row and not row[0].endswith(".pyc"):
                yield File(site, distribution, row[0], "".join(row[1:2]))


def summary(environment: Path) -> dict[str, int]:
    """How many of the files are there now, and their size."""
    sizes = [about.st_size for file in listed(environment) if (about := file.stat())]
    return {"files": len(sizes), "size": sum(sizes)}
