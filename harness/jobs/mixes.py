"""Environments between a good and a bad one: some changes made, the others held back."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from harness.analysis import drift
from harness.analysis.reach import MODEL, model_label
from harness.jobs import holds
from harness.jobs.bench import Bench, Measured
from harness.plan.cells import PRODUCING, Cell
from harness.spec import tools
from harness.spec.pins import SKIP, Pin
from harness.spec.setup import Hold, Setup

TOOL = "the choice of tools"
"""Like `MODEL`, a change that is not a package's release."""


@dataclass(frozen=True)
class Change:
    package: str
    good: str
    bad: str
    stages: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Where it differs, and how. `good` and `bad` are those of the last."""

    @property
    def shown(self) -> tuple[str, str]:
        return drift.over_stages(self.stages) if self.stages else (self.good, self.bad)


class Mixer:
    def __init__(self, bench: Bench, good: Measured, bad: Measured) -> None:
        self.good, self.bad = good, bad
        self._good, self._bad = bench.versions(good), bench.versions(bad)
        setups = [x for end in (good, bad) for x in (end.cell.setup, end.cell.loader) if x]
        self.pins = [pin for setup in setups for pin in (*setup.pins, *setup.frozen)]
        self.changes = {x.package: x for x in sorted(self._changes(), key=_likelihood)}
        stated = [
            {x.package: x.label for x in (*end.cell.setup.frozen, *end.cell.setup.pins)}
            for end in (good, bad)
        ]
        self.stated = [x for x in stated[0] | stated[1] if stated[0].get(x) != stated[1].get(x)]
        self.unused = [
            Change(x, stated[0][x], stated[1][x])
            for x in self.stated
            if x not in self.changes and x in stated[0].keys() & stated[1]
        ]

    def _changes(self) -> list[Change]:
        good, bad = self.good.cell, self.bad.cell
        found: dict[str, Change] = {}
        one_sided = set(self.good.result.install) ^ set(self.bad.result.install)
        for stage in drift.stages_behind(self.bad.result):
            if stage in self._good and stage in self._bad:
                for name, pair in drift.differences(self._good[stage], self._bad[stage], one_sided).items():
                    earlier = found[name].stages if name in found else {}
                    found[name] = Change(name, *pair, {**earlier, stage: pair})
        for ours, theirs in {(good.side(x), bad.side(x)) for x in ("export", "load")}:
            for pin in theirs.pins:
                if (other := ours.pin(pin.package)) and (pin.image or other.image) and other != pin:
                    found[pin.package] = Change(pin.package, other.label, pin.label)
            if ours.python != theirs.python:
                found["python"] = Change("python", ours.python, theirs.python)
            if ours.runtime != theirs.runtime:
                found[TOOL] = Change(TOOL, ours.runtime, theirs.runtime)
        if (tool := bad.setup.simplifier) and not good.setup.simplifier and "simplify" in self._bad:
            pair = SKIP, self._bad["simplify"].get(tool, "")
            found[tool] = Change(tool, *pair, {"simplify": pair})
        elif good.setup.simplifier != bad.setup.simplifier:
            found[TOOL] = Change(TOOL, good.setup.simplifier or SKIP, bad.setup.simplifier or SKIP)
        if self.good.result.source != self.bad.result.source:
            found[MODEL] = Change(MODEL, model_label(self.good.result), model_label(self.bad.result))
        return list(found.values())

    def cell(self, chosen: Collection[str], at: Mapping[str, Pin] | None = None) -> Cell:
        """The good end with the `chosen` changes made, and the packages in `at` at those releases."""
        good, bad = self.good.cell, self.bad.cell
        moving = {*chosen, *(at or {})}
        setup = self._setup("export", moving, at or {})
        loader = self._setup("load", moving, at or {}) if bad.loader else None
        return replace(
            bad, model=bad.model if MODEL in moving else good.model, setup=setup, loader=loader, slot=""
        )

    def _setup(self, side: str, moving: set[str], at: Mapping[str, Pin]) -> Setup:
        """`side` is one of the stages that the setup is for."""
        good, bad = self.good.cell.side(side), self.bad.cell.side(side)
        ours, theirs = ({pin.package: replace(pin, floating=False) for pin in x.pins} for x in (good, bad))
        pins = {
            name: pin
            for name, pin in ours.items()
            if theirs.get(name) == pin or (pin.image and name not in moving)
        }
        pins |= {
            name: at.get(name, pin)
            for name, pin in theirs.items()
            if name in moving and ours.get(name) != pin
        }

        stages = self._good.keys() | self._bad.keys()
        soft = holds.holds_of(
            {x: self._bad.get(x, {}) | self._good.get(x, {}) for x in sorted(stages)}, self.pins
        )
        firm = []
        for change in (self.changes[name] for name in sorted(moving - pins.keys())):
            for stage, (_, label) in change.stages.items():
                pin = at.get(change.package) or holds.as_pin(change.package, label, self.pins)
                if pin and (not self.bad.cell.loader or (stage in PRODUCING) == (side in PRODUCING)):
                    firm.append(Hold(stage, pin, firm=True))
        if bad.isolated:  # Its one environment has to be the same for every stage.
            firm = [
                Hold(stage, pin, firm=True)
                for pin in dict.fromkeys(x.pin for x in firm)
                for stage in sorted(stages)
            ]

        tooling = bad if TOOL in moving or bad.simplifier in moving else good
        python = at["python"].version if "python" in at else (bad if "python" in moving else good).python
        return replace(
            bad,
            python=python if good.python != bad.python else bad.python,
            pins=tuple(pins.values()),
            frozen=(),
            install=tuple(
                x
                for x in dict.fromkeys(good.install + bad.install)
                if x in (bad if x in moving else good).install
            ),
            constraints=tuple(text for text in bad.constraints if text in good.constraints),
            as_of=good.as_of and bad.as_of and max(good.as_of, bad.as_of),
            simplifier=tooling.simplifier,
            skipped=tooling.skipped,
            runtime=(bad if TOOL in moving else good).runtime,
            environment="",
            interpreter="",
            holds=(*soft, *firm),
        )


def _likelihood(change: Change) -> int:
    """The order in which suspects are tried, which only changes how long the search takes."""
    groups = ({MODEL, TOOL}, tools.SIMPLIFIERS, tools.RUNTIMES, {"onnx", "torch"})
    return next((number for number, group in enumerate(groups) if change.package in group), len(groups))
