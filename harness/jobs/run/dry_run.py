"""Say what a run would do. Environments are resolved; none is built and no step runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.engine.session import Engine
from harness.plan.cells import Cell
from harness.results.format import CellResult


@dataclass(frozen=True)
class Forecast:
    cells: list[CellResult]
    """A cell's status counts only if none of its steps is to run."""
    steps: dict[str, tuple[str, bool]]
    """By key, the title and whether it is cached."""

    def state(self, cell: CellResult) -> str:
        waiting = [x.stage for x in cell.stages if x.step and not self.steps[x.step][1]]
        if waiting:
            return "to run: " + ", ".join(dict.fromkeys(waiting))
        return f"N/A: {cell.message}" if cell.status == "N/A" else f"cached, {cell.status}"


def forecast(engine: Engine, cells: Sequence[Cell]) -> Forecast:
    engine.check_files(cells)
    results = [measured.result for measured in engine.measure(cells)]
    steps = engine.steps
    in_order = dict.fromkeys([*(x.step for cell in results for x in cell.stages if x.step), *steps.titles])
    return Forecast(results, {key: (steps.titles[key], key not in steps.planned) for key in in_order})
