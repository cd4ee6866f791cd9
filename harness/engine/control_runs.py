"""Ask whether anything else loads a cell's model, or runs it on the same inputs.

A failure that our own choice of inputs or a missing library may have caused is NG only then.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

from harness.engine import stage_steps
from harness.engine.execution import InputLost
from harness.engine.references import References
from harness.engine.steps import Step
from harness.engine.store import Artefact, Outcome
from harness.engine.trace import Trace
from harness.envs.base import Environment
from harness.errors import InputError
from harness.plan.cells import Cell
from harness.stages import registry

T = TypeVar("T")


class Peer(Protocol):
    """Another cell's pipeline, whose outcomes are taken as they are."""

    def run(self) -> Trace: ...

    def is_loaded(self) -> bool: ...

    def outputs(self, inputs: Artefact) -> Artefact | None: ...


class ReferenceTooCostly(Exception):
    """The reference ran out of time or memory, so a search would take very long."""


@dataclass(frozen=True)
class ControlRuns:
    cell: Cell
    original: Artefact
    references: References
    outcome: Callable[[Step], Outcome]
    peer: Callable[[Cell], Peer]
    asks_peers: bool = True
    """False while the cell's model is being calibrated, since the other cells would then ask this one."""

    def loads_anywhere(self) -> bool:
        def ask() -> bool:
            return any(self._loading()) or any(self._loaded(self.references.peers(self.cell)))

        return self.once("load", ask)

    def runs_anywhere(self, inputs: Artefact) -> bool:
        """Whether a reference runtime, another cell or an earlier night's versions run on the inputs."""

        def ask() -> bool:
            if any(self._reference_run(x, inputs).status == "OK" for x in self._loading()):
                return True
            return any(peer.outputs(inputs) for peer in self._loaded(self.references.peers(self.cell)))

        return self.once(("run", inputs.digest), ask)

    def runs_under_a_few(self, inputs: Artefact) -> bool:
        """As `runs_anywhere`, but quicker: it tries only the oldest reference and the matrix's two ends."""
        if oldest := next(self._loading(), None):
            outcome = self._reference_run(oldest, inputs)
            if outcome.starved:
                raise ReferenceTooCostly
            if outcome.status == "OK":
                return True
        return any(peer.outputs(inputs) for peer in self._loaded(self.references.ends(self.cell)))

    def once(self, question: Hashable, ask: Callable[[], T]) -> T:
        """All the cells of a model share one answer."""
        model, answers = self.cell.model, self.references.answers
        key = model.name, model.variant, self.original.digest, self.asks_peers, question
        try:
            answer: T = answers.get(key, ask)
        except InputLost:
            answers.forget(key)
            raise
        return answer

    def _loading(self) -> Iterator[Environment]:
        for environment in self.references.candidates(self.cell.model.name):
            step = stage_steps.reference_load(self.cell.model, environment, self.original)
            if self.outcome(step).status == "OK":
                yield environment

    def _reference_run(self, environment: Environment, inputs: Artefact) -> Outcome:
        return self.outcome(stage_steps.reference_run(self.cell.model, environment, self.original, inputs))

    def _loaded(self, cells: list[Cell]) -> Iterator[Peer]:
        for cell in cells if self.asks_peers else ():
            with contextlib.suppress(InputError):  # An earlier night's model need not fit today's files.
                peer = self.peer(cell.up_to(registry.LOAD.name))
                peer.run()
                if peer.is_loaded():
                    yield peer
