"""One cell on its way through its stages: what each stage hands on, and how a stage runs a step."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from harness.engine import stage_steps
from harness.engine.references import References
from harness.engine.step import Step
from harness.engine.steps import Steps
from harness.engine.store import TENSORS, Artefact, Outcome
from harness.engine.trace import Case, StageRun, Trace
from harness.engine.user_files import UserFiles
from harness.engine.workplace import Snapshot
from harness.envs.base import Environment
from harness.envs.provider import Provider
from harness.errors import InputError
from harness.plan import needs
from harness.plan.cells import Cell
from harness.spec.user_test import UserTest
from harness.stages import registry
from harness.stages.base import Role, Stage


@dataclass(frozen=True)
class FinishedStep:
    step: Step
    outcome: Outcome


@dataclass
class ModelFacts:
    """What the first steps have found out about the model."""

    no_inputs: str = ""
    """Why no inputs could be made."""
    outputs: dict[str, Any] = field(default_factory=dict)
    precision: str = ""
    has_forward: bool = False
    """Whether the recipe gives the framework's own outputs."""
    cuts_at_new_tensors: bool = False
    signature: dict[str, Any] = field(default_factory=dict)
    """For an .ort file, its inputs as onnxruntime reads them."""


@dataclass(frozen=True)
class StandIn:
    """A model with more outputs, which takes the place of a cell's own."""

    model: Artefact
    cases: list[Case]
    added: list[str]


@dataclass
class CellRun:
    provider: Provider
    steps: Steps
    sources: UserFiles
    references: References
    snapshot: Callable[[UserTest, bool], Snapshot]
    take_through: Callable[["CellRun"], "CellRun"]
    cell: Cell
    priority: int = 0
    fresh: bool = False
    """Whether to execute again the steps that were stored under other environment variables."""
    as_peer: bool = False
    """Whether this is a control run, which starts no further ones."""
    stand_in: StandIn | None = None

    def __post_init__(self) -> None:
        self.trace, self.facts = Trace(self.cell), ModelFacts()
        self.refusals: dict[str, str] = {}
        """By stage, why its environment cannot be had."""
        self.session: dict[str, Artefact] = {}
        self.runs: dict[int, FinishedStep] = {}
        self.tested: FinishedStep | None = None

    def peer(self, cell: Cell, stand_in: StandIn | None = None) -> "CellRun":
        """Take another cell through its stages."""
        other = replace(self, cell=cell, fresh=False, as_peer=True, stand_in=stand_in or self.stand_in)
        return self.take_through(other)

    def perform(
        self, stage: Stage, inputs: dict[str, Artefact], options: dict[str, Any], case: int | None = None
    ) -> FinishedStep | None:
        """As `attempt`, but it gives None unless the step is OK."""
        done = self.attempt(stage, inputs, options, case)
        return done if done and done.outcome.status == "OK" else None

    def attempt(
        self,
        stage: Stage,
        inputs: dict[str, Artefact],
        options: dict[str, Any],
        case: int | None = None,
        adapt: Callable[[Step], Step] = lambda step: step,
    ) -> FinishedStep | None:
        """Run a stage's step and note how it ended. It gives None if the stage has no environment."""
        owner = registry.environment_of(stage.name)
        if owner in self.refusals:
            self.refuse(stage, self.refusals[owner], case)
            return None
        provided = self.trace.provided[owner] if owner else self.provider.own()
        done = self.execute(adapt(self.step(stage, provided.environment, inputs, options)))
        self.trace.stage_runs.append(StageRun(stage, done.outcome, done.step.key, provided, case))
        self.trace.steps[stage.name, case] = done.step
        return done

    def step(
        self, stage: Stage, environment: Environment, inputs: dict[str, Artefact], options: dict[str, Any]
    ) -> Step:
        cell = self.cell
        on_gpu = stage.role in (Role.LOAD, Role.RUN) and needs.needs_gpu(cell)
        device = self.steps.gpus() if on_gpu else None
        step = stage_steps.of_stage(cell, stage, environment, inputs, options, device)
        if cell.repeat and stage.name in cell.repeat.stages:
            step = replace(step, repeat=cell.repeat.number, title=f"{step.title}, again")
        return step

    def about_the_model(self) -> dict[str, Any]:
        """The options of load and run. An engine is built for a range of shapes, and checked against them."""
        runtime, trace = self.cell.runtime, self.trace
        about = runtime.package_options(self.cell.loading.runtime) | self.adapting()
        if runtime.builds_engine:
            shapes = [case.shapes for case in trace.cases]
            about |= {"shapes": shapes, "inputs": trace.declared, "outputs": self.facts.outputs}
        return about

    def outputs_for(self, inputs: Artefact) -> Artefact | None:
        """What the loaded model gives for the inputs, if it runs on them."""
        done = self.perform(registry.RUN, self.session | {"inputs": inputs}, self.about_the_model())
        return self.output(done, "outputs", TENSORS) if done else None

    def loaded_peers(self, cells: Iterable[Cell]) -> Iterator["CellRun"]:
        """Those of the cells that load their model."""
        for cell in cells:
            with contextlib.suppress(InputError):  # An earlier night's model need not fit today's files.
                if (peer := self.peer(cell.up_to(registry.LOAD.name))).session:
                    yield peer

    def adapting(self) -> dict[str, Any]:
        return {"adapt": True} if any(stage.changes_interface for stage in self.cell.stages) else {}

    def execute(self, step: Step) -> FinishedStep:
        step = stage_steps.with_libraries(step, self.cell.model, self.sources)
        return FinishedStep(step, self.steps.outcome(step, self.priority, self.fresh))

    @property
    def original(self) -> Artefact:
        assert self.trace.original is not None
        return self.trace.original

    @property
    def own(self) -> Environment:
        """The harness's own environment, in which inputs are made and outputs compared."""
        return self.provider.own().environment

    def outcome(self, step: Step) -> Outcome:
        return self.execute(step).outcome

    def refuse(self, stage: Stage, reason: str, case: int | None = None) -> None:
        self.trace.stage_runs.append(StageRun(stage, Outcome("N/A", reason), case=case))

    def output(self, done: FinishedStep, name: str, entry: str) -> Artefact:
        artefact = self.steps.artefact(done.step, done.outcome, name, entry)
        assert artefact is not None
        return artefact
