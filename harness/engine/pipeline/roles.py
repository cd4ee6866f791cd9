"""Take one cell through its stages."""

from collections.abc import Callable

from harness.engine.cell_run import CellRun
from harness.engine.control_runs import ControlRuns
from harness.engine.pipeline import command, custom_operators, running, source, transforming
from harness.engine.pipeline.comparing import constant_outputs
from harness.engine.pipeline.timing import sampling
from harness.errors import Unavailable
from harness.plan import needs
from harness.stages import registry
from harness.stages.base import Role, Stage

_BY_ROLE: dict[Role, Callable[[CellRun, Stage], None]] = {
    Role.SOURCE: source.export,
    Role.TRANSFORM: transforming.transform,
    Role.CHECK: transforming.check,
    Role.LOAD: running.load,
    Role.RUN: running.run_model,
    Role.COMPARE: constant_outputs.compare,
    Role.TEST: command.test,
    Role.BENCHMARK: sampling.note,
}


def take_through(run: CellRun) -> CellRun:
    cell, trace = run.cell, run.trace
    for stage in needs.environment_stages(cell):
        try:
            trace.provided[stage.name] = run.provider.provide(needs.of_stage(cell, stage))
        except Unavailable as error:
            run.refusals[stage.name] = str(error)
    if cell.model.missing:
        run.refuse((*cell.stages, registry.LOAD)[0], cell.model.missing)
        return run
    if cell.model.path:
        source.read(run)
    for stage in cell.stages:
        _BY_ROLE[stage.role](run, stage)
    if trace.original and not run.as_peer:
        trace.stage_runs = custom_operators.excused(trace.stage_runs, ControlRuns(run).loads_anywhere)
    return run
