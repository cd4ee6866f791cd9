"""Find, by experiment, the stage and the pass that do the damage, and the options that avoid it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from harness.analysis import subsets
from harness.analysis.wording import listed
from harness.engine.steps import Step
from harness.errors import Unavailable
from harness.jobs.bench import Bench, Measured
from harness.jobs.snippets import python_line
from harness.plan import requests
from harness.plan.cells import Cell
from harness.results.format import Attempt, Workaround

_LEVELS = ("disabled", "basic", "extended", "all")
_SKIP_OPTION = {"simplify": "skipped_optimizers", "load": "disabled_optimizers"}
_SWITCHES = {
    "skip_shape_inference": (True, "shape inference"),
    "skip_constant_folding": (True, "constant folding"),
    "perform_optimization": (False, "any of its passes"),
}


@dataclass(frozen=True)
class Remedy:
    stage: str
    options: dict[str, Any]
    words: str

    def applied(self, cell: Cell) -> Cell:
        return cell.with_options({self.stage: self.options})


NO_SIMPLIFY = Remedy("simplify", {"skip": True}, "leave out simplify")
NO_OPTIMIZATION = Remedy("load", {"optimization": "disabled"}, "turn off the runtime's optimisations")


@dataclass
class Diagnosis:
    """Works on `cell`, the whole model."""

    bench: Bench
    cell: Cell
    cures: list[tuple[Remedy, Measured]] = field(default_factory=list)
    tried: dict[str, Attempt] = field(default_factory=dict)
    culprits: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)

    def attempt(self, remedy: Remedy) -> bool:
        """Run the remedy through every stage of the cell."""
        if remedy.words not in self.tried:
            self.bench.engine.say(f"trying: {remedy.words}")
            measured = self.bench.measure(remedy.applied(self.cell), aside=True)
            result = measured.result
            self.tried[remedy.words] = Attempt(
                words=remedy.words, status=result.status, message=result.message
            )
            if result.status == "OK":
                self.cures.append((remedy, measured))
        return self.tried[remedy.words].status == "OK"

    def locate(self, failed_at: str | None) -> Remedy | None:
        """The coarsest remedy that works. Its stage is where the damage is done."""
        cell = self.cell
        optimises = (
            "load" in cell.stages
            and "optimization" in cell.tool("load").options
            and self._level() != "disabled"
        )
        # First, since a simplified model that is right unoptimised clears the simplifier.
        coarse = [NO_OPTIMIZATION] if optimises and failed_at in ("load", "run", "compare") else []
        coarse += (
            [NO_SIMPLIFY]
            if "simplify" in cell.stages and len(cell.stages) > 1 and failed_at != "export"
            else []
        )
        working = [remedy for remedy in coarse if self.attempt(remedy)]
        if not working and failed_at == "simplify":
            return NO_SIMPLIFY
        return next(iter(working), None)

    def refine(self, stage: str, small: Cell | None, go_on: Callable[[], bool] = lambda: True) -> None:
        """Look for less invasive remedies; first on `small`, a reduced model, where a probe is cheap."""
        if stage == "load":
            self._levels()
        for subject in filter(None, (small, self.cell)):
            if (subject is small or go_on()) and (names := self._passes_to_skip(stage, subject)):
                option = _SKIP_OPTION[stage]
                kept = self.cell.tool_options(stage).get(option, [])
                if self.attempt(Remedy(stage, {option: [*kept, *names]}, f"skip {listed(names)}")):
                    self.culprits = names
                    break
        for option, (value, what) in _SWITCHES.items() if stage == "simplify" else ():
            if option in self.cell.tool(stage).options and (not self.culprits or go_on()):
                cured = self.attempt(Remedy(stage, {option: value}, f"simplify without {what}"))
                if cured and not self.culprits and option != "perform_optimization":
                    self.culprits = [what]

    def _level(self) -> str:
        return str(self.cell.tool_options("load").get("optimization", "all"))

    def _levels(self) -> None:
        for level in _LEVELS[1 : _LEVELS.index(self._level()) + 1]:
            if level == self._level() or not self.attempt(
                Remedy("load", {"optimization": level}, f"optimise only at the level {level}")
            ):
                self.details.append(f"The lowest optimisation level that fails is {level}.")
                return

    def _passes_to_skip(self, stage: str, subject: Cell) -> list[str]:
        passes, option = self._passes(stage), _SKIP_OPTION[stage]
        kept = subject.tool_options(stage).get(option, [])

        def cured(names: list[str]) -> bool:
            return (
                self.bench.engine.measure(subject.with_options({stage: {option: [*kept, *names]}})).status
                == "OK"
            )

        def spelt(groups: list[str]) -> list[str]:
            return [spelling for group in groups for spelling in passes[group]]

        self.bench.engine.say(f"searching the {len(passes)} passes of {self.cell.tool(stage).name}")
        if not passes or not cured(spelt(list(passes))):
            return []
        return subsets.smallest(
            spelt(subsets.smallest(list(passes), lambda groups: cured(spelt(groups)))), cured
        )

    def _passes(self, stage: str) -> dict[str, list[str]]:
        engine, tool = self.bench.engine, self.cell.tool(stage)
        if not tool.lists_passes:
            return {}
        try:
            environment = engine.provider.provide(requests.request(self.cell, stage)).environment
        except Unavailable:
            return {}
        step = Step(tool.name, "passes", environment, {}, {}, f"list the passes of {tool.name}")
        return dict(engine.steps.outcome(step).details.get("passes", {}))

    def ranked(self) -> list[tuple[Remedy, Measured]]:
        """The least invasive first."""

        def invasiveness(remedy: Remedy) -> int:
            order = [*_SKIP_OPTION.values(), *_SWITCHES, *reversed(_LEVELS), "skip"]
            return order.index(remedy.options.get("optimization") or next(iter(remedy.options)))

        return sorted(self.cures, key=lambda cure: invasiveness(cure[0]))


def as_workaround(remedy: Remedy, measured: Measured) -> Workaround:
    ((key, value),) = remedy.options.items()
    yaml = f"options: {{{remedy.stage}: {{{key}: {json.dumps(value)}}}}}"
    python = python_line(measured.cell, remedy.stage)
    return Workaround(
        stage=remedy.stage,
        options=remedy.options,
        words=remedy.words,
        python=python,
        yaml=yaml,
        cell=measured.result.id,
    )
