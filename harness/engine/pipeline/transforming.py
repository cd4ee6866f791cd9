"""The stages that take a model's file without running it."""

from harness.engine.cell_run import CellRun
from harness.engine.pipeline import cases, made_up
from harness.engine.store import MODEL
from harness.stages.base import Stage


def transform(run: CellRun, stage: Stage) -> None:
    if file := run.trace.model:
        trace, inputs = run.trace, {"model": file}
        trace.taken[stage.name] = file
        inputs |= {"script": run.sources.code(stage.sources, run.cell.model.where)} if stage.sources else {}
        inputs |= made_up.calibration(run) if stage.calibrates else {}
        done = run.perform(stage, inputs, {})
        trace.model = run.output(done, "model", MODEL) if done else None
        if trace.model and stage.cuts and run.facts.cuts_at_new_tensors:
            trace.original = trace.model
            trace.notes.append("the untouched model lacks the tensors of the cut, so compare begins there")
            cases.prepare(run)


def check(run: CellRun, stage: Stage) -> None:
    if file := run.trace.model:
        run.perform(stage, {"model": file}, {})
