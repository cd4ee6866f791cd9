"""Say what a run would do. Environments are resolved; none is built and no step runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from harness.engine.engine import Engine
from harness.plan.cells import Cell
from harness.report import pivot
from harness.results.format import CellResult
from harness.words import headline, listed

_MOST_STATES = 8
_KINDS = {"make": "make inputs", "list": "list weights"}
"""A step is counted by the first word of its title."""


@dataclass(frozen=True)
class Forecast:
    cells: list[CellResult]
    """A cell's status counts only if none of its steps is to run."""
    steps: dict[str, tuple[str, bool]]
    """By key, the title and whether it is cached."""
    notes: Sequence[str]

    def state(self, cell: CellResult) -> str:
        waiting = [x.stage for x in cell.stages if x.step and not self.steps[x.step][1]]
        if waiting:
            return "to run: " + ", ".join(dict.fromkeys(waiting))
        return f"N/A: {cell.message}" if cell.status == "N/A" else f"cached, {cell.status}"

    def summary(self) -> list[str]:
        """A few lines, however large the matrix is."""
        labels: dict[str, dict[str, None]] = {"models": dict.fromkeys(cell.model for cell in self.cells)}
        for name, label in (item for cell in self.cells for item in pivot.headings(cell).items()):
            labels.setdefault(name, {})[label] = None
        states = Counter(headline(self.state(cell)) for cell in self.cells)
        steps = Counter((title.split()[0], cached) for title, cached in self.steps.values())
        kinds = dict.fromkeys(kind for kind, _ in steps)
        return [
            *(f"{name}: {listed(found)}" for name, found in labels.items()),
            "",
            "Cells:",
            *(f"  {number:>5}  {state}" for state, number in states.most_common(_MOST_STATES)),
            *["         and others"] * (len(states) > _MOST_STATES),
            "",
            "Steps:",
            *(f"  {_KINDS.get(x, x):<12}{steps[x, False]} to run, {steps[x, True]} cached" for x in kinds),
        ]


def forecast(engine: Engine, cells: Sequence[Cell], notes: Sequence[str]) -> Forecast:
    engine.check_files(cells)
    results = [measured.result for measured in engine.measure(cells)]
    steps = engine.planned_steps()
    in_order = dict.fromkeys([*(x.step for cell in results for x in cell.stages if x.step), *steps])
    return Forecast(results, {key: steps[key] for key in in_order}, notes)
