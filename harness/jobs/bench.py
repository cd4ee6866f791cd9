"""The cells that a search measures, kept in their order."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.engine.session import Engine
from harness.jobs import commands, holds
from harness.plan.cells import Cell
from harness.results.format import CellResult


@dataclass(frozen=True)
class Measured:
    cell: Cell
    result: CellResult


class Bench:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.measured: dict[str, Measured] = {}
        self.aside: set[str] = set()
        """The ids of cells that answer a further question, such as whether there is a fix."""

    def measure_all(self, cells: Sequence[Cell], aside: bool = False) -> list[Measured]:
        new = list({cell.id: cell for cell in cells if cell.id not in self.measured}.values())
        finished: dict[str, CellResult] = {}
        try:
            self.engine.measure_all(new, lambda result: finished.update({result.id: result}))
        finally:  # After Ctrl-C too.
            for cell in (cell for cell in new if cell.id in finished):
                self._note(cell, finished[cell.id], aside)
        return [self.measured[cell.id] for cell in cells]

    def _note(self, cell: Cell, result: CellResult, aside: bool) -> None:
        update = {"command": commands.explain_command(cell, result), "position": len(self.measured)}
        self.measured[cell.id] = Measured(cell, result.model_copy(update=update))
        if aside:
            self.aside.add(cell.id)

    def measure(self, cell: Cell, aside: bool = False) -> Measured:
        return self.measure_all([cell], aside)[0]

    def versions(self, measured: Measured) -> dict[str, dict[str, str]]:
        return holds.resolved(measured.result, self.engine.environments)

    def results(self, aside: bool) -> list[CellResult]:
        return [x.result for key, x in self.measured.items() if (key in self.aside) == aside]
