"""Take one cell through its stages."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from harness.engine import stage_steps
from harness.engine.control_runs import ControlRuns
from harness.engine.references import References
from harness.engine.sources import Sources
from harness.engine.steps import Step, Steps
from harness.engine.store import MODEL, ORT_MODEL, TENSORS, Artefact, Outcome
from harness.engine.trace import Case, StageRun, Trace
from harness.envs.base import Environment
from harness.envs.provider import Provider
from harness.errors import InputError, Unavailable
from harness.judges.command import step as command_step
from harness.judges.outputs import exporters, lossy
from harness.judges.outputs.comparing import Comparing
from harness.judges.outputs.reference_outputs import NoReference, ReferenceOutputs
from harness.pipeline import custom_operators, made_up
from harness.plan import requests
from harness.plan.cells import Cell
from harness.stages import registry
from harness.stages.base import Role, Stage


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
    as_peer: bool = False
    """Whether another cell asks how this one ends, which then asks no other in turn."""

    def __post_init__(self) -> None:
        self._trace = Trace(self.cell)
        self._refusals: dict[str, str] = {}
        self._no_inputs = ""
        self._declared_outputs: dict[str, Any] = {}
        self._session: dict[str, Artefact] = {}
        self._runs: dict[int, _Done] = {}
        self._tested: _Done | None = None
        self._precision = ""
        self._has_forward = False
        self._cuts_at_new_tensors = False
        self._signature: dict[str, Any] = {}

    def run(self) -> Trace:
        cell, trace = self.cell, self._trace
        for stage in requests.environment_stages(cell):
            try:
                trace.provided[stage.name] = self.provider.provide(requests.request(cell, stage))
            except Unavailable as error:
                self._refusals[stage.name] = str(error)
        if cell.model.missing:
            self._refuse((*cell.stages, registry.LOAD)[0], cell.model.missing)
            return trace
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
            Role.BENCHMARK: self._benchmark,
        }
        for stage in cell.stages:
            perform[stage.role](stage)
        if trace.original and not self.as_peer:
            trace.stage_runs = custom_operators.excused(trace.stage_runs, self._control_runs().load)
        return trace

    def is_loaded(self) -> bool:
        return bool(self._session)

    def outputs(self, inputs: Artefact) -> Artefact | None:
        """What the loaded model gives for the inputs, if it runs on them."""
        done = self._pass(registry.RUN, self._session | {"inputs": inputs}, self._about_the_model())
        return self._output(done, "outputs", TENSORS) if done else None

    def _control_runs(self) -> ControlRuns:
        assert self._trace.original is not None
        return ControlRuns(
            self.cell,
            self._trace.original,
            self.references,
            self._outcome,
            lambda cell: replace(self, cell=cell, fresh=False, as_peer=True),
        )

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
        if file.entry == ORT_MODEL:
            self._read_signature(file)
        self._begin_with(file, has_cases=False)

    def _read_signature(self, file: Artefact) -> None:
        """Only onnxruntime reads an .ort file, so it has to say what inputs the model takes."""
        cell = self.cell
        for stage in requests.environment_stages(cell):
            if stage.role in (Role.TRANSFORM, Role.CHECK) or cell.runtime.builds_engine:
                self._refusals[stage.name] = "an .ort file can only be loaded and run, by onnxruntime"
        for environment in self.references.candidates(cell.model.name) if cell.has(Role.RUN) else ():
            done = self._execute(stage_steps.reference_load(cell.model, environment, file, "signature"))
            if done.outcome.status == "OK":
                self._signature = {"signature": done.outcome.details}
                return

    def _export(self, stage: Stage) -> None:
        model = self.cell.model
        self._trace.source = self.sources.recipe(model).digest
        if done := self._pass(stage, *stage_steps.recipe_call(model, self.sources)):
            is_whole = not model.between and not any(x.cuts for x in self.cell.stages)
            self._has_forward = is_whole and done.outcome.details.get("has_forward", False)
            if is_whole:
                self._read_cases(done, with_framework=True)
            self._begin_with(self._output(done, "model", MODEL), has_cases=is_whole)

    def _begin_with(self, file: Artefact, has_cases: bool) -> None:
        cell = self.cell
        if cell.model.between and file.size:  # In a dry run, an export has no file to cut yet.
            file = self.sources.part(file, cell.model)
        self._trace.original = self._trace.model = file
        transforms = [stage for stage in cell.stages if stage.role is Role.TRANSFORM]
        for stage in (x for x in transforms if x.cuts and file.size):
            ends = (tuple(cell.tool_options(stage).get(key, ())) for key in ("inputs", "outputs"))
            try:  # The same part of the untouched model gives the inputs and the reference.
                file = self.sources.part(file, replace(cell.model, between=(next(ends), next(ends))))
            except InputError:
                if stage is transforms[0]:
                    raise
                self._cuts_at_new_tensors = True
                return
        self._trace.original = file
        if not has_cases:
            self._prepare()

    def _prepare(self) -> None:
        cell = self.cell
        builds_engine = cell.has(Role.LOAD) and cell.runtime.builds_engine
        if cell.has(Role.RUN) or builds_engine or any(stage.calibrates for stage in cell.stages):
            self._read_cases(self._execute(self._preparing()), with_framework=False)

    def _preparing(self) -> Step:
        assert self._trace.original is not None
        own = self.provider.own().environment
        step = stage_steps.prepare(self.cell.model, own, self._trace.original, self.sources)
        return replace(step, options=step.options | self._signature)

    def _make_cases(self, guess: made_up.Guess, with_others: bool, example: Artefact | None) -> list[Case]:
        step = self._preparing()
        step = replace(
            step,
            action=step.action if with_others else "guess",
            inputs=step.inputs | ({"example": example} if example else {}),
            options=step.options | {"guess": guess},
        )
        return self._cases_of(self._execute(step), with_framework=False)

    def _read_cases(self, done: _Done, with_framework: bool) -> None:
        details = done.outcome.details
        self._no_inputs = details.get("no_inputs") or done.outcome.message
        self._trace.declared = details.get("inputs", {})
        self._declared_outputs = details.get("outputs", {})
        self._precision = details.get("precision", "")
        self._trace.cases = self._cases_of(done, with_framework)

    def _cases_of(self, done: _Done, with_framework: bool) -> list[Case]:
        found = []
        for number, case in enumerate(done.outcome.details.get("cases", [])):
            has_expected, guessed = case.get("expected", self.cell.model.expected), case.get("guessed") or {}
            inputs = self._output(done, f"inputs{number}", TENSORS)
            expected, framework = (
                self.steps.artefact(done.step, done.outcome, f"{name}{number}", TENSORS) if possible else None
                for name, possible in (("expected", has_expected), ("framework", with_framework))
            )
            origin = (
                case.get("name", ""),
                bool(guessed),
                guessed.get("axis", ""),
                tuple(guessed.get("instead", ())),
            )
            found.append(Case(case["shapes"], case["made_up"], inputs, expected, framework, *origin))
        return found

    def _transform(self, stage: Stage) -> None:
        if file := self._trace.model:
            trace, inputs = self._trace, {"model": file}
            trace.taken[stage.name] = file
            inputs |= (
                {"script": self.sources.code(stage.sources, self.cell.model.where)} if stage.sources else {}
            )
            inputs |= self._calibration() if stage.calibrates else {}
            done = self._pass(stage, inputs, {})
            trace.model = self._output(done, "model", MODEL) if done else None
            if trace.model and stage.cuts and self._cuts_at_new_tensors:
                trace.original = trace.model
                trace.notes.append(
                    "the untouched model lacks the tensors of the cut, so compare begins there"
                )
                self._prepare()

    def _calibration(self) -> dict[str, Artefact]:
        """The inputs that the user or the recipe gave, or else made-up ones that the model can take."""
        cases = self._trace.cases
        chosen = [case for case in cases if not case.guessed]
        if cases and not chosen:
            controls = replace(self._control_runs(), asks_peers=False)
            runs = controls.run(cases[0].inputs)
            revision = None if runs else made_up.Search(controls, self._make_cases).first_case(cases[0])
            chosen = cases[:1] if runs else revision.cases[:1] if revision else []
        return {f"calibration{at}": case.inputs for at, case in enumerate(chosen)}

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
        about |= self._adapting()
        if runtime.builds_engine:
            shapes = [case.shapes for case in trace.cases]
            about |= {"shapes": shapes, "inputs": trace.declared, "outputs": self._declared_outputs}
        return about

    def _adapting(self) -> dict[str, Any]:
        return {"adapt": True} if any(stage.changes_interface for stage in self.cell.stages) else {}

    def _run(self, stage: Stage) -> None:
        if self._session and not self._trace.cases:
            self._refuse(stage, f"there are no inputs to run it with: {self._no_inputs}")
        self._run_cases(stage)
        if self._failed_guesses():
            self._guess_again(stage)

    def _run_cases(self, stage: Stage) -> None:
        for number, case in enumerate(self._trace.cases if self._session else ()):
            inputs = self._session | {"inputs": case.inputs}
            if done := self._pass(stage, inputs, self._about_the_model(), number):
                self._runs[number] = done

    def _failed_guesses(self) -> dict[int, StageRun]:
        """By case, the failed runs on inputs whose sizes we chose."""
        runs = (x for x in self._trace.stage_runs if x.stage.role is Role.RUN and x.outcome.status == "NG")
        return {x.case: x for x in runs if x.case is not None and self._trace.cases[x.case].guessed}

    def _guess_again(self, stage: Stage) -> None:
        trace, controls = self._trace, self._control_runs()
        search, failed = made_up.Search(controls, self._make_cases), self._failed_guesses()
        if 0 in failed and not controls.run(trace.cases[0].inputs):
            if not (revision := search.first_case(trace.cases[0])):
                words = made_up.nothing_runs(trace.cases[0], trace.declared, failed[0].outcome.message)
                trace.stage_runs = [x for x in trace.stage_runs if x.stage is not stage]
                trace.stage_runs.append(replace(failed[0], outcome=Outcome("N/A", words)))
                self._runs.clear()
                return
            self._start_again(stage, revision)
        self._start_again(stage, search.other_sizes(trace.cases, self._failed_guesses()))

    def _start_again(self, stage: Stage, revision: made_up.Revision) -> None:
        """Load comes again too, since an engine is built for the shapes that it will get."""
        trace = self._trace
        trace.notes += revision.notes
        if revision.cases != trace.cases:
            trace.cases, self._session, self._runs = revision.cases, {}, {}
            trace.stage_runs = [x for x in trace.stage_runs if x.stage.role not in (Role.LOAD, Role.RUN)]
            self._load(self.cell.stage(registry.LOAD.name))
            self._run_cases(stage)

    def _compare(self, stage: Stage) -> None:
        trace, older = self._trace, self._older_export()
        source = ReferenceOutputs(trace, self.steps, self.references, self._outcome)
        for number, ran in self._runs.items():
            comparing = self._comparing(stage, number, source)
            try:
                reference = source.of_case(trace.cases[number], older)
            except NoReference as error:
                comparing.refuse(str(error))
                continue
            if lossy.precision(self.cell):
                comparing.with_loss(reference, self._control_runs())
            else:
                comparing.plainly(reference, ran.step.key, self._precision)

    def _comparing(self, stage: Stage, number: int, source: ReferenceOutputs) -> Comparing:
        return Comparing(
            self._trace,
            number,
            self._output(self._runs[number], "outputs", TENSORS),
            source,
            self.provider,
            lambda inputs, options: self._pass(stage, inputs, options | self._adapting(), number),
            lambda reason: self._refuse(stage, reason, number),
        )

    def _test(self, stage: Stage) -> None:
        file = self._trace.model
        if file or self.cell.model.is_only_a_test:
            self._tested = self._pass(stage, {"model": file} if file else {}, {})

    def _benchmark(self, stage: Stage) -> None:
        """Only note what is to be timed. That is done when no other step runs."""
        cell, trace = self.cell, self._trace
        done = self._tested if cell.times_test else self._runs.get(0)
        if not done or self.as_peer or (cell.has(Role.TEST) and not self._tested):
            return
        trace.timed = done.step
        if trace.model and trace.model.entry == MODEL:
            step = stage_steps.count_nodes(cell.model, self.provider.own().environment, trace.model)
            trace.operators = self._outcome(step).details.get("operators", {})

    def _older_export(self) -> exporters.OlderExport | None:
        cases = [self._trace.cases[number] for number in self._runs]
        unjudged = any(not (case.expected or case.framework) for case in cases)
        if not self.cell.model.recipe or self._has_forward or not unjudged:
            return None
        return exporters.older_export(self._trace, self._control_runs(), self.provider.own().environment)

    def _pass(
        self, stage: Stage, inputs: dict[str, Artefact], options: dict[str, Any], case: int | None = None
    ) -> _Done | None:
        """Run a stage's step and note how it ended. Gives None unless it is OK."""
        cell, cases, owner = self.cell, self._trace.cases, registry.environment_of(stage.name)
        if owner in self._refusals:
            self._refuse(stage, self._refusals[owner], case)
            return None
        provided = self._trace.provided[owner] if owner else self.provider.own()
        step = self._step(stage, provided.environment, inputs, options)
        if stage.role is Role.LOAD and cell.runtime.run_reports_load and cell.has(Role.RUN) and cases:
            run = self._step(registry.RUN, step.environment, inputs | {"inputs": cases[0].inputs}, options)
            step = replace(step, run=stage_steps.with_libraries(run, cell.model, self.sources))
        done = self._execute(step)
        self._trace.stage_runs.append(StageRun(stage, done.outcome, done.step.key, provided, case))
        return done if done.outcome.status == "OK" else None

    def _step(
        self, stage: Stage, environment: Environment, inputs: dict[str, Artefact], options: dict[str, Any]
    ) -> Step:
        cell = self.cell
        on_gpu = stage.role in (Role.LOAD, Role.RUN) and requests.needs_gpu(cell)
        device = self.steps.gpus() if on_gpu else None
        step = stage_steps.of_stage(cell, stage, environment, inputs, options, device)
        step = command_step.as_step(step, cell) if stage.role is Role.TEST else step
        if cell.repeat and stage.name in cell.repeat.stages:
            step = replace(step, repeat=cell.repeat.number, title=f"{step.title}, again")
        return step

    def _execute(self, step: Step) -> _Done:
        step = stage_steps.with_libraries(step, self.cell.model, self.sources)
        return _Done(step, self.steps.outcome(step, self.priority, self.fresh))

    def _outcome(self, step: Step) -> Outcome:
        return self._execute(step).outcome

    def _refuse(self, stage: Stage, reason: str, case: int | None = None) -> None:
        self._trace.stage_runs.append(StageRun(stage, Outcome("N/A", reason), case=case))

    def _output(self, done: _Done, name: str, entry: str) -> Artefact:
        artefact = self.steps.artefact(done.step, done.outcome, name, entry)
        assert artefact is not None
        return artefact
