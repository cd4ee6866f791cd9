"""Search along one axis, with every other package at the good side's version."""

import copy
import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.axes import registry as axes
from harness.axes.base import Build, BuildSources
from harness.axes.releases import ReleaseDays
from harness.checks.check import OK, Verdict
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.plan.cells import Cell
from harness.plan.versions import PYTHON, Change
from harness.results.format import ReleasePoint, ReleaseState
from harness.search import halving, lines
from harness.search.lines import Boundary, Transition
from harness.search.mixing import Mixer
from harness.spec.pins import SKIP
from harness.spec.releases import minor
from harness.words import counted


@dataclass
class AxisSearch:
    """An axis's builds in order, and what has been measured on them."""

    mixer: Mixer
    change: Change
    builds: dict[str, Build]
    horizon: datetime.date | None
    measured: dict[str, Measured] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)
    is_under_another_python: bool = False

    @classmethod
    def of(cls, mixer: Mixer, change: Change, horizon: datetime.date | None) -> "AxisSearch | None":
        """None if no axis has the change's two ends."""
        ends = [x for x in (change.good, change.bad) if x != SKIP]
        measurements, prober = mixer.measurements, mixer.measurements.prober
        sources = BuildSources(prober.releases, prober.commits, measurements.named_builds, horizon)
        if not (builds := axes.builds(change.name, ends, sources)):
            return None
        line = cls(mixer, change, {build.label: build for build in builds}, horizon)
        measurements.name_builds(build.pin for build in builds if build.pin)
        measurements.release_days.setdefault(change.name, line.days)
        return line

    @property
    def package(self) -> str:
        return self.change.name

    @property
    def python(self) -> str:
        pythons = (self.mixer.packages.base.stages[stage].labels.get(PYTHON) for stage in self.change.stages)
        return minor(next(filter(None, pythons), ""))

    @property
    def days(self) -> ReleaseDays:
        return {label: build.day for label, build in self.builds.items()}

    @property
    def labels(self) -> list[str]:
        """The builds that may be tried. A yanked one counts only if it is an end."""
        ends = self.change.good, self.change.bad
        return [label for label, build in self.builds.items() if label in ends or not build.yanked]

    @property
    def is_upwards(self) -> bool:
        """Whether the bad end is the later one."""
        good, bad = self.change.good, self.change.bad
        return good == SKIP or self.labels.index(good) < self.labels.index(bad)

    def installable(self, label: str) -> bool:
        return self.builds[label].runs_on(self.python)

    def measure(self, labels: Sequence[str], aside: bool = False) -> list[Verdict]:
        cells = [self._cell(label) for label in labels]
        self.measured.update(zip(labels, self.mixer.measurements.measure(cells, aside), strict=True))
        return [self.verdict(label) for label in labels]

    def _cell(self, label: str) -> Cell:
        """Beyond the two ends, as in the search for a fix, the other packages may go beyond theirs too."""
        cell, order = self.mixer.packages.cell([self.change.to(label)]), list(self.builds)
        ends = [order.index(x) for x in (self.change.good, self.change.bad) if x != SKIP]
        is_between = min(ends) <= order.index(label) <= max(ends) and not self.is_under_another_python
        return self.mixer.between_the_ends(cell) if is_between else cell

    def verdict(self, label: str) -> Verdict:
        return self.measured[label].verdict(self.mixer.pair.check)

    def fails(self, label: str) -> bool:
        """Whether the release was measured to have the failure that the search is about."""
        return self.measured[label].fails_like(self.mixer.pair.failure, self.mixer.pair.check)

    def state(self, label: str) -> ReleaseState:
        verdict = self.verdict(label)
        if isinstance(verdict, Failure):
            return "NG" if self.fails(label) else "other"
        return verdict or "untestable"

    def older_good(self, bad: str) -> str | None:
        """An OK release before `bad`, looked for in steps that double."""
        older = [label for label in self.labels[: self.labels.index(bad)] if self.installable(label)][::-1]
        steps = [older[2**power - 1] for power in range(len(older).bit_length())] + older[-1:]
        return next((label for label in steps if self.measure([label]) == [OK]), None)

    def narrow(self, good: str, bad: str, aside: bool = False) -> None:
        """Halve the releases between two that have been measured. `good` may be the newer."""
        labels, prober = self.labels, self.mixer.measurements.prober
        ends = labels.index(good), labels.index(bad)
        path = labels[min(ends) : max(ends) + 1][:: 1 if ends[0] < ends[1] else -1]
        path = [label for label in path if self.installable(label) or label in self.measured]
        seen = [self.mixer.pair.failure]

        def token(verdict: Verdict) -> halving.Mark:
            if not isinstance(verdict, Failure):
                return verdict
            seen.append(verdict)
            return next(failure.signature for failure in seen if failure.same_as(verdict))

        def probe(chosen: Sequence[int]) -> list[halving.Mark]:
            return [token(verdict) for verdict in self.measure([path[at] for at in chosen], aside)]

        def progress(gap: Sequence[int]) -> None:
            span = " to ".join(dict.fromkeys((path[gap[0]], path[gap[-1]])))
            prober.say(f"{self.package}: {span} left, about {counted(halving.probes_left(gap), 'run')} more")

        known = {at: token(self.verdict(label)) for at, label in enumerate(path) if label in self.measured}
        halving.narrow(known, probe, 1 if self.mixer.pair.bad.cell.is_serial else prober.width, progress)

    def under_python(self, python: str, keep_versions: bool) -> "AxisSearch":
        mixer = copy.copy(self.mixer)
        mixer.packages = mixer.packages.under_python(python, keep_versions, self.horizon)
        return replace(self, mixer=mixer, measured={}, is_under_another_python=True)

    def transitions(self) -> list[Transition]:
        points = [(label, self.measured[label]) for label in self.labels if label in self.measured]
        return lines.transitions(points, self.mixer.pair.check)

    def boundary_at(self, transition: Transition) -> Boundary:
        boundary = transition.as_boundary(self.package, self.days)
        good, bad = self.builds[transition.good].commit, self.builds[transition.bad].commit
        if not good or not bad:
            return boundary
        return replace(
            boundary, hashes=(good.hash, bad.hash), subject=(good if boundary.is_fix else bad).subject
        )

    def picture(self) -> list[ReleasePoint]:
        """Every release from the oldest that was tried to the newest that exists."""
        labels = list(self.builds)
        return [self._point(label) for label in labels[min(map(labels.index, self.measured)) :]]

    def _point(self, label: str) -> ReleasePoint:
        day = self.builds[label].day
        if label in self.measured:
            verdict, state, note = self.verdict(label), self.state(label), ""
            cell, order = self.measured[label], list(self.measured).index(label) + 1
            if isinstance(verdict, Failure) and verdict.at_import:
                state, note = "untestable", "it does not import"
            elif comparison := cell.comparison(self.mixer.pair.check):
                note = f"{comparison.ratio:.2f} times the baseline"
            return ReleasePoint(version=label, date=day, state=state, order=order, cell=cell.id, note=note)
        if self.installable(label):
            note = "" if label in self.labels else "yanked"
            return ReleasePoint(version=label, date=day, state="not tried", note=note)
        note = "; ".join(filter(None, [f"no wheel for Python {self.python}", self.remarks.get(label)]))
        return ReleasePoint(version=label, date=day, state="untestable", note=note)
