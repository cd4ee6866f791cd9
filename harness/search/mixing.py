"""Probes between a good and a bad cell: the good one's versions, with some of the changes made."""

import copy
from collections.abc import Sequence
from dataclasses import replace

from harness.checks.measured import OK, Measured, Pair
from harness.plan.cells import Cell
from harness.plan.probes import Template
from harness.plan.versions import ABSENT, INTERPRETER, MODEL, PYTHON, TOOL, Change, Versions
from harness.search.prober import Measurements
from harness.spec.pins import SKIP, Pin
from harness.stages import registry
from harness.stages.base import Role
from harness.words import listed

# Suspects are tried in this order, which only changes how long a search takes.
_LIKELY = ({MODEL, TOOL}, registry.SIMPLIFIERS, registry.RUNTIMES, {"onnx", "torch"})


class Mixer:
    def __init__(self, measurements: Measurements, pair: Pair, images: Sequence[Pin] = ()) -> None:
        self.measurements, self.pair, self.images = measurements, pair, images
        ends = pair.good, pair.bad
        self.stated = list(dict.fromkeys(x.name for x in pair.changes if self._is_stated(x)))
        """The names of the changes that the user wrote down, unlike those that a resolution brought."""
        self.changes = self.in_order([x for x in pair.changes if x.name != INTERPRETER])
        is_timed = registry.role_of(pair.check.end) is Role.BENCHMARK
        self.template = Template(
            [x.cell if is_timed else x.cell.untimed() for x in ends],
            {x.versions.model: x.cell.model for x in ends},
            images,
        )
        self.base = pair.good.versions.filled_from(pair.bad.versions)
        self.watched = pair.watched | {x.name for x in self.changes if ABSENT in (x.good, x.bad)}

    def _is_stated(self, change: Change) -> bool:
        good, bad = self.pair.good.result, self.pair.bad.result
        if change.name in (MODEL, TOOL, INTERPRETER) or {change.good, change.bad} & {ABSENT, SKIP}:
            return True
        sides = (good.pins, bad.pins), (good.loading_pins, bad.loading_pins)
        return any(ours.get(change.name) != theirs.get(change.name) for ours, theirs in sides)

    def in_order(self, changes: Sequence[Change]) -> list[Change]:
        return sorted(changes, key=lambda x: (x.name not in self.stated, likelihood(x)))

    def of(self, pair: Pair) -> "Mixer":
        return Mixer(self.measurements, pair, self.images)

    def pair_of(self, good: Measured, bad: Measured) -> Pair:
        return Pair(good, bad, self.pair.check, self.watched)

    def made(self, versions: Versions) -> list[Change]:
        """How these versions really differ from the good cell's."""
        return self.pair.good.versions.diff(versions, self.watched)

    def versions(self, changes: Sequence[Change]) -> Versions:
        return self.base.apply(changes, self.pair.bad.versions)

    def cell(self, changes: Sequence[Change]) -> Cell:
        """The changed packages must have their versions. The others keep the good ones as far as they can."""
        wanted = self.versions(changes)
        ends = (end.cell for end in (self.pair.good, self.pair.bad) if not end.versions.diff(wanted))
        return next(ends, None) or self.template.probe(wanted, changes)

    def measure(self, changes: Sequence[Change]) -> Measured:
        cell = self.cell(changes)
        if cell not in self.measurements:
            made = (
                listed((f"{x.name} {x.bad}" for x in changes), 4) or "nothing changed, in a new environment"
            )
            self.measurements.prober.say(f"trying the good versions with {made}")
        return self.measurements.one(cell, aside=not changes)

    def fails(self, changes: Sequence[Change]) -> bool:
        return self.measure(changes).fails_like(self.pair.failure, self.pair.check)

    def passes(self, changes: Sequence[Change]) -> bool:
        return self.measure(changes).verdict(self.pair.check) == OK

    def under_python(self, python: str, keep_versions: bool) -> "Mixer":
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


def likelihood(change: Change) -> int:
    return next((number for number, group in enumerate(_LIKELY) if change.name in group), len(_LIKELY))


def is_likely(change: Change) -> bool:
    return likelihood(change) < len(_LIKELY)
