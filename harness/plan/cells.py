"""A cell: one model under one set of versions."""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness import files
from harness.spec import options
from harness.spec.matrix import Model
from harness.spec.options import Options
from harness.spec.overlay import Overlay
from harness.spec.pins import SKIP, Pin
from harness.spec.setup import Setup
from harness.stages import registry
from harness.stages.base import Remedy, Role, Runtime, Stage, Tool


@dataclass(frozen=True)
class Repeat:
    """One more execution of some of a cell's stages. The others keep their stored outcomes."""

    number: int
    stages: tuple[str, ...]
    until: str
    """Only this stage and those that lead to it are run."""


@dataclass(frozen=True)
class Cell:
    model: Model
    setup: Setup
    asked: tuple[Stage, ...]
    """The stages that were asked for, in the order in which they run."""
    loader: Setup | None = None
    """In a crossed matrix, what checks, loads and runs the model that `setup` produced."""
    slot: str = ""
    position: int = 0
    repeat: Repeat | None = None
    first: "Cell | None" = None
    """For a repeat: the cell that it repeats."""
    origin: str = ""
    """For a probe or a repeat: a hash of what was asked for, by which merged shards find it again."""
    baselines: tuple["Cell", ...] = ()
    """For the benchmark stage: the cells with the best of which this one is compared."""
    other_slots: tuple[str, ...] = ()

    @functools.cached_property
    def id(self) -> str:
        """The cell's public label, which is the same on every machine.

        It leaves out the date, the constraints and `install`, so use `key` to tell cells apart.
        """
        given = {stage: values for stage, values in self.model.options.items() if stage != "export"}
        sides = [_label(setup) for setup in (self.setup, self.loader) if setup]
        parts = [self.model.name, self.model.variant, sides, [stage.name for stage in self.asked], given]
        repeat = [self.repeat] if self.repeat else []
        baselines = [] if self.slot else [x.id for x in self.baselines]  # As a matrix grows, its ids stay.
        return files.digest([*parts, *repeat, *baselines, *self.only])[:10]

    @property
    def only(self) -> tuple[str, ...]:
        """The tests, functions or files to which the test runner is limited. Empty if it runs all."""
        return self.model.test.only if self.model.test else ()

    @functools.cached_property
    def key(self) -> Hashable:
        """Equal for two cells of one job only if they ask for the same measurement."""
        return self.id, self.setup, self.loader, *(x.key for x in self.baselines)

    @functools.cached_property
    def stages(self) -> tuple[Stage, ...]:
        """The stages that apply to this model and these versions."""
        source = (registry.EXPORT,) if self.model.recipe else ()
        found = (*source, *(x for x in self.asked if x.role is not Role.SOURCE and self._applies(x)))
        if not self.repeat:
            return found
        needed = registry.leading_to(self.repeat.until, [stage.name for stage in found])
        return tuple(stage for stage in found if stage.name in needed)

    def _applies(self, stage: Stage) -> bool:
        return bool(self.package(stage) or not stage.optional_tool) and not self.leaves_out(stage)

    def leaves_out(self, stage: Stage) -> bool:
        return stage.role is Role.TRANSFORM and bool(self.model.options.get(stage.name, {}).get("skip"))

    def stage(self, name: str) -> Stage:
        return next(stage for stage in self.stages if stage.name == name)

    def has(self, role: Role) -> bool:
        return any(stage.role is role for stage in self.stages)

    @property
    def is_serial(self) -> bool:
        """Scripts write files beside themselves, so by default tests run one at a time."""
        return self.has(Role.TEST) and not self.model.options.get(registry.TEST.name, {}).get("parallel")

    @property
    def times_test(self) -> bool:
        """Whether a benchmark measures the user's test, and not the model."""
        return self.has(Role.TEST) and (
            not self.has(Role.RUN) or "figure" in self.tool_options(registry.BENCHMARK)
        )

    def side(self, stage: Stage) -> Setup:
        return self.setup if stage.role.makes_model else self.loading

    @property
    def loading(self) -> Setup:
        """The setup of the stages that take the finished model."""
        return self.loader or self.setup

    @property
    def named_builds(self) -> list[Pin]:
        return [*self.setup.named_builds, *(self.loader.named_builds if self.loader else ())]

    @property
    def runtime(self) -> Runtime:
        return registry.ALL_RUNTIMES[self.loading.runtime]

    def package(self, stage: Stage) -> str:
        """The package that does the stage's work; empty if none does."""
        setup = self.side(stage)
        offered = [package for tool in stage.tools for package in tool.packages]
        chosen = next((x for x in (setup.simplifier, setup.runtime) if x and x in offered), "")
        return chosen or ("" if stage.optional_tool else next(iter(offered), ""))

    def tool(self, stage: Stage) -> Tool:
        return stage.tool(self.package(stage))

    def tool_options(self, stage: Stage) -> dict[str, Any]:
        owner = registry.STAGES[stage.shares_options] if stage.shares_options else stage
        return self.tool(stage).own_options(owner.options_in(self.model.options))

    def with_setup(self, **changes: Any) -> "Cell":
        return replace(self, setup=replace(self.setup, **changes))

    def with_overlay(self, overlay: Overlay) -> "Cell":
        setup, loader = (
            replace(self.setup, overlay=overlay),
            self.loader and replace(self.loader, overlay=overlay),
        )
        return replace(self, setup=setup, loader=loader, slot="", origin=overlay.digest)

    def with_options(self, extra: Options) -> "Cell":
        return replace(self, model=replace(self.model, options=options.merge(self.model.options, extra)))

    def with_remedy(self, remedy: Remedy) -> "Cell":
        if not remedy.inserts:
            return replace(self.with_options({remedy.stage: remedy.options}), slot="")
        at = [stage.name for stage in self.asked].index(remedy.stage)
        asked = registry.chain([*self.asked[:at], remedy.inserts, *self.asked[at:]])
        return replace(self, asked=asked, slot="")

    def with_only(self, tests: Sequence[str]) -> "Cell":
        """The cell with only these tests, functions or files. Given none, the cell stays as it is."""
        if not tests:
            return self
        assert self.model.test is not None
        model = replace(self.model, test=replace(self.model.test, only=tuple(tests)))
        first = self.first or self
        origin = files.digest([first.origin or first.id, tests])[:16]
        return replace(first.up_to(registry.TEST.name), model=model, baselines=(), slot="", origin=origin)

    def up_to(self, name: str) -> "Cell":
        """The cell with only the named stage and those that lead to it."""
        needed = registry.leading_to(name, [stage.name for stage in self.asked])
        return replace(self, asked=tuple(stage for stage in self.asked if stage.name in needed))

    def against(self, *baselines: "Cell") -> "Cell":
        """A cell outside the matrix that has these baselines. Given none, the cell stays as it is."""
        if not baselines:
            return self
        origin = files.digest([x.origin or x.id for x in (self, *baselines)])[:16]
        return replace(self, baselines=baselines, origin=origin, slot="")

    def for_search_of(self, stage: str) -> "Cell":
        """Timing is dear, so a search leaves it out unless that is what the search is about."""
        if stage == registry.BENCHMARK.name:
            return self
        return replace(self, asked=tuple(x for x in self.asked if x is not registry.BENCHMARK), baselines=())

    def test_again(self, number: int) -> "Cell":
        """A further execution of the user's command alone. Number 0 is the cell itself."""
        return self.repeated(Repeat(number, (registry.TEST.name,), registry.TEST.name)) if number else self

    def repeated(self, repeat: Repeat) -> "Cell":
        first = self.first or self
        origin = files.digest([first.origin or first.id, repeat])[:16]
        return replace(self, repeat=repeat, first=first, origin=origin, slot="")


@functools.lru_cache(maxsize=4096)
def _label(setup: Setup) -> str:
    exact: list[object] = [
        [
            x.stage,
            (*x.extras, *x.bounds),
            *([(pin.package, pin.label) for pin in pins] for pins in (x.required, x.preferred)),
        ]
        for x in setup.exact
    ]
    exact += [setup.constraints, setup.as_of] if exact else []
    exact += [setup.overlay.digest] if setup.overlay else []
    return files.digest([coordinates(setup), setup.environment, setup.runtime, exact])


def coordinates(setup: Setup) -> dict[str, str]:
    """Where a setup lies in the grid."""
    found = {"python": setup.python}
    found |= {pin.package: pin.label for pin in (*setup.frozen, *setup.pins, *setup.searched)}
    found |= dict.fromkeys(setup.skipped, SKIP)
    return found | ({"interpreter": setup.environment} if setup.interpreter else {})
