"""Take one cell through its stages."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.engine.store import TENSORS, Artefact
from harness.engine.trace import Trace
from harness.errors import Unavailable
from harness.pipeline import custom_operators, judging, running, source, transforming
from harness.pipeline.context import CellRun
from harness.plan import requests
from harness.stages import registry
from harness.stages.base import Role, Stage

_BY_ROLE: dict[Role, Callable[[CellRun, Stage], None]] = {
    Role.SOURCE: source.export,
    Role.TRANSFORM: transforming.transform,
    Role.CHECK: transforming.check,
    Role.LOAD: running.load,
    Role.RUN: running.run_model,
    Role.COMPARE: judging.compare,
    Role.TEST: judging.test,
    Role.BENCHMARK: judging.note_benchmark,
}


@dataclass(frozen=True)
class Pipeline:
    context: CellRun

    def run(self) -> Trace:
        run, cell, trace = self.context, self.context.cell, self.context.trace
        for stage in requests.environment_stages(cell):
            try:
                trace.provided[stage.name] = run.provider.provide(requests.request(cell, stage))
            except Unavailable as error:
                run.refusals[stage.name] = str(error)
        if cell.model.missing:
            run.refuse((*cell.stages, registry.LOAD)[0], cell.model.missing)
            return trace
        if cell.model.path:
            source.read(run)
        for stage in cell.stages:
            _BY_ROLE[stage.role](run, stage)
        if trace.original and not run.as_peer:
            trace.stage_runs = custom_operators.excused(trace.stage_runs, run.control_runs().loads_anywhere)
        return trace

    def is_loaded(self) -> bool:
        return bool(self.context.session)

    def outputs(self, inputs: Artefact) -> Artefact | None:
        """What the loaded model gives for the inputs, if it runs on them."""
        run = self.context
        done = run.perform(registry.RUN, run.session | {"inputs": inputs}, running.about_the_model(run))
        return run.output(done, "outputs", TENSORS) if done else None
