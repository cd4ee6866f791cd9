"""Follow the smallest change that gives a failure to the releases that bring it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.checks.check import OK
from harness.checks.pair import Pair
from harness.plan.versions import MODEL, PYTHON, TOOL, Change
from harness.probing.measurements import Measurements
from harness.regressions.effort import Effort
from harness.regressions.findings import Finding, NeverWorked, SearchLog, Together
from harness.search import days
from harness.search.culprits import SmallestChange, first_cause
from harness.search.lines import Boundary, Transition
from harness.search.mixing import Mixer
from harness.search.releases import AxisSearch
from harness.spec.pins import SKIP, label_order


@dataclass
class ReleaseSearch:
    log: SearchLog
    effort: Effort

    def at_boundary(self, mixer: Mixer, boundary: Boundary | None, lines_left: int) -> list[Finding]:
        """Other packages may have moved across a package's boundary too, and one of them may be the cause."""
        cause = first_cause(mixer)
        return self.follow(mixer, cause, boundary, lines_left) if cause else [Finding.ambiguous(mixer.pair)]

    def follow(
        self, mixer: Mixer, cause: SmallestChange, known: Boundary | None, lines_left: int
    ) -> list[Finding]:
        """`known` is a boundary whose releases need no further search."""
        measurements = mixer.measurements
        if any(change.name == TOOL for change in cause.needed):
            return [Finding.ambiguous(cause.pair)]
        if len(cause.needed) > 1:
            return [self._together(mixer, cause, known, lines_left)]
        if not cause.needed:
            return self._inseparable(mixer.within(cause.pair), known, lines_left)
        ((change, pair),) = cause.needed.items()
        if known and known.is_about(change):
            return [_blame(known, pair)]
        if found := self._along(mixer.within(pair), change, lines_left):
            return found
        if change.good == SKIP:
            return [Finding.of(pair, NeverWorked(simplifier=change.name))]
        return [_blame(_between(measurements, change, pair), pair)]

    def _inseparable(self, mixer: Mixer, known: Boundary | None, lines_left: int) -> list[Finding]:
        """The changes could only be installed together. Releases in between may come apart."""
        pair = mixer.pair
        named = [change for change in pair.changes if change.name == self.log.named]
        if known and any(map(known.is_about, named)):
            return [_blame(known, pair)]
        if edited := [change for change in pair.changes if change.name == MODEL]:  # A recipe states its pins.
            return [_blame(_between(mixer.measurements, edited[0], pair), pair)]
        if not known and not named and lines_left and (nearer := days.narrow(mixer)):
            return self.at_boundary(mixer.within(nearer), None, lines_left)
        first = [] if known else named or mixer.items
        found = self._along(mixer, first[0], lines_left) if first else []
        return found or [Finding.ambiguous(pair)]

    def _along(self, mixer: Mixer, change: Change, lines_left: int) -> list[Finding]:
        """The findings at the boundaries of the change's releases; none if those cannot be searched."""
        line = self._narrowed(mixer, change) if lines_left else None
        return self.at_transitions(line, self.of_interest(line), lines_left) if line else []

    def of_interest(self, line: AxisSearch) -> list[Transition]:
        """The transitions around the run of NG releases that the bad end lies in."""
        place, bad = line.labels.index, line.change.bad

        def is_asked(transition: Transition) -> bool:
            # A later release may fail only beside the old packages, which is not what the user asked about.
            is_beyond = line.is_upwards and place(transition.bad) > place(bad)
            is_same = transition.pair.failure.same_as(line.mixer.pair.failure)
            return bad in transition.window and (is_same or not is_beyond)

        found = [x for x in line.transitions() if self.effort.every_release or is_asked(x)]
        return sorted(found, key=lambda transition: transition.is_fix == line.is_upwards)

    def at_transitions(
        self, line: AxisSearch, transitions: Sequence[Transition], lines_left: int
    ) -> list[Finding]:
        found = []
        for transition in transitions:
            mixer = line.mixer.within(transition.pair)
            is_asked = line.is_upwards and not transition.is_fix and line.change.bad in dict(transition.run)
            for finding in self.at_boundary(mixer, line.boundary_at(transition), lines_left - 1):
                cause = finding.cause
                if (
                    is_asked
                    and isinstance(cause, Boundary)
                    and cause.change == Change(line.package, transition.good, transition.bad)
                ):
                    finding = replace(finding, evidence=replace(finding.evidence, line=line))
                found.append(finding)
        return found

    def _narrowed(self, mixer: Mixer, change: Change) -> AxisSearch | None:
        line = AxisSearch.of(mixer, change, self.effort.horizon)
        if not line:
            return None
        self.log.lines.append(line)
        line.measure([label for label in (change.good, change.bad) if label != SKIP])
        good = line.older_good(change.bad) if change.good == SKIP else change.good
        if not good or line.verdict(good) != OK or not line.fails(change.bad):
            return None
        if self.effort.every_release:
            line.measure([label for label in line.labels if line.installable(label)])
        line.narrow(good, change.bad)
        return line

    def _together(
        self, mixer: Mixer, cause: SmallestChange, known: Boundary | None, lines_left: int
    ) -> Finding:
        """Each package is searched with the earlier ones at their first bad releases."""
        boundaries: list[Boundary] = []
        narrowed: list[Change] = []
        shown = cause.pair
        for change, pair in cause.needed.items():
            boundary = replace(known, pairs=(pair,)) if known and known.is_about(change) else None
            if not boundary and lines_left:
                others = [other for other in (*cause.pair.changes, *narrowed) if other != change]
                ends = mixer.pair_of(mixer.measure(others), mixer.measure([*others, change]))
                boundary = self._first_bad(mixer, ends, change)
                shown = boundary.pairs[0] if boundary else shown
            boundaries.append(boundary or _between(mixer.measurements, change, pair))
            narrowed.append(change.to(boundaries[-1].bad))
        return Finding.of(shown, Together(tuple(boundaries)))

    def _first_bad(self, mixer: Mixer, ends: Pair, change: Change) -> Boundary | None:
        if ends.good.verdict(ends.check) != OK or not ends.bad.fails_like(mixer.pair.failure, ends.check):
            return None
        if not (line := self._narrowed(mixer.within(ends), change)):
            return None
        own = (x for x in line.transitions() if change.bad in dict(x.run) and len(x.pair.changes) == 1)
        return next(map(line.boundary_at, own), None)


def _blame(boundary: Boundary, pair: Pair) -> Finding:
    """The finding for a boundary, with all else in which its two cells differ."""
    moved = tuple(change for change in pair.changes if change.name != boundary.package)
    finding = Finding.of(pair, replace(boundary, pairs=(pair,), moved=moved))
    good, bad = pair.good.versions.stages, pair.bad.versions.stages
    brought = {
        name: label
        for stage in (
            stage for change in pair.changes for stage in change.stages if stage in good and stage in bad
        )
        for name, label in bad[stage].labels.items()
        if name not in good[stage].labels and name != boundary.package and not boundary.is_fix
    }
    return replace(finding, others=replace(finding.others, brought=brought))


def _between(measurements: Measurements, change: Change, pair: Pair) -> Boundary:
    """The boundary between a change's two ends, with all the releases between them untested."""
    good, bad = label_order(change.good), label_order(change.bad)
    if change.name == MODEL or not good or not bad:
        return Boundary(change.name, change.good, change.bad, (pair,))
    listing = {} if change.name == PYTHON else measurements.days(change.name, [change.good, change.bad])
    return Transition(good[0] > bad[0], change.good, change.bad, pair).as_boundary(change.name, listing)
