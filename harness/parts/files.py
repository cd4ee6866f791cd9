"""The files in which two builds of a package differ. A chosen one is as the other build has it."""

import filecmp
import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.plan.cells import Cell
from harness.spec.overlay import Overlay

Contents = Mapping[str, bytes | None]
"""By its path from site-packages, each file's content, or None for a file that is not there."""

_COMPILED = re.compile(r"\.(so(\.[\d.]+)?|pyd|dll|dylib|a|lib|exe)$")


@dataclass(frozen=True, eq=False)
class Wheel:
    """One build of a package as it is installed, and a cell that has it."""

    package: str
    label: str
    paths: Mapping[str, Path]
    subject: Cell

    def read(self, name: str) -> bytes | None:
        return self.paths[name].read_bytes() if name in self.paths else None

    def cell(self, contents: Contents) -> Cell:
        changed = tuple(sorted(x for x in contents.items() if x[1] != self.read(x[0])))
        return (
            self.subject.with_overlay(Overlay(self.package, self.label, changed)) if changed else self.subject
        )


def is_compiled(name: str) -> bool:
    return bool(_COMPILED.search(name))


def differing(one: Wheel, other: Wheel) -> list[str]:
    def is_same(name: str) -> bool:
        return (
            name in one.paths
            and name in other.paths
            and filecmp.cmp(one.paths[name], other.paths[name], shallow=False)
        )

    return sorted(name for name in {*one.paths, *other.paths} if not is_same(name))


@dataclass(frozen=True)
class Files:
    base: Wheel
    other: Wheel
    items: Sequence[str]
    brings_imports: bool = True
    """Whether a file brings those that it names and that the base lacks, since it may import them."""

    def cell(self, chosen: Sequence[str]) -> Cell:
        return self.base.cell({name: self.other.read(name) for name in self.with_brought(chosen)})

    def with_brought(self, chosen: Sequence[str]) -> list[str]:
        found = list(chosen)
        for name in found if self.brings_imports else ():
            words = set(re.findall(rb"\w+", self.other.read(name) or b"")) if name.endswith(".py") else set()
            found += [x for x, word in self._lacking.items() if word in words and x not in found]
        return found

    @functools.cached_property
    def _lacking(self) -> dict[str, bytes]:
        """Each file that only the other build has, with the word by which code would name it."""
        paths = (
            Path(name) for name in self.other.paths if name not in self.base.paths and not is_compiled(name)
        )
        return {x.as_posix(): (x.parent.name if x.stem == "__init__" else x.stem).encode() for x in paths}
