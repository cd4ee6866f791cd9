"""The stages that hand a cell to a judge: compare, the user's test, and benchmark."""

from packaging.utils import canonicalize_name

from harness.checks.measured import CommandOutput
from harness.engine import stage_steps
from harness.engine.store import MODEL, TENSORS, WRITTEN
from harness.judges.command import execution
from harness.judges.outputs import exporters, lossy
from harness.judges.outputs.comparing import OutputComparison
from harness.judges.outputs.reference_outputs import NoReference, ReferenceOutputs
from harness.pipeline.context import CellRun
from harness.stages.base import Role, Stage


def compare(run: CellRun, stage: Stage) -> None:
    trace, older = run.trace, _older_export(run)
    source = ReferenceOutputs(trace, run.steps, run.references, run.outcome)
    for number, ran in run.runs.items():
        comparing = _comparing(run, stage, number, source)
        try:
            reference = source.of_case(trace.cases[number], older)
        except NoReference as error:
            comparing.refuse(str(error))
            continue
        if lossy.precision(run.cell):
            comparing.with_loss(reference, run.control_runs())
        else:
            comparing.without_loss(reference, ran.step.key, run.facts.precision)


def _comparing(run: CellRun, stage: Stage, number: int, source: ReferenceOutputs) -> OutputComparison:
    return OutputComparison(
        run.trace,
        number,
        run.output(run.runs[number], "outputs", TENSORS),
        source,
        run.provider,
        lambda inputs, options: run.perform(stage, inputs, options | run.adapting(), number),
        lambda reason: run.refuse(stage, reason, number),
    )


def _older_export(run: CellRun) -> exporters.OlderExport | None:
    cases = [run.trace.cases[number] for number in run.runs]
    unjudged = any(not (case.expected or case.framework) for case in cases)
    if not run.cell.model.recipe or run.facts.has_forward or not unjudged:
        return None
    return exporters.older_export(run.trace, run.control_runs(), run.provider.own().environment)


def test(run: CellRun, stage: Stage) -> None:
    trace, user_test = run.trace, run.cell.model.test
    if not user_test or not (trace.model or run.cell.model.is_only_a_test):
        return
    inputs = {"model": trace.model} if trace.model else {}
    done = run.attempt(
        stage, inputs, {}, adapt=lambda step: execution.as_step(step, run.cell, run.snapshot(user_test))
    )
    if done:
        trace.stage_runs[-1:] = execution.by_test(trace.stage_runs[-1])
        outcome, is_ok = done.outcome, trace.stage_runs[-1].outcome.status == done.outcome.status == "OK"
        written = run.steps.artefact(done.step, outcome, WRITTEN, "") if WRITTEN in outcome.outputs else None
        folder = run.steps.path(written) if written and run.steps.scheduler else None
        trace.output = CommandOutput(
            outcome.details.get("printed"), folder, outcome.tests.get("durations", {})
        )
        copies, installed = (
            map(canonicalize_name, outcome.details.get("copies", ())),
            done.step.environment.info.packages,
        )
        trace.shadowed = {name: installed[name] for name in copies if name in installed}
        run.tested = done if is_ok else None


def note_benchmark(run: CellRun, stage: Stage) -> None:
    """Only note what is to be timed. That is done when no other step runs."""
    cell, trace = run.cell, run.trace
    done = run.tested if cell.times_test else run.runs.get(0)
    if not done or run.as_peer or (cell.has(Role.TEST) and not run.tested):
        return
    trace.timed = done.step
    if trace.model and trace.model.entry == MODEL:
        step = stage_steps.count_nodes(cell.model, run.provider.own().environment, trace.model)
        trace.operators = run.outcome(step).details.get("operators", {})
