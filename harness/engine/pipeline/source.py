"""Get a cell's model: read its file, or export it."""

from collections.abc import Callable
from dataclasses import replace

from harness.engine import stage_steps
from harness.engine.cell_run import CellRun
from harness.engine.pipeline import cases
from harness.engine.store import MODEL, ORT_MODEL, Artefact
from harness.errors import InputError
from harness.plan import needs
from harness.stages.base import Role, Stage


def read(run: CellRun) -> None:
    _naming_the_model(run, lambda: _read_file(run))


def export(run: CellRun, stage: Stage) -> None:
    _naming_the_model(run, lambda: _export(run, stage))


def _naming_the_model(run: CellRun, action: Callable[[], None]) -> None:
    """A worker that finds fault with the user's input does not know where the model was named."""
    where = run.cell.model.where
    try:
        action()
    except InputError as error:
        raise (
            error if str(error).startswith(where) else InputError(f"{where}: {error}", error.hint)
        ) from None


def _read_file(run: CellRun) -> None:
    model = run.cell.model
    assert model.path is not None
    file = run.sources.model(model.path, model.where)
    run.trace.source = file.digest
    if file.entry == ORT_MODEL:
        _read_signature(run, file)
    _begin_with(run, file, has_cases=False)


def _read_signature(run: CellRun, file: Artefact) -> None:
    """Only onnxruntime reads an .ort file, so it has to say what inputs the model takes."""
    cell = run.cell
    for stage in needs.environment_stages(cell):
        if stage.role in (Role.TRANSFORM, Role.CHECK) or cell.runtime.builds_engine:
            run.refusals[stage.name] = "an .ort file can only be loaded and run, by onnxruntime"
    for environment in run.references.candidates(cell.model.name) if cell.has(Role.RUN) else ():
        done = run.execute(stage_steps.reference_load(cell.model, environment, file, "signature"))
        if done.outcome.status == "OK":
            run.facts.signature = {"signature": done.outcome.details}
            return


def _export(run: CellRun, stage: Stage) -> None:
    model = run.cell.model
    run.trace.source = run.sources.recipe(model).digest
    if done := run.perform(stage, *stage_steps.recipe_call(model, run.sources)):
        is_whole = not model.between and not any(x.cuts for x in run.cell.stages)
        run.facts.has_forward = is_whole and done.outcome.details.get("has_forward", False)
        if is_whole:
            cases.read_cases(run, done, with_framework=True)
        _begin_with(run, run.output(done, "model", MODEL), has_cases=is_whole)


def _begin_with(run: CellRun, file: Artefact, has_cases: bool) -> None:
    cell = run.cell
    if run.stand_in:
        run.trace.original = run.trace.model = run.stand_in.model
        if not has_cases:
            cases.prepare(run)
        run.trace.cases = run.stand_in.cases
        return
    if cell.model.between and file.size:  # In a dry run, an export has no file to cut yet.
        file = run.sources.part(file, cell.model)
    run.trace.original = run.trace.model = file
    transforms = [stage for stage in cell.stages if stage.role is Role.TRANSFORM]
    for stage in (x for x in transforms if x.cuts and file.size):
        ends = (tuple(cell.tool_options(stage).get(key, ())) for key in ("inputs", "outputs"))
        try:  # The same part of the untouched model gives the inputs and the reference.
            file = run.sources.part(file, replace(cell.model, between=(next(ends), next(ends))))
        except InputError:
            if stage is transforms[0]:
                raise
            run.facts.cuts_at_new_tensors = True
            return
    run.trace.original = file
    if not has_cases:
        cases.prepare(run)
