"""A cell: one model under one set of versions."""

import functools
from dataclasses import dataclass, replace
from typing import Any

from harness import files
from harness.spec import options, tools
from harness.spec.matrix import Model
from harness.spec.options import Options
from harness.spec.pins import SKIP
from harness.spec.setup import Setup

PRODUCING = ("export", "simplify")


@dataclass(frozen=True)
class Cell:
    model: Model
    setup: Setup
    asked: tuple[str, ...]
    """The stages that were asked for."""
    loader: Setup | None = None
    """In a crossed matrix, what checks, loads and runs the model that `setup` produced."""
    slot: str = ""
    position: int = 0

    @functools.cached_property
    def id(self) -> str:
        """The same on every machine, wherever the files lie."""
        given = {stage: values for stage, values in self.model.options.items() if stage != "export"}
        sides = [_identity(setup) for setup in (self.setup, self.loader) if setup]
        return files.digest([self.model.name, self.model.variant, sides, self.asked, given])[:10]

    @functools.cached_property
    def stages(self) -> tuple[str, ...]:
        """The stages that apply to this model and these versions."""
        simplifies = self.setup.simplifier and not self.model.options.get("simplify", {}).get("skip")
        later = [stage for stage in self.asked if stage != "export" and (stage != "simplify" or simplifies)]
        return ("export", *later) if self.model.recipe else tuple(later)

    def side(self, stage: str) -> Setup:
        return self.setup if stage in PRODUCING else self.loader or self.setup

    def tool(self, stage: str) -> tools.Tool:
        if stage == "simplify":
            return tools.SIMPLIFIERS[self.setup.simplifier or ""]
        return tools.RUNTIMES[self.side(stage).runtime]

    def tool_options(self, stage: str) -> dict[str, Any]:
        """Those that the stage's tool takes. What changes nothing is left out, so steps are shared."""
        given = self.model.options.get("simplify" if stage == "simplify" else "load", {})
        neutral = {"optimization": "all", "perform_optimization": True, "providers": ["CPUExecutionProvider"]}
        return {
            key: value
            for key, value in given.items()
            if key in self.tool(stage).options and (value != neutral[key] if key in neutral else value)
        }

    def with_setup(self, **changes: Any) -> "Cell":
        return replace(self, setup=replace(self.setup, **changes))

    def with_options(self, extra: Options) -> "Cell":
        return replace(self, model=replace(self.model, options=options.merge(self.model.options, extra)))


@functools.lru_cache(maxsize=4096)
def _identity(setup: Setup) -> str:
    holds = [(hold.stage, hold.pin.package, hold.pin.label, hold.firm) for hold in setup.holds]
    return files.digest([coordinates(setup), setup.environment, setup.runtime, holds])


def coordinates(setup: Setup) -> dict[str, str]:
    """Where a setup lies in the grid."""
    found = {"python": setup.python}
    found |= {pin.package: pin.label for pin in (*setup.frozen, *setup.pins)}
    found |= {hold.pin.package: hold.pin.label for hold in setup.holds if hold.firm}
    found |= dict.fromkeys(setup.skipped, SKIP)
    return found | ({"interpreter": setup.environment} if setup.interpreter else {})
