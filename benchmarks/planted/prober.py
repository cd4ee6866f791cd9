"""An engine for a planted world. It resolves real requests, and its verdicts are drawn as the engine's."""

import datetime
import functools
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from benchmarks.planted.world import Installed, World, day, label, number
from harness import files
from harness.checks.clues import Clues
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.engine import cell_results
from harness.engine.engine import Engine
from harness.engine.store import Outcome
from harness.engine.trace import StageRun, Trace
from harness.envs.provider import Provided
from harness.plan import needs
from harness.plan.cells import Cell
from harness.plan.versions import Versions
from harness.results.format import EnvironmentInfo, Links, StepCounts
from harness.spec.matrix import Model
from harness.spec.pins import ReleasePin
from harness.spec.releases import Commit, Release
from harness.spec.setup import Needs
from harness.stages import registry
from harness.stages.base import Stage

PYTHON = "3.10"
_FLAKE = "RuntimeError: the flaky fault"


@dataclass(frozen=True)
class _Environment:
    id: str
    info: EnvironmentInfo


class FakeProber:
    width = 1
    stage: Stage = registry.LOAD
    """The stage that has the one environment."""

    def __init__(self, world: World, today: int = 1000) -> None:
        """`today` is the number of the newest release that has been published."""
        self.world, self.today = world, today
        self.variables = "one shell"
        self.environments: dict[str, EnvironmentInfo] = {}
        self.executions: dict[str, Outcome] = {}
        self.announced: list[tuple[str, int]] = []
        """Each early answer, with the number of executions before it."""
        self._resolved: dict[tuple[Needs, int], Installed | None] = {}
        self.started, self.index = time.time(), self

    @property
    def as_engine(self) -> Engine:
        """It has all that a job asks of an engine, up to its results."""
        return cast(Engine, self)

    def installed(self, python: str) -> tuple[str, Mapping[str, str]]:
        return PYTHON, {}

    def use_references(self, *cells: object) -> None:
        """A planted world compares no outputs."""

    use_ends = use_references

    def models_of(self, model: Model, python: str) -> list[Model]:
        return [model]

    def check_files(self, cells: Sequence[Cell]) -> None:
        """Its models have no files."""

    def stored_folder(self, digest: str) -> None:
        """It keeps no files either."""

    def step_info(self, key: str) -> None:
        """Its steps have no logs."""

    def step_counts(self) -> StepCounts:
        return StepCounts(executed=len(self.executions))

    def pass_names(self, *asked: object) -> dict[str, list[str]]:
        return {}

    def measure(
        self, cells: Sequence[Cell], fresh: bool = False, done: Callable[[Measured], None] = lambda _: None
    ) -> list[Measured]:
        found = [cell_results.measured(self._trace(x, fresh), self.environments) for x in cells]
        for measured in found:
            done(measured)
        return found

    def resolve(self, cell: Cell) -> Versions:
        return Versions.of(cell_results.result_of(self._provided(cell)[0]), self.environments)

    def releases(self, package: str, until: datetime.date | None = None) -> list[Release]:
        if not (found := self.world.packages.get(package)):
            return []
        return [
            Release(label(x), day(x), False, False, {} if x in found.without_wheel else {PYTHON: day(x)})
            for x in range(min(found.releases, self.today + 1))
        ]

    def commits(self, repository: str, refs: Sequence[str]) -> tuple[list[str], list[Commit]]:
        return [], []

    def clues(self, failing: Measured, failure: Failure) -> Clues:
        return self.world.clues

    def related(self, failing: Measured, failure: Failure, package: str) -> list[str]:
        return [name for name in self.world.packages if name != package]

    def dependents(self, measured: Measured, package: str) -> list[str]:
        return [name for name, found in self.world.packages.items() if package in found.needs]

    def links(self, cell: Cell, package: str) -> Links | None:
        return None

    def release(self, package: str, version: str) -> Release | None:
        return next((x for x in self.releases(package) if x.version == version), None)

    def last_seen(self, package: str) -> list[Release]:
        return self.releases(package)

    def has_python(self, python: str) -> bool:
        return python == PYTHON

    def say(self, words: str) -> None:
        pass

    def announce(self, words: str) -> None:
        self.announced.append((words, len(self.executions)))

    def _provided(self, cell: Cell) -> tuple[Trace, Installed | None]:
        trace, request = Trace(cell, source=cell.model.name), needs.of_stage(cell, self.stage)
        if (request, self.today) not in self._resolved:
            self._resolved[request, self.today] = _resolve(self.world, request, self.today)
        if (installed := self._resolved[request, self.today]) is not None:
            packages = {name: label(release) for name, release in sorted(installed.items())}
            key = files.digest(packages)[:16]
            self.environments[key] = EnvironmentInfo(
                kind="uv", python=PYTHON, platform="any", packages=packages
            )
            trace.provided[self.stage.name] = Provided(cast(Any, _Environment(key, self.environments[key])))
        return trace, installed

    def _trace(self, cell: Cell, fresh: bool) -> Trace:
        trace, installed = self._provided(cell)
        if installed is None:
            trace.stage_runs.append(StageRun(registry.LOAD, Outcome("N/A", "the pins cannot be installed")))
            return trace
        provided = trace.provided[registry.LOAD.name]
        for stage in cell.stages:
            repeat = cell.repeat.number if cell.repeat and stage.name in cell.repeat.stages else 0
            key = f"{cell.model.name} {stage.name} {provided.environment.id} {repeat}"
            if key not in self.executions or (fresh and self.executions[key].variables != self.variables):
                self.executions[key] = self.execute(key, cell.model.name, stage.name, installed)
            trace.stage_runs.append(StageRun(stage, self.executions[key], key, provided))
            if self.executions[key].status != "OK":
                break
        return trace

    def execute(self, key: str, model: str, stage: str, installed: Installed) -> Outcome:
        world, fault = self.world, self.world.failure(model, installed)
        if any(release in world.packages[name].unimportable for name, release in installed.items()):
            return Outcome("N/A", "a package does not import", variables=self.variables)
        message = fault.message if fault and fault.stage == stage else ""
        if stage == "load" and random.Random(f"{world.seed} {key}").random() < world.flakiness:
            message = _FLAKE
        return Outcome(
            "NG" if message else "OK", message, message.partition(":")[0], variables=self.variables
        )


@functools.cache
def _name(requirement: str) -> str:
    return Requirement(requirement).name


@functools.cache
def _bounds(name: str, constraints: tuple[str, ...]) -> list[SpecifierSet]:
    return [Requirement(text).specifier for text in constraints if _name(text) == name]


def _resolve(world: World, request: Needs, today: int) -> Installed | None:
    """As in uv, pins must apply, preferred ones apply where they can, and the rest are of their time."""
    firm = {pin.package: number(pin.version) for pin in request.pins if pin.package in world.packages}
    preferred = {pin.package: number(pin.version) for pin in request.preferred}
    floats = any(isinstance(pin, ReleasePin) and pin.floating for pin in request.pins)
    newest = today if floats else max(firm.values(), default=today)
    newest = (request.as_of - day(0)).days // 7 if request.as_of else newest

    def choices(name: str) -> list[int]:
        package = world.packages[name]
        published = range(min(package.releases, today + 1))
        order = sorted(published, key=lambda x: (x != preferred.get(name), x > newest, abs(x - newest)))
        order = [x for x in order if all(label(x) in bound for bound in _bounds(name, request.constraints))]
        return [x for x in order if x not in package.without_wheel and firm.get(name, x) == x]

    roots = {name for name in map(_name, request.requirements) if name in world.packages}
    return next(_solutions(world, list(world.packages), {name: [] for name in roots}, choices), None)


def _solutions(
    world: World, names: list[str], wanted: Mapping[str, list[range]], choices: Callable[[str], list[int]]
) -> Iterator[Installed]:
    """A package depends only on those after it in `names`."""
    names = [*names]
    while names and names[0] not in wanted:
        names.pop(0)
    if not names:
        yield {}
        return
    name = names[0]
    for release in (x for x in choices(name) if all(x in span for span in wanted[name])):
        needs = {x: span for x, spans in world.packages[name].needs.items() if (span := spans[release])}
        further = {**wanted, **{x: [*wanted.get(x, ()), span] for x, span in needs.items()}}
        # A release that leaves a dependency no choice is passed over at once, or the search would explode.
        if all(any(all(y in span for span in further[x]) for y in choices(x)) for x in needs):
            yield from ({name: release, **rest} for rest in _solutions(world, names[1:], further, choices))
