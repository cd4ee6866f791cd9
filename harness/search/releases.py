"""Search along one package's releases, with every other package at the good side's version."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.checks.measured import OK, Measured, Verdict
from harness.checks.signatures import Failure
from harness.judges.speed import timing
from harness.plan.versions import PYTHON, Change
from harness.results.format import ReleasePoint, ReleaseState
from harness.search import halving, lines
from harness.search.lines import Boundary
from harness.search.mixing import Mixer
from harness.search.prober import ReleaseDays
from harness.spec.pins import SKIP, label_order, pin_of
from harness.spec.releases import Release, minor


@dataclass
class Line:
    """A package's releases in order, and what has been measured on them."""

    mixer: Mixer
    change: Change
    days: ReleaseDays
    listing: dict[str, Release] = field(default_factory=dict)
    measured: dict[str, Measured] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, mixer: Mixer, change: Change, horizon: datetime.date | None) -> "Line | None":
        """None if the change is not one from a release to another, or from none to a release."""
        package, ends = change.name, [x for x in (change.good, change.bad) if x != SKIP]
        if package == PYTHON:
            low, high = sorted(int(label.split(".")[1]) for label in ends)
            labels = [*ends, *(f"3.{number}" for number in range(low + 1, high))]
            return cls(mixer, change, dict.fromkeys(sorted(labels, key=lambda x: label_order(x) or ())))
        pins = [pin_of(package, label, mixer.template.known_pins) for label in ends]
        if not all(pins):
            return None
        if any(pin and pin.image for pin in pins):
            listed = [pin.label for pin in mixer.images if pin.package == package]
            return cls(mixer, change, dict.fromkeys([*listed, *ends]))
        releases = mixer.measurements.prober.releases(package, horizon)
        listing = {x.version: x for x in releases if x.existed(horizon) or x.version in ends}
        days = mixer.measurements.days(package, ends)
        return cls(mixer, change, {x: day for x, day in days.items() if x in listing or x in ends}, listing)

    @property
    def package(self) -> str:
        return self.change.name

    @property
    def python(self) -> str:
        pythons = (self.mixer.base.stages[stage].labels.get(PYTHON) for stage in self.change.stages)
        return minor(next(filter(None, pythons), ""))

    @property
    def labels(self) -> list[str]:
        """The releases that may be tried. A yanked one counts only if it is an end."""
        ends = self.change.good, self.change.bad
        return [x for x in self.days if x in ends or x not in self.listing or self.listing[x].regular]

    def installable(self, label: str) -> bool:
        return label not in self.listing or self.listing[label].runs_on(self.python)

    def measure(self, labels: Sequence[str], aside: bool = False) -> list[Verdict]:
        cells = [self.mixer.cell([self.change.to(label)]) for label in labels]
        self.measured.update(zip(labels, self.mixer.measurements.measure(cells, aside), strict=True))
        return [self.verdict(label) for label in labels]

    def verdict(self, label: str) -> Verdict:
        return self.measured[label].verdict(self.mixer.pair.check)

    def fails(self, label: str) -> bool:
        """Whether the release was measured to have the failure that the search is about."""
        return self.measured[label].fails_like(self.mixer.pair.failure, self.mixer.pair.check)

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

        def token(verdict: Verdict) -> halving.Verdict:
            if not isinstance(verdict, Failure):
                return verdict
            seen.append(verdict)
            return next(failure.signature for failure in seen if failure.same_as(verdict))

        def probe(chosen: Sequence[int]) -> list[halving.Verdict]:
            return [token(verdict) for verdict in self.measure([path[at] for at in chosen], aside)]

        def progress(gap: Sequence[int]) -> None:
            span = " to ".join(dict.fromkeys((path[gap[0]], path[gap[-1]])))
            prober.say(f"{self.package}: {span} left, about {halving.probes_left(gap)} more to try")

        known = {at: token(self.verdict(label)) for at, label in enumerate(path) if label in self.measured}
        halving.narrow(known, probe, 1 if self.mixer.pair.bad.cell.is_serial else prober.width, progress)

    def under_python(self, python: str, keep_versions: bool) -> "Line":
        return replace(self, mixer=self.mixer.under_python(python, keep_versions), measured={})

    def boundaries(self) -> list[Boundary]:
        points = [(label, self.measured[label]) for label in self.labels if label in self.measured]
        return lines.boundaries(points, self.mixer.pair.check)

    def in_window(self, boundary: Boundary, label: str) -> bool:
        """Whether the boundary belongs to the run of NG releases that `label` lies in."""
        assert boundary.window is not None
        first, at, last = map(self.labels.index, (boundary.window.first_bad, label, boundary.window.last_bad))
        return first <= at <= last

    def picture(self) -> list[ReleasePoint]:
        """Every release from the oldest that was tried to the newest that exists."""
        labels = list(self.days)
        return [self._point(label) for label in labels[min(map(labels.index, self.measured)) :]]

    def _point(self, label: str) -> ReleasePoint:
        day = self.days[label]
        if label in self.measured:
            verdict, order = self.verdict(label), list(self.measured).index(label) + 1
            state: ReleaseState = "NG" if self.fails(label) else "other"
            state = state if isinstance(verdict, Failure) else verdict or "untestable"
            cell = self.measured[label]
            found = timing.comparison(cell, self.mixer.pair.check)
            note = f"{found.ratio:.2f} times the baseline" if found else ""
            point = ReleasePoint(version=label, date=day, state=state, order=order, cell=cell.id, note=note)
            if isinstance(verdict, Failure) and verdict.at_import:
                return point.model_copy(update={"state": "untestable", "note": "it does not import"})
            return point
        if self.installable(label):
            note = "" if label in self.labels else "yanked"
            return ReleasePoint(version=label, date=day, state="not tried", note=note)
        note = "; ".join(filter(None, [f"no wheel for Python {self.python}", self.remarks.get(label)]))
        return ReleasePoint(version=label, date=day, state="untestable", note=note)
