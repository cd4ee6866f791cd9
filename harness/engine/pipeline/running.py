"""Load a cell's model, and run it on each set of inputs."""

from dataclasses import replace

from harness.engine import stage_steps
from harness.engine.cell_run import CellRun
from harness.engine.control_runs import ControlRuns
from harness.engine.pipeline import made_up
from harness.engine.step import Step
from harness.engine.store import Outcome
from harness.engine.trace import StageRun
from harness.stages import registry
from harness.stages.base import Role, Stage


def load(run: CellRun, stage: Stage) -> None:
    cell, file, options = run.cell, run.trace.model, run.about_the_model()

    def with_first_run(step: Step) -> Step:
        """Where a run begins with the same work, one process does both."""
        if not (cell.runtime.run_reports_load and cell.has(Role.RUN) and run.trace.cases):
            return step
        first = run.step(
            registry.RUN, step.environment, step.inputs | {"inputs": run.trace.cases[0].inputs}, options
        )
        return replace(step, run=stage_steps.with_libraries(first, cell.model, run.sources))

    done = run.attempt(stage, {"model": file}, options, adapt=with_first_run) if file else None
    if not file or not done or done.outcome.status != "OK":
        return
    run.session = {"model": file}
    if run.cell.runtime.builds_engine:
        engine = run.steps.artefact(done.step, done.outcome, "engine", "engine.plan")
        run.session = {"engine": engine or file}


def run_model(run: CellRun, stage: Stage) -> None:
    if run.session and not run.trace.cases:
        run.refuse(stage, f"there are no inputs to run it with: {run.facts.no_inputs}")
    _run_cases(run, stage)
    if _failed_guesses(run):
        _guess_again(run, stage)


def _run_cases(run: CellRun, stage: Stage) -> None:
    for number, case in enumerate(run.trace.cases if run.session else ()):
        inputs = run.session | {"inputs": case.inputs}
        if done := run.perform(stage, inputs, run.about_the_model(), number):
            run.runs[number] = done


def _failed_guesses(run: CellRun) -> dict[int, StageRun]:
    """By case, the failed runs on inputs whose sizes we chose."""
    runs = (x for x in run.trace.stage_runs if x.stage.role is Role.RUN and x.outcome.status == "NG")
    return {x.case: x for x in runs if x.case is not None and run.trace.cases[x.case].guessed}


def _guess_again(run: CellRun, stage: Stage) -> None:
    trace, controls = run.trace, ControlRuns(run)
    failed = _failed_guesses(run)
    if 0 in failed and not controls.runs_anywhere(trace.cases[0].inputs):
        if not (revision := made_up.first_case(controls, trace.cases[0])):
            words = made_up.nothing_runs(trace.cases[0], trace.declared, failed[0].outcome.message)
            trace.stage_runs = [x for x in trace.stage_runs if x.stage is not stage]
            trace.stage_runs.append(replace(failed[0], outcome=Outcome("N/A", words)))
            run.runs.clear()
            return
        _start_again(run, stage, revision)
    _start_again(run, stage, made_up.other_sizes(controls, trace.cases, _failed_guesses(run)))


def _start_again(run: CellRun, stage: Stage, revision: made_up.Revision) -> None:
    """Load comes again too, since an engine is built for the shapes that it will get."""
    trace = run.trace
    trace.notes += revision.notes
    if revision.cases != trace.cases:
        trace.cases, run.session, run.runs = revision.cases, {}, {}
        trace.stage_runs = [x for x in trace.stage_runs if x.stage.role not in (Role.LOAD, Role.RUN)]
        load(run, run.cell.stage(registry.LOAD.name))
        _run_cases(run, stage)
