"""Take one cell through its stages."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from harness.engine import stage_steps, user_test
from harness.engine.references import References, runtime_in
from harness.engine.sources import Sources
from harness.engine.steps import Step, Steps
from harness.engine.store import MODEL, Artefact, Outcome
from harness.engine.trace import Case, Passage, Trace
from harness.envs.provider import Provider
from harness.errors import InputError, Unavailable
from harness.plan import requests
from harness.plan.cells import Cell
from harness.stages import registry
from harness.stages.base import Role, Stage

_TENSORS = "tensors.zip"
_OTHER_SEEDS = (2, 3, 4, 5)


@dataclass(frozen=True)
class _Done:
    step: Step
    outcome: Outcome


@dataclass
class Pipeline:
    provider: Provider
    steps: Steps
    sources: Sources
    references: References
    cell: Cell
    priority: int = 0
    fresh: bool = False
    """Whether to execute again the steps that were stored under other environment variables."""

    def __post_init__(self) -> None:
        self._trace = Trace(self.cell)
        self._refusals: dict[str, str] = {}
        self._no_inputs = ""
        self._declared_outputs: dict[str, Any] = {}
        self._session: dict[str, Artefact] = {}
        self._runs: dict[int, _Done] = {}

    def run(self) -> Trace:
        cell, trace = self.cell, self._trace
        for stage in requests.environment_stages(cell):
            try:
                trace.provided[stage.name] = self.provider.provide(requests.request(cell, stage))
            except Unavailable as error:
                self._refusals[stage.name] = str(error)
        if cell.model.path:
            self._naming_the_model(self._read_file)
        perform: dict[Role, Callable[[Stage], None]] = {
            Role.SOURCE: lambda stage: self._naming_the_model(lambda: self._export(stage)),
            Role.TRANSFORM: self._transform,
            Role.CHECK: self._check,
            Role.LOAD: self._load,
            Role.RUN: self._run,
            Role.COMPARE: self._compare,
            Role.TEST: self._test,
        }
        for stage in cell.stages:
            perform[stage.role](stage)
        return trace

    def _naming_the_model(self, action: Callable[[], None]) -> None:
        """A worker that finds fault with the user's input does not know where the model was named."""
        where = self.cell.model.where
        try:
            action()
        except InputError as error:
            raise (
                error if str(error).startswith(where) else InputError(f"{where}: {error}", error.hint)
            ) from None

    def _read_file(self) -> None:
        model = self.cell.model
        assert model.path is not None
        file = self.sources.model(model.path, model.where)
        self._trace.source = file.digest
        self._begin_with(file, has_cases=False)

    def _export(self, stage: Stage) -> None:
        model = self.cell.model
        self._trace.source = self.sources.recipe(model).digest
        if done := self._pass(stage, *stage_steps.recipe_call(model, self.sources)):
            if not model.between:
                self._read_cases(done, with_framework=True)
            self._begin_with(self._output(done, "model", MODEL), has_cases=not model.between)

    def _begin_with(self, file: Artefact, has_cases: bool) -> None:
        cell = self.cell
        if cell.model.between and file.size:  # In a dry run, an export has no file to cut yet.
            file = self.sources.part(file, cell.model)
        self._trace.original = self._trace.model = file
        if not has_cases and (cell.has(Role.RUN) or (cell.has(Role.LOAD) and cell.runtime.builds_engine)):
            step = stage_steps.prepare(cell.model, self.provider.own().environment, file, self.sources)
            self._read_cases(self._execute(step), with_framework=False)

    def _read_cases(self, done: _Done, with_framework: bool) -> None:
        details = done.outcome.details
        self._no_inputs = details.get("no_inputs") or done.outcome.message
        self._trace.declared = details.get("inputs", {})
        self._declared_outputs = details.get("outputs", {})
        for number, case in enumerate(details.get("cases", [])):
            inputs = self._output(done, f"inputs{number}", _TENSORS)
            expected, framework = (
                self.steps.artefact(done.step, done.outcome, f"{name}{number}", _TENSORS)
                if possible
                else None
                for name, possible in (("expected", self.cell.model.expected), ("framework", with_framework))
            )
            self._trace.cases.append(Case(case["shapes"], case["made_up"], inputs, expected, framework))

    def _transform(self, stage: Stage) -> None:
        if file := self._trace.model:
            done = self._pass(stage, {"model": file}, {})
            self._trace.model = self._output(done, "model", MODEL) if done else None

    def _check(self, stage: Stage) -> None:
        if file := self._trace.model:
            self._pass(stage, {"model": file}, {})

    def _load(self, stage: Stage) -> None:
        file = self._trace.model
        if not file or not (done := self._pass(stage, {"model": file}, self._about_the_model())):
            return
        self._session = {"model": file}
        if self.cell.runtime.builds_engine:
            engine = self.steps.artefact(done.step, done.outcome, "engine", "engine.plan")
            self._session = {"engine": engine or file}

    def _about_the_model(self) -> dict[str, Any]:
        """An engine is built for a range of shapes, and checked against what the model declares."""
        runtime, trace = self.cell.runtime, self._trace
        about = runtime.package_options(self.cell.loading.runtime)
        if runtime.builds_engine:
            shapes = [case.shapes for case in trace.cases]
            about |= {"shapes": shapes, "inputs": trace.declared, "outputs": self._declared_outputs}
        return about

    def _run(self, stage: Stage) -> None:
        if self._session and not self._trace.cases:
            self._refuse(stage, f"there are no inputs to run it with: {self._no_inputs}")
        for number, case in enumerate(self._trace.cases if self._session else ()):
            inputs = self._session | {"inputs": case.inputs}
            if done := self._pass(stage, inputs, self._about_the_model(), number):
                self._runs[number] = done

    def _compare(self, stage: Stage) -> None:
        for number, ran in self._runs.items():
            case = self._trace.cases[number]
            reference, made_by = self._reference(stage, number, ran.step)
            if not reference:
                continue
            inputs = {"outputs": self._output(ran, "outputs", _TENSORS), "reference": reference}
            options = {"partial": case.expected is not None}
            if self._pass(stage, inputs, options, number) or not made_by:
                continue
            if others := self._under_other_seeds(made_by, reference):
                self._trace.passages.pop()
                self._pass(stage, inputs | others, options, number)

    def _test(self, stage: Stage) -> None:
        file = self._trace.model
        if file or self.cell.model.is_only_a_test:
            self._pass(stage, {"model": file} if file else {}, {})

    def _under_other_seeds(self, run: Step, reference: Artefact) -> dict[str, Artefact]:
        """The reference's outputs under other seeds, if the model draws random numbers."""
        found: dict[str, Artefact] = {}
        for seed in _OTHER_SEEDS:
            done = self._execute(replace(run, options=run.options | {"seed": seed}))
            outputs = self.steps.artefact(done.step, done.outcome, "outputs", _TENSORS)
            if not outputs or (not found and outputs.digest == reference.digest):
                break
            found[f"seed{seed}"] = outputs
        return found

    def _reference(self, stage: Stage, number: int, own_run: Step) -> tuple[Artefact | None, Step | None]:
        """The outputs to compare with, and the step that made them, if one did."""
        trace, case = self._trace, self._trace.cases[number]
        if given := case.expected or case.framework:
            words = "the `expected` file" if case.expected else "the framework's own output"
            trace.reference = trace.reference or words
            return given, None
        assert trace.original is not None
        reason = (
            "there is no reference: no onnxruntime here runs the unsimplified model; give `inputs` "
            "and `expected`"
        )
        for environment in self.references.candidates(self.cell.model.name):
            step = stage_steps.reference_run(self.cell.model, environment, trace.original, case.inputs)
            done = self._execute(step)
            if done.outcome.status == "OK":
                runtime = " ".join(runtime_in(environment.info))
                trace.reference = trace.reference or f"the unsimplified model, unoptimised, under {runtime}"
                trace.reference_environment = trace.reference_environment or environment
                if step.key == own_run.key:
                    trace.notes.append("this cell is its own reference, so its comparison proves nothing")
                return self._output(done, "outputs", _TENSORS), step
            if done.outcome.starved:  # Going on to a newer runtime could compare a fault with itself.
                reason = f"the reference could not be made: {done.outcome.message}"
                break
        self._refuse(stage, reason, number)
        return None, None

    def _pass(
        self, stage: Stage, inputs: dict[str, Artefact], options: dict[str, Any], case: int | None = None
    ) -> _Done | None:
        """Run a stage's step and note how it ended. Gives None unless it is OK."""
        cell, owner = self.cell, registry.environment_of(stage.name)
        if owner in self._refusals:
            self._refuse(stage, self._refusals[owner], case)
            return None
        provided = self._trace.provided[owner] if owner else self.provider.own()
        on_gpu = stage.role in (Role.LOAD, Role.RUN) and requests.needs_gpu(cell)
        device = self.steps.gpus() if on_gpu else None
        step = stage_steps.of_stage(cell, stage, provided.environment, inputs, options, device)
        step = user_test.as_step(step, cell) if stage.role is Role.TEST else step
        if cell.repeat and stage.name in cell.repeat.stages:
            step = replace(step, repeat=cell.repeat.number, title=f"{step.title}, again")
        done = self._execute(step)
        self._trace.passages.append(Passage(stage, done.outcome, step.key, provided, case))
        return done if done.outcome.status == "OK" else None

    def _execute(self, step: Step) -> _Done:
        return _Done(step, self.steps.outcome(step, self.priority, self.fresh))

    def _refuse(self, stage: Stage, reason: str, case: int | None = None) -> None:
        self._trace.passages.append(Passage(stage, Outcome("N/A", reason), case=case))

    def _output(self, done: _Done, name: str, entry: str) -> Artefact:
        artefact = self.steps.artefact(done.step, done.outcome, name, entry)
        assert artefact is not None
        return artefact
