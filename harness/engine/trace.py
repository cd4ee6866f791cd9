"""The record of what happened to a cell, from which its verdict is drawn."""

from dataclasses import dataclass, field
from typing import Any

from harness.checks.measured import CommandOutput
from harness.engine.step import Step
from harness.engine.store import Artefact, Outcome
from harness.envs.base import Environment
from harness.envs.provider import Provided
from harness.plan.cells import Cell
from harness.results.format import Comparison, Interval
from harness.stages.base import Stage
from harness.stages.benchmark import FILE_SIZE, NODES
from harness.stages.compare import COMPARE


@dataclass(frozen=True)
class StageRun:
    """One stage of a cell, for one set of inputs."""

    stage: Stage
    outcome: Outcome
    step: str | None = None
    provided: Provided | None = None
    case: int | None = None
    part: str = ""
    """The id of one of pytest's tests, or a benchmark's metric, if the outcome is only that one's."""


@dataclass(frozen=True)
class Case:
    """One set of inputs, with the right outputs if the user or the recipe gave them."""

    shapes: dict[str, list[int]]
    made_up: bool
    inputs: Artefact
    expected: Artefact | None
    framework: Artefact | None
    name: str = ""
    """The sample's file, where the user gave several."""
    guessed: bool = False
    """Whether we chose the sizes, so that a failure may be our own fault."""
    varies: str = ""
    """The axis that this case tries at a second size."""
    instead: tuple[dict[str, Any], ...] = ()
    """The guesses to try if nothing runs on these inputs."""


@dataclass(frozen=True)
class Timing:
    metrics: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, Interval] = field(default_factory=dict)
    comparisons: list[Comparison] = field(default_factory=list)


@dataclass
class Trace:
    cell: Cell
    provided: dict[str, Provided] = field(default_factory=dict)
    """By stage, the environments that could be had."""
    stage_runs: list[StageRun] = field(default_factory=list)
    steps: dict[tuple[str, int | None], Step] = field(default_factory=dict)
    """By stage and case, the step that gave the outcome."""
    cases: list[Case] = field(default_factory=list)
    declared: dict[str, Any] = field(default_factory=dict)
    source: str | None = None
    original: Artefact | None = None
    """The model before any transform."""
    model: Artefact | None = None
    """The model after the last transform that ran; None if that one failed."""
    taken: dict[str, Artefact] = field(default_factory=dict)
    """By transform, the model that it was given."""
    with_feeders: "Trace | None" = None
    """Where the outputs are empty or constant: that of the model in which what feeds them is an output
    too.
    """
    reference: str | None = None
    reference_environment: Environment | None = None
    notes: list[str] = field(default_factory=list)
    timed: Step | None = None
    """The step, of run or of test, whose work a benchmark samples."""
    operators: dict[str, int] = field(default_factory=dict)
    """For a benchmark: how many nodes of each operator the final model has."""
    shadowed: dict[str, str] = field(default_factory=dict)
    """The installed packages of which the command's folder has a copy of its own, with their labels."""
    timing: Timing = field(default_factory=Timing)
    output: CommandOutput = field(default_factory=CommandOutput)

    def deciding(self, stage: str) -> "Trace":
        """The trace of the model that gave the stage its verdict."""
        return self.with_feeders if self.with_feeders and stage == COMPARE.name else self

    @property
    def sizes(self) -> dict[str, float]:
        """The metrics that need no sampling."""
        found = {FILE_SIZE.name: self.model.size / 1e6} if self.model else {}
        return found | ({NODES.name: sum(self.operators.values())} if self.operators else {})

    @property
    def environments(self) -> list[Environment]:
        provided = [*(x.provided for x in self.stage_runs if x.provided), *self.provided.values()]
        return [*(x.environment for x in provided), *filter(None, [self.reference_environment])]
