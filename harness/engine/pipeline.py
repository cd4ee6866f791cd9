"""Take one cell through its stages."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from harness.engine import stages
from harness.engine.references import References, runtime_in
from harness.engine.sources import Sources
from harness.engine.steps import Step, Steps
from harness.engine.store import MODEL, Artefact, Outcome
from harness.envs.base import Environment
from harness.envs.provider import Provided, Provider
from harness.errors import InputError, Unavailable
from harness.plan import requests
from harness.plan.cells import Cell

_TENSORS = "tensors.zip"


@dataclass(frozen=True)
class Passage:
    """One stage of a cell, for one set of inputs."""

    stage: str
    outcome: Outcome
    step: str | None = None
    provided: Provided | None = None
    case: int | None = None


@dataclass(frozen=True)
class Case:
    shapes: dict[str, list[int]]
    made_up: bool
    inputs: Artefact
    expected: Artefact | None
    framework: Artefact | None


@dataclass
class Trace:
    """All that happened to a cell."""

    cell: Cell
    provided: dict[str, Provided] = field(default_factory=dict)
    passages: list[Passage] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    declared: dict[str, Any] = field(default_factory=dict)
    source: str | None = None
    original: Artefact | None = None
    """The model before simplify."""
    loaded: Artefact | None = None
    reference: str | None = None
    reference_environment: Environment | None = None
    notes: list[str] = field(default_factory=list)


@dataclass
class Pipeline:
    provider: Provider
    steps: Steps
    sources: Sources
    references: References
    cell: Cell
    priority: int = 0
    again: Callable[[str], bool] = lambda key: False
    """Which steps to run past the cache."""

    def __post_init__(self) -> None:
        self._trace = Trace(self.cell)
        self._refusals: dict[str, str] = {}
        self._no_inputs = ""
        self._outputs: dict[str, Any] = {}

    def run(self) -> Trace:
        cell, trace = self.cell, self._trace
        for stage in requests.environment_stages(cell):
            try:
                trace.provided[stage] = self.provider.provide(requests.request(cell, stage))
            except Unavailable as error:
                self._refusals[stage] = str(error)
        try:
            file = original = trace.original = self._original()
        except InputError as error:
            if str(error).startswith(cell.model.where):
                raise
            raise InputError(f"{cell.model.where}: {error}", error.hint) from None
        if original and "simplify" in cell.stages:
            simplified = self._pass("simplify", lambda where: stages.simplify(cell, where, original))
            file = self._output(*simplified, "model", MODEL) if simplified else None
        trace.loaded = file
        if file and "check" in cell.stages:
            self._pass("check", lambda where: stages.check(cell, where, file))
        if file and "load" in cell.stages:
            self._load(file)
        return trace

    def _original(self) -> Artefact | None:
        model, trace = self.cell.model, self._trace
        if model.path:
            file = self.sources.model(model.path, model.where)
            trace.source = file.digest
        else:
            trace.source = self.sources.recipe(model).digest
            exported = self._pass("export", lambda where: stages.export(self.cell, where, self.sources))
            if not exported:
                return None
            file = self._output(*exported, "model", MODEL)
            if not model.between:
                self._read_cases(*exported)
                return file
        if model.between and file.size:  # In a dry run, an export has no file to cut yet.
            file = self.sources.part(file, model)
        if "run" in self.cell.stages or ("load" in self.cell.stages and self._builds_engine()):
            step = stages.prepare(model, self.provider.own().environment, file, self.sources)
            self._read_cases(step, self.steps.outcome(step, self.priority))
        return file

    def _builds_engine(self) -> bool:
        return self.cell.tool("load").name == "tensorrt"

    def _output(self, step: Step, outcome: Outcome, name: str, entry: str) -> Artefact:
        artefact = self.steps.artefact(step, outcome, name, entry)
        assert artefact is not None
        return artefact

    def _read_cases(self, step: Step, outcome: Outcome) -> None:
        self._no_inputs = outcome.details.get("no_inputs") or outcome.message
        self._trace.declared = outcome.details.get("inputs", {})
        self._outputs = outcome.details.get("outputs", {})
        for number, case in enumerate(outcome.details.get("cases", [])):
            inputs = self._output(step, outcome, f"inputs{number}", _TENSORS)
            expected, framework = (
                self.steps.artefact(step, outcome, f"{name}{number}", _TENSORS) if possible else None
                for name, possible in (
                    ("expected", self.cell.model.expected),
                    ("framework", step.action == "export"),
                )
            )
            self._trace.cases.append(Case(case["shapes"], case["made_up"], inputs, expected, framework))

    def _pass(
        self, stage: str, build: Callable[[Environment], Step], case: int | None = None
    ) -> tuple[Step, Outcome] | None:
        """Run a stage and note it. Gives the step and its outcome if that is OK."""
        owner = "load" if stage == "run" else stage
        if owner in self._refusals:
            self._refuse(stage, self._refusals[owner], case)
            return None
        provided = self.provider.own() if stage == "compare" else self._trace.provided[owner]
        step = build(provided.environment)
        run = self.steps.afresh if self.again(step.key) else self.steps.outcome
        outcome = run(step, self.priority)
        self._trace.passages.append(Passage(stage, outcome, step.key, provided, case))
        return (step, outcome) if outcome.status == "OK" else None

    def _refuse(self, stage: str, reason: str, case: int | None = None) -> None:
        self._trace.passages.append(Passage(stage, Outcome("N/A", reason), case=case))

    def _load(self, file: Artefact) -> None:
        cell, cases = self.cell, self._trace.cases
        device = self.steps.gpus() if requests.needs_gpu(cell) else None
        loaded = self._pass(
            "load",
            lambda where: stages.in_runtime(cell, "load", where, {"model": file}, device, **self._about()),
        )
        if not loaded or "run" not in cell.stages:
            return
        if not cases:
            self._refuse("run", f"there are no inputs to run it with: {self._no_inputs}")
        given = {"model": file}
        if self._builds_engine():
            engine = self.steps.artefact(*loaded, "engine", "engine.plan")
            given = {"engine": engine or file}
        for number, case in enumerate(cases):
            self._run(number, case, given | {"inputs": case.inputs}, device)

    def _about(self) -> dict[str, Any]:
        """An engine is built for a range of shapes, and checked against what the model declares."""
        if not self._builds_engine():
            return {}
        shapes, rtx = [case.shapes for case in self._trace.cases], "rtx" in self.cell.side("load").runtime
        return {"shapes": shapes, "inputs": self._trace.declared, "outputs": self._outputs, "rtx": rtx}

    def _run(self, number: int, case: Case, inputs: dict[str, Artefact], device: str | None) -> None:
        ran = self._pass(
            "run",
            lambda where: stages.in_runtime(self.cell, "run", where, inputs, device, **self._about()),
            number,
        )
        if not ran or "compare" not in self.cell.stages:
            return
        outputs = self._output(*ran, "outputs", _TENSORS)
        reference, made_by = self._reference(number, case, ran[0])
        if not reference:
            return
        model, partial = self.cell.model, case.expected is not None
        agreed = self._pass(
            "compare", lambda where: stages.compare(model, where, outputs, reference, partial), number
        )
        if not agreed and made_by and not self._repeats(made_by, reference):
            self._trace.passages.pop()
            reason = "the reference differs from itself from run to run, as when a model draws random numbers"
            self._refuse(
                "compare", f"{reason}; give `inputs` that turn the noise off, or leave out compare", number
            )

    def _repeats(self, run: Step, reference: Artefact) -> bool:
        again = replace(run, options=run.options | {"repeat": True})
        outputs = self.steps.artefact(again, self.steps.outcome(again, self.priority), "outputs", _TENSORS)
        if not outputs or outputs.digest == reference.digest:
            return True
        step = stages.compare(
            self.cell.model, self.provider.own().environment, outputs, reference, partial=False
        )
        return self.steps.outcome(step, self.priority).status == "OK"

    def _reference(self, number: int, case: Case, own_run: Step) -> tuple[Artefact | None, Step | None]:
        """The outputs to compare with, and the step that made them, if one did."""
        trace = self._trace
        if given := case.expected or case.framework:
            trace.reference = trace.reference or (
                "the `expected` file" if case.expected else "the framework's own output"
            )
            return given, None
        assert trace.original is not None
        for environment in self.references.candidates(self.cell.model.name):
            step = stages.reference_run(self.cell.model, environment, trace.original, case.inputs)
            outcome = self.steps.outcome(step, self.priority)
            if outcome.status == "OK":
                words = "the unsimplified model, unoptimised, under {} {}".format(
                    *runtime_in(environment.info)
                )
                trace.reference = trace.reference or words
                trace.reference_environment = trace.reference_environment or environment
                if step.key == own_run.key:
                    trace.notes.append("this cell is its own reference, so its comparison proves nothing")
                return self._output(step, outcome, "outputs", _TENSORS), step
            if outcome.starved:  # Going on to a newer runtime could compare a fault with itself.
                self._refuse("compare", f"the reference could not be made: {outcome.message}", number)
                return None, None
        reason = (
            "there is no reference: no onnxruntime here runs the unsimplified model; give `inputs` "
            "and `expected`"
        )
        self._refuse("compare", reason, number)
        return None, None
