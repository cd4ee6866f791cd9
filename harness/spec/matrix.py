"""A matrix, as typed values."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.spec.freeze import Freeze
from harness.spec.options import Options
from harness.spec.pins import AxisValue, label_order
from harness.spec.recipes import Recipe

STAGES = ("export", "simplify", "check", "load", "run", "compare")
DEFAULT_STAGES = tuple(stage for stage in STAGES if stage != "check")

Axes = dict[str, tuple[AxisValue, ...]]


def with_prerequisites(stages: Iterable[str]) -> tuple[str, ...]:
    wanted = set(stages)
    if "compare" in wanted:
        wanted.add("run")
    if "run" in wanted:
        wanted.add("load")
    return tuple(stage for stage in STAGES if stage in wanted)


@dataclass(frozen=True)
class Model:
    name: str
    where: str
    source: str = ""
    """What names it on a command line."""
    path: Path | None = None
    recipe: Recipe | None = None
    inputs: Path | None = None
    expected: Path | None = None
    shapes: tuple[dict[str, list[int]], ...] = ()
    between: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    options: Options = field(default_factory=dict)
    """With the matrix's and the command line's merged in."""
    variant: str = ""
    """Tells apart a search's own versions of one model."""


@dataclass(frozen=True)
class NamedEnvironment:
    name: str = ""
    where: str = ""
    pythons: tuple[str, ...] = ()
    axes: Axes = field(default_factory=dict)
    freeze: Freeze = field(default_factory=Freeze)
    interpreter: str = ""
    freeze_of: str = ""
    """The interpreter whose installed packages stand for a freeze file."""


@dataclass(frozen=True)
class Known:
    where: str
    message: str
    stage: str
    models: tuple[str, ...]
    when: dict[str, str]

    def covers(self, model: str, versions: Mapping[str, str]) -> bool:
        """Whether the entry speaks of this cell, however the cell ended."""
        if self.models and model not in self.models:
            return False
        return all(_admits(wanted, versions.get(package, "")) for package, wanted in self.when.items())

    def describes(self, stage: str | None, message: str) -> bool:
        return self.stage in ("", stage) and " ".join(self.message.split()) in " ".join(message.split())


def _admits(wanted: str, label: str) -> bool:
    order = label_order(label)
    if order and wanted[0] in "<>=!~":
        return SpecifierSet(wanted).contains(order[0], prereleases=True)
    return wanted == label


@dataclass(frozen=True)
class Matrix:
    name: str
    source: str
    models: tuple[Model, ...]
    pythons: tuple[str, ...] = ()
    as_of: datetime.date | None = None
    axes: Axes = field(default_factory=dict)
    environments: tuple[NamedEnvironment, ...] = ()
    cross: bool = False
    constraints: tuple[tuple[str, str], ...] = ()
    """Each with its place in the file; so too `install`."""
    install: tuple[tuple[str, str], ...] = ()
    isolated: bool = False
    stages: tuple[str, ...] = DEFAULT_STAGES
    known: tuple[Known, ...] = ()
    always_simplify: bool = False
    """Simplify with onnxsim even where nothing names it."""
