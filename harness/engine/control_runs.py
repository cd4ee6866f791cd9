"""Ask whether anything else loads a cell's model, or runs it on the same inputs.

A failure that our own choice of inputs or a missing library may have caused is NG only then.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from harness.engine import stage_steps
from harness.engine.cell_run import CellRun
from harness.engine.execution import InputLost
from harness.engine.store import Artefact, Outcome
from harness.envs.base import Environment
from harness.plan.cells import Cell

T = TypeVar("T")


class ReferenceTooCostly(Exception):
    """The reference ran out of time or memory, so a search would take very long."""


@dataclass(frozen=True)
class ControlRuns:
    run: CellRun
    asks_peers: bool = True
    """False while the cell's model is being calibrated, since the other cells would then ask this one."""

    def loads_anywhere(self) -> bool:
        return self.once("load", lambda: any(self._loading()) or any(self._loaded(self.run.references.peers)))

    def runs_anywhere(self, inputs: Artefact) -> bool:
        """Whether a reference runtime, another cell or an earlier night's versions run on the inputs."""

        def ask() -> bool:
            if any(self._reference_run(x, inputs).status == "OK" for x in self._loading()):
                return True
            return any(peer.outputs_for(inputs) for peer in self._loaded(self.run.references.peers))

        return self.once(("run", inputs.digest), ask)

    def runs_under_a_few(self, inputs: Artefact) -> bool:
        """As `runs_anywhere`, but quicker: it tries only the oldest reference and the matrix's two ends."""
        if oldest := next(self._loading(), None):
            outcome = self._reference_run(oldest, inputs)
            if outcome.starved:
                raise ReferenceTooCostly
            if outcome.status == "OK":
                return True
        return any(peer.outputs_for(inputs) for peer in self._loaded(self.run.references.ends))

    def once(self, question: Hashable, ask: Callable[[], T]) -> T:
        """All the cells of a model share one answer."""
        model, answers = self.run.cell.model, self.run.references.answers
        key = model.name, model.variant, self.run.original.digest, self.asks_peers, question
        try:
            answer: T = answers.get(key, ask)
        except InputLost:
            answers.forget(key)
            raise
        return answer

    def _loading(self) -> Iterator[Environment]:
        run, model = self.run, self.run.cell.model
        for environment in run.references.candidates(model.name):
            if run.outcome(stage_steps.reference_load(model, environment, run.original)).status == "OK":
                yield environment

    def _reference_run(self, environment: Environment, inputs: Artefact) -> Outcome:
        run = self.run
        return run.outcome(stage_steps.reference_run(run.cell.model, environment, run.original, inputs))

    def _loaded(self, others: Callable[[Cell], list[Cell]]) -> Iterator[CellRun]:
        return self.run.loaded_peers(others(self.run.cell) if self.asks_peers else ())
