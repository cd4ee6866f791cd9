"""The packages that differ between a good and a bad cell. A chosen one has its bad version."""

import copy
from collections.abc import Sequence
from dataclasses import replace

from harness.checks.pair import Pair
from harness.plan.cells import Cell
from harness.plan.probes import Template
from harness.plan.versions import ABSENT, INTERPRETER, MODEL, PYTHON, TOOL, Change
from harness.spec.pins import SKIP, Pin
from harness.stages import registry

# Suspects are tried in this order, which only changes how long a search takes.
_LIKELY = ({MODEL, TOOL}, registry.SIMPLIFIERS, registry.RUNTIMES, {"onnx", "torch"})


class Packages:
    def __init__(self, pair: Pair, pins: Sequence[Pin] = ()) -> None:
        """`pins` are builds that a probe may ask for, although neither cell has them."""
        self._pair, ends = pair, (pair.good, pair.bad)
        self.stated = list(dict.fromkeys(x.name for x in pair.changes if self._is_stated(x)))
        """The names of the changes that the user wrote down, unlike those that a resolution brought."""
        self.items = self.in_order([x for x in pair.changes if x.name != INTERPRETER])
        cells = [x.cell.for_search_of(pair.check.stage) for x in ends]
        self.template = Template(cells, {x.versions.model: x.cell.model for x in ends}, pins)
        self.base = pair.good.versions.filled_from(pair.bad.versions)

    def _is_stated(self, change: Change) -> bool:
        good, bad = self._pair.good.result, self._pair.bad.result
        if change.name in (MODEL, TOOL, INTERPRETER) or {change.good, change.bad} & {ABSENT, SKIP}:
            return True
        sides = (good.pins, bad.pins), (good.loading_pins, bad.loading_pins)
        return any(ours.get(change.name) != theirs.get(change.name) for ours, theirs in sides)

    def in_order(self, changes: Sequence[Change]) -> list[Change]:
        return sorted(changes, key=lambda x: (x.name not in self.stated, _likelihood(x)))

    def cell(self, chosen: Sequence[Change]) -> Cell:
        """The changed packages must have their versions. The others keep the good ones as far as they can."""
        wanted = self.base.apply(chosen, self._pair.bad.versions)
        ends = (end.cell for end in (self._pair.good, self._pair.bad) if not end.versions.diff(wanted))
        return next(ends, None) or self.template.probe(wanted, chosen)

    def under_python(self, python: str, keep_versions: bool) -> "Packages":
        """Under another Python the pins may have no wheel, so they may give way, and no date applies."""
        stages = {
            name: replace(stage, labels={**(stage.labels if keep_versions else {}), PYTHON: python})
            for name, stage in self.base.stages.items()
        }
        like = replace(self.template.cells[-1].with_setup(pins=(), as_of=None), loader=None)
        other = copy.copy(self)
        other.base = replace(self.base, stages=stages)
        other.template = replace(self.template, cells=[like], further_pins=self.template.known_pins)
        return other


def _likelihood(change: Change) -> int:
    return next((number for number, group in enumerate(_LIKELY) if change.name in group), len(_LIKELY))


def is_likely(change: Change) -> bool:
    return _likelihood(change) < len(_LIKELY)
