"""Measure probes between a good and a bad cell: the good one's versions, with some of the changes made."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from harness.checks.check import OK
from harness.checks.clues import Clues
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.parts.packages import Packages
from harness.plan.cells import Cell
from harness.plan.versions import ABSENT, PYTHON, Change, Versions
from harness.probing.measurements import Measurements
from harness.spec.pins import as_version
from harness.spec.setup import Setup
from harness.words import listed


class Mixer:
    def __init__(self, measurements: Measurements, pair: Pair, ends: Pair | None = None) -> None:
        """`ends` are the two cells that the search began with, if those are others."""
        self.measurements, self.pair, self._ends = measurements, pair, ends or pair
        self.packages = Packages(pair, measurements.named_builds)
        self.items = self.packages.items
        self._watched = pair.watched | {x.name for x in self.items if ABSENT in (x.good, x.bad)}

    def within(self, pair: Pair) -> "Mixer":
        """For two cells that this search has come to."""
        return Mixer(self.measurements, pair, self._ends)

    @functools.cached_property
    def clues(self) -> Clues:
        return self.measurements.prober.clues(self.pair.bad, self.pair.failure)

    def missed(self, among: Sequence[Change]) -> list[Change]:
        """The loss of a package that the error names, with the changes of those that used to need it."""
        prober, good = self.measurements.prober, self.pair.good
        gone = {change.name for change in among if change.bad == ABSENT}
        names = [name for name in prober.clues(good, self.pair.failure).named if name in gone] if gone else []
        names += [user for name in names for user in prober.dependents(good, name)]
        return [change for change in among if change.name in names]

    def pair_of(self, good: Measured, bad: Measured) -> Pair:
        return Pair(good, bad, self.pair.check, self._watched)

    def made(self, versions: Versions) -> list[Change]:
        """How these versions really differ from the good cell's."""
        return self.pair.good.versions.diff(versions, self._watched)

    def would_make(self, cell: Cell) -> list[Change]:
        return self.made(self.measurements.prober.resolve(cell))

    def cell(self, chosen: Sequence[Change]) -> Cell:
        return self.between_the_ends(self.packages.cell(chosen))

    def between_the_ends(self, cell: Cell) -> Cell:
        """The probe, in which a package that has to give way stays between its versions at the two ends."""
        asked = {pin.package for pin in (*cell.setup.searched, *cell.loading.searched)}
        bounds = tuple(f"{x}>={low},<={high}" for x, (low, high) in self._spans.items() if x not in asked)

        def bounded(setup: Setup) -> Setup:
            return replace(setup, exact=tuple(replace(stage, bounds=bounds) for stage in setup.exact))

        return replace(cell, setup=bounded(cell.setup), loader=cell.loader and bounded(cell.loader))

    @functools.cached_property
    def _spans(self) -> dict[str, tuple[Version, Version]]:
        """Of the packages that both ends have as plain releases."""
        good, bad = self._ends.good.versions, self._ends.bad.versions
        names = {name for stage in good.stages.values() for name in stage.labels if bad.labels_of(name)}
        found = {}
        for name in sorted(names - {PYTHON}):
            labels = good.labels_of(name) | bad.labels_of(name)
            versions = [x for x in map(as_version, labels) if x and not x.local]
            if len(versions) == len(labels):
                found[name] = min(versions), max(versions)
        return found

    def measure(self, changes: Sequence[Change]) -> Measured:
        return self._measure(self.cell(changes), aside=not changes)

    def _measure(self, cell: Cell, aside: bool = False) -> Measured:
        if cell not in self.measurements:
            chosen = {pin.package for pin in (*cell.setup.searched, *cell.loading.searched)}
            changes = sorted(
                self.packages.in_order(self.would_make(cell)), key=lambda x: x.name not in chosen
            )
            made = listed((f"{x.name} {x.bad}".strip() for x in changes), 4) or "nothing changed"
            self.measurements.prober.say(f"looking for the package: the good versions with {made}")
        return self.measurements.one(cell, aside)

    def has_failure(self, cell: Cell) -> bool:
        return self._measure(cell).fails_like(self.pair.failure, self.pair.check)

    def fails(self, changes: Sequence[Change]) -> bool:
        return self.has_failure(self.cell(changes))

    def passes(self, changes: Sequence[Change]) -> bool:
        return self.measure(changes).verdict(self.pair.check) == OK
