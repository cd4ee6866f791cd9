"""Find, by experiment, the stage and the pass that do the damage, and the options that avoid it."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.parts.passes import Passes
from harness.plan import commands
from harness.plan.cells import Cell
from harness.probing.measurements import Measurements
from harness.results.format import Attempt, Workaround
from harness.search.minimising import minimise
from harness.stages import registry
from harness.stages.base import PassList, Remedy, Role, Stage
from harness.stages.onnxruntime import ONNXRUNTIME

_ADDING_A_STAGE = 5
_SLOWDOWN = 3

PassNames = Callable[[Cell, Stage, PassList], dict[str, list[str]]]
"""Gives the names that a tool's option takes, each with the spellings that it may have."""


@dataclass(frozen=True)
class GoodSide:
    """The same model under the last good release."""

    cell: Cell
    name: str


@dataclass
class Diagnosis:
    measurements: Measurements
    failing: Measured
    failure: Failure
    pass_names: PassNames
    good: GoodSide | None = None
    node: str = ""
    """The name of the first node that goes wrong, which is then the first to be left out."""
    cures: list[tuple[Remedy, Measured]] = field(default_factory=list)
    tried: dict[str, Attempt] = field(default_factory=dict)
    culprits: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.cell = self.failing.cell.for_search_of(self.failure.stage)
        self.check = self.failing.checks_failed_by(self.failure)[0]

    def passes(self, cell: Cell) -> bool:
        """Whether the cell is OK. It is one of many, and is not kept for the report."""
        return self.measurements.prober.measure([cell])[0].verdict(self.check) == OK

    def attempt(self, remedy: Remedy) -> bool:
        """Run the remedy through every stage of the cell."""
        if remedy.words not in self.tried:
            self.measurements.prober.say(f"trying: {remedy.words}")
            measured = self.measurements.one(self.cell.with_remedy(remedy), aside=True)
            cured, result = measured.verdict(self.check) == OK, measured.result
            self.tried[remedy.words] = Attempt(
                words=remedy.words,
                status=OK if cured else result.status,
                message="" if cured else result.message,
            )
            self.cures += [(remedy, measured)] if cured else []
        return self.tried[remedy.words].status == OK

    def locate(self) -> Remedy | None:
        """The remedy that turns off the stage in which the damage is done.

        Later stages come first: a simplified model that is right unoptimised is not the simplifier's fault.
        """
        cell = self.cell
        suspects = map(
            cell.stage, reversed(registry.leading_to(self.failure.stage, [x.name for x in cell.stages]))
        )
        bypasses = [
            x for stage in suspects if (x := stage.bypass(cell.tool(stage), cell.tool_options(stage)))
        ]
        working = [x for x in bypasses if cell.with_remedy(x).stages and self.attempt(x)]
        leaves_out_failure = (x for x in bypasses if self.failure.stage not in _names(cell.with_remedy(x)))
        return next(iter(working), None) or next(leaves_out_failure, None)

    def refine(self, name: str, small: Cell | None, go_on: Callable[[], bool] = lambda: True) -> None:
        """Look for remedies that give up less. Passes are searched first on `small`, a reduced model."""
        stage = self.cell.stage(name)
        tool, options = self.cell.tool(stage), self.cell.tool_options(stage)
        self._find_level(tool.levels(name, options))
        for pass_list in tool.pass_lists:
            subjects = (x for x in (small, self.cell) if x and (x is small or go_on()))
            any(self._find_passes(stage, pass_list, subject, go_on) for subject in subjects)
        for switch in tool.switches(name, options):
            if (not self.culprits or go_on()) and self.attempt(switch) and not self.culprits:
                self.culprits = [switch.shows] if switch.shows else []

        if stage.role is Role.TRANSFORM and (stage.precision or not self.culprits):
            for first in (x for x in registry.SHAPE_REMEDIES if x not in self.cell.asked):
                self.attempt(Remedy(name, {}, f"{first.name} before {name}", _ADDING_A_STAGE, inserts=first))

    def _find_level(self, levels: list[Remedy]) -> None:
        for level in levels[1:]:
            if level is levels[-1] or not self.attempt(level):
                self.details.append(f"The lowest optimisation level that fails is {level.shows}.")
                return

    def _find_passes(
        self, stage: Stage, pass_list: PassList, subject: Cell, go_on: Callable[[], bool]
    ) -> bool:
        found = self.pass_names(subject, stage, pass_list)
        everything = self.pass_names(self.cell, stage, pass_list) if pass_list.keeps else found
        passes = Passes(subject, stage.name, pass_list, found, list(everything))

        def is_cured(cell: Cell) -> bool:
            return self.passes(self._with_timeout(cell, stage) if pass_list.of_model else cell)

        self.measurements.prober.say(f"searching the {len(found)} passes of {self.cell.tool(stage).name}")
        mentioned = [
            name for name in found if pass_list.of_model and name in self.failure.message + self.node
        ]
        # A quantiser fails if it is left nothing to do, so leaving out its stage stands for leaving out all.
        is_enough = pass_list.of_model and any(x.options == {"skip": True} for x, _ in self.cures)
        enough = mentioned if mentioned and is_cured(passes.cell(mentioned)) else passes.items
        if not enough or not (enough is mentioned or is_enough or is_cured(passes.cell(enough))):
            return False
        # Many of a whole model's nodes may be needed, so that search keeps its best so far.
        until = go_on if pass_list.of_model and subject is self.cell else None
        fewest = minimise(passes, is_cured, enough, until)
        if not is_cured(passes.cell(fewest)):
            return False
        spellings = passes.by_spelling(fewest)
        names = minimise(spellings, is_cured, go_on=until)
        if works := self.attempt(spellings.remedy(names)):
            self.culprits = self.culprits or names
            if until and not until():
                self.details.append(f"The time budget ended the search for the fewest in {pass_list.option}.")
        return works

    def _with_timeout(self, cell: Cell, stage: Stage) -> Cell:
        """A converter can take very long when it is told to leave out much, so it gets a limit."""
        minutes = math.ceil(_SLOWDOWN * self.failing.seconds / 60) or 1
        given = stage.options_in(cell.model.options).get("timeout")
        return cell if given else cell.with_options({stage.name: {"timeout": 60 * minutes}})

    def ranked(self) -> list[tuple[Remedy, Measured]]:
        """The remedies that work, with those that give up least first."""
        return sorted(self.cures, key=lambda cure: cure[0].cost)


def _names(cell: Cell) -> list[str]:
    return [stage.name for stage in cell.stages]


def as_workaround(remedy: Remedy, measured: Measured, for_cell: str = "") -> Workaround:
    cell = measured.cell
    options = ", ".join(f"{key}: {json.dumps(value)}" for key, value in remedy.options.items())
    chain = f"stages: [{', '.join(map(commands.listed_as, cell.asked))}]"
    if remedy.stage in _names(cell):
        stage = remedy.inserts or cell.stage(remedy.stage)
        python = cell.tool(stage).call(cell.tool_options(stage)).code
    else:
        is_default = cell.runtime is ONNXRUNTIME
        load = "session = onnxruntime.InferenceSession(path)" if is_default else cell.runtime.call({}).code
        python = f"{load}  # the model without {remedy.stage}"
    return Workaround(
        stage=remedy.stage,
        options=remedy.options,
        words=remedy.words,
        python=python,
        yaml=chain if remedy.inserts else f"options: {{{remedy.stage}: {{{options}}}}}",
        cell=measured.id,
        for_cell=for_cell,
    )
