"""The packages that differ between a good and a bad cell. A chosen one has its bad version."""

import copy
import datetime
from collections.abc import Collection, Sequence
from dataclasses import replace

from harness.checks.pair import Pair
from harness.plan.cells import Cell
from harness.plan.probes import Template
from harness.plan.versions import ABSENT, INTERPRETER, MODEL, PYTHON, TOOL, Change
from harness.spec.pins import SKIP, Pin


class Packages:
    def __init__(self, pair: Pair, named_builds: Collection[Pin]) -> None:
        self._pair, ends = pair, (pair.good, pair.bad)
        self.stated = list(dict.fromkeys(x.name for x in pair.changes if self._is_stated(x)))
        """The names of the changes that the user wrote down, unlike those that a resolution brought."""
        self.items = self.in_order([x for x in pair.changes if x.name != INTERPRETER])
        cells = [x.cell.for_search_of(pair.check.stage) for x in ends]
        self.template = Template(cells, {x.versions.model: x.cell.model for x in ends}, named_builds)
        self.base = pair.good.versions.filled_from(pair.bad.versions)
        self._beside = [self.base, pair.bad.versions.filled_from(pair.bad.versions)]

    def _is_stated(self, change: Change) -> bool:
        good, bad = self._pair.good.result, self._pair.bad.result
        if change.name in (MODEL, TOOL, INTERPRETER) or {change.good, change.bad} & {ABSENT, SKIP}:
            return True
        sides = (good.pins, bad.pins), (good.loading_pins, bad.loading_pins)
        return any(ours.get(change.name) != theirs.get(change.name) for ours, theirs in sides)

    def in_order(self, changes: Sequence[Change]) -> list[Change]:
        return sorted(changes, key=lambda x: (x.name not in self.stated, x.likelihood))

    def cell(self, chosen: Sequence[Change]) -> Cell:
        """The changed packages must have their versions. The others keep the good ones as far as they can."""
        wanted = self.base.apply(chosen, self._pair.bad.versions)
        ends = self._pair.good, self._pair.bad
        same = (end.cell for end in ends if not end.versions.diff(wanted))
        return next(same, None) or self.template.probe(wanted, chosen, self._beside)

    def under_python(self, python: str, keep_versions: bool, day: datetime.date | None) -> "Packages":
        """Without `keep_versions`, all that the user did not pin is resolved anew, as of `day`."""
        stages = {
            name: replace(stage, labels={**(stage.labels if keep_versions else {}), PYTHON: python})
            for name, stage in self.base.stages.items()
        }
        cells = [replace(cell.with_setup(as_of=day), loader=None) for cell in self.template.cells]
        other = copy.copy(self)
        other.base = replace(self.base, stages=stages)
        other._beside = self._beside if keep_versions else []
        other.template = replace(self.template, cells=cells)
        return other
