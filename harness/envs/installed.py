"""The files that the wheels brought into an environment."""

import base64
import contextlib
import csv
import functools
import importlib.metadata
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from harness import files

_SITE = "Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"


class File(NamedTuple):
    site: str
    distribution: str
    """With its version."""
    name: str
    """Its path from `site`."""
    checksum: str

    @property
    def package(self) -> str:
        return canonicalize_name(self.distribution.rpartition("-")[0])

    def stat(self) -> os.stat_result | None:
        try:
            return os.stat(f"{self.site}/{self.name}")
        except OSError:
            return None


def listed(environment: Path) -> Iterator[File]:
    for record in sorted(environment.glob(f"{_SITE}/*.dist-info/RECORD")):
        site, distribution = str(record.parent.parent), record.parent.stem
        yield from (File(site, distribution, *row) for row in _rows(record.read_bytes()))


def site_of(environment: Path) -> Path:
    return next(environment.glob(_SITE))


def distributions(environment: Path, package: str | None = None) -> Iterable[importlib.metadata.Distribution]:
    return importlib.metadata.distributions(name=package, path=list(map(str, environment.glob(_SITE))))


def files_of(environment: Path, package: str) -> dict[str, Path]:
    """By their paths from site-packages, the package's files, without its metadata and its programs."""
    own = (x for x in listed(environment) if x.package == package)
    inside = (
        x
        for x in own
        if ".." not in Path(x.name).parts and not os.path.isabs(x.name) and ".dist-info/" not in x.name
    )
    return {x.name: path for x in inside if (path := Path(x.site, x.name)).is_file()}


def has_recorded_contents(environment: Path) -> bool:
    """Whether uv installed every package, and each file has the hash that its wheel gave. It reads them
    all.
    """
    installers = environment.glob(f"{_SITE}/*.dist-info/INSTALLER")
    hashed = (
        (x, x.checksum.removeprefix("sha256="))
        for x in listed(environment)
        if x.checksum.startswith("sha256=")
    )
    return all(path.read_bytes().strip() == b"uv" for path in installers) and all(
        file.stat()
        and files.file_digest(Path(file.site, file.name)) == base64.urlsafe_b64decode(f"{checksum}==").hex()
        for file, checksum in hashed
    )


def summary(environment: Path) -> dict[str, int]:
    """How many of the files are there now, and their size. It is asked after each step that fails."""
    sizes = []
    for record in environment.glob(f"{_SITE}/*.dist-info/RECORD"):
        site = f"{record.parent.parent}/"
        with contextlib.suppress(FileNotFoundError):  # Another step may be building it anew.
            sizes += [_size(site + name) for name, _ in _rows(record.read_bytes())]
    return {"files": len(sizes) - sizes.count(None), "size": sum(filter(None, sizes))}


def _size(path: str) -> int | None:
    try:
        return os.stat(path).st_size
    except OSError:
        return None


@functools.lru_cache(maxsize=64)
def _rows(record: bytes) -> list[tuple[str, str]]:
    rows = csv.reader(record.decode(errors="replace").splitlines())
    return [(row[0], "".join(row[1:2])) for row in rows if row and not row[0].endswith(".pyc")]
