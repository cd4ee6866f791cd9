"""A matrix, as typed values."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.spec.freeze import Freeze
from harness.spec.options import Options
from harness.spec.pins import AxisValue, label_order
from harness.spec.projects import Project
from harness.spec.recipes import Recipe
from harness.spec.user_test import UserTest
from harness.stages.base import Runtime, Stage
from harness.stages.registry import DEFAULT_STAGES, SIMPLIFIERS

Axes = dict[str, tuple[AxisValue, ...]]


@dataclass(frozen=True)
class Model:
    name: str
    where: str
    source: str = ""
    """The word that names the model on a command line."""
    path: Path | None = None
    recipe: Recipe | None = None
    inputs: tuple[Path, ...] = ()
    """The files and folders of its samples."""
    expected: tuple[Path, ...] = ()
    shapes: tuple[dict[str, list[int]], ...] = ()
    between: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    options: Options = field(default_factory=dict)
    """The model's options, merged with the matrix's and the command line's."""
    variant: str = ""
    """Tells apart the copies of one model that a search makes, such as an earlier night's."""
    test: UserTest | None = None
    stages: tuple[Stage, ...] = ()
    """Its own, if it does not have the matrix's."""
    missing: str = ""
    """In a nightly: which of its files is not there."""

    @property
    def is_only_a_test(self) -> bool:
        return not (self.path or self.recipe or self.missing) and self.test is not None


def is_ort(path: Path) -> bool:
    """Whether a model's file is in onnxruntime's own format."""
    return path.suffix.lower() == ".ort"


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

    def describes(self, stage: str | None, message: str, test: str = "") -> bool:
        """The entry has a part of the failure's message, or the id of the test, its function or its file."""
        is_named = "." in self.message and f"{test}::".startswith((f"{self.message}::", f"{self.message}["))
        is_quoted = " ".join(self.message.split()) in " ".join(message.split())
        return self.stage in ("", stage) and (is_named or is_quoted)


def _admits(wanted: str, label: str) -> bool:
    order = label_order(label)
    if order and wanted[0] in "<>=!~":
        return SpecifierSet(wanted).contains(order[0], prereleases=True)
    return wanted in (label, label.partition("+")[0])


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
    """Each requirement, here and in `install`, comes with its place in the file."""
    install: tuple[tuple[str, str], ...] = ()
    isolated: bool = False
    stages: tuple[Stage, ...] = DEFAULT_STAGES
    runtimes: tuple[Runtime, ...] = ()
    simplifiers: tuple[str, ...] = tuple(SIMPLIFIERS)
    known: tuple[Known, ...] = ()
    newest_runtimes: bool = False
    """Whether its one axis is still to be taken from the index, since only models were named."""
    lists_simplify: bool = False
    """Whether the user listed the stage, so that any simplifier in a freeze file is meant to run."""
    always_simplify: bool = False
    """Simplify with onnxsim even where nothing names it."""
    for_test: tuple[str, ...] = ()
    """Requirements that only the test's environment gets."""
    projects: tuple[Project, ...] = ()
    admitted: Mapping[str, str] = field(default_factory=dict)
    """The versions of the earlier state, which a project's present requirements must not exclude."""

    @property
    def freezes(self) -> list[Freeze]:
        return [environment.freeze for environment in self.environments]
