"""Find out whether the newest release is fixed, and from which release on."""

import datetime
import itertools
from dataclasses import dataclass, field

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.results.format import ReleaseState
from harness.search import halving
from harness.search.releases import AxisSearch

_TRIES = 4


@dataclass(frozen=True)
class NewestRelease:
    """The newest release that was tried under one Python."""

    label: str
    python: str
    state: ReleaseState
    still_in: str | None = None
    """The last release that was seen to have the failure under this Python."""
    fixed_in: str | None = None
    """The first release that was OK after one that had the failure."""
    fixed_cell: Measured | None = field(default=None, compare=False)


@dataclass(frozen=True)
class LaterReleases:
    here: NewestRelease
    """Under the Python of the search."""
    last: str
    """The newest release of all, which may have no wheel for that Python."""
    pythons: tuple[str, ...]
    """Those that have a wheel of it."""
    horizon: datetime.date | None
    elsewhere: NewestRelease | None = None
    """That release under another Python, if it needs one and no fix was found without."""

    @property
    def newest(self) -> NewestRelease:
        return self.elsewhere or self.here


def look_for_fix(line: AxisSearch) -> LaterReleases | None:
    """None for an axis that has no releases, such as that of Pythons."""
    bad = line.change.bad
    released = {label for label, build in line.builds.items() if build.pythons is not None}
    if not released or released.isdisjoint(line.labels[line.labels.index(bad) :]):  # As after a local build.
        return None
    later = [label for label in line.labels[line.labels.index(bad) :] if label in released or label == bad]
    usable = [label for label in later if line.installable(label) or label == bad]
    if line.verdict(telling := _newest_telling(line, usable)) == OK:
        line.narrow(telling, bad, aside=True)
    tried = (label for label in usable if label in line.measured)
    still_in = [x for x in itertools.takewhile(lambda x: line.verdict(x) != OK, tried) if line.fails(x)][-1]
    here = _newest(line, usable[-1], still_in)
    pythons = tuple(sorted(line.builds[later[-1]].pythons or (), key=lambda python: int(python[2:])))
    python = None
    if not here.fixed_in and here.label != later[-1]:
        python = next(filter(line.mixer.measurements.prober.has_python, pythons), None)
    elsewhere = _under_python(line, python, later, still_in) if python else None
    return LaterReleases(here, later[-1], pythons, line.horizon, elsewhere)


def _newest_telling(line: AxisSearch, labels: list[str]) -> str:
    """A late release that is OK, or else the last that was seen to fail as the first of them does."""
    later = labels[1:]
    ok, failing = halving.latest_telling(
        len(later), lambda at: line.measure([later[at]], aside=True) == [OK], lambda at: line.fails(later[at])
    )
    return labels[1 + (failing if ok is None else ok)]


def _newest_testable(line: AxisSearch, labels: list[str]) -> str | None:
    candidates = [label for label in reversed(labels) if line.installable(label)][:_TRIES]
    return next((label for label in candidates if line.measure([label], aside=True)[0]), None)


def _newest(line: AxisSearch, label: str, still_in: str) -> NewestRelease:
    after = (later for later in line.labels[line.labels.index(still_in) :] if later in line.measured)
    fixed_in = next((later for later in after if line.verdict(later) == OK), None)
    return NewestRelease(
        label, line.python, line.state(label), still_in, fixed_in, line.measured.get(fixed_in or "")
    )


def _under_python(line: AxisSearch, python: str, later: list[str], still_in: str) -> NewestRelease:
    last = later[-1]
    for keep_versions in (True, False):
        other = line.under_python(python, keep_versions)
        other.measure([last], aside=True)
        if (state := other.state(last)) in (OK, "NG"):
            break
    line.remarks[last] = f"{other.measured[last].result.status} under Python {python}"
    # The release is the fix only if an older one fails under this Python too.
    control = _newest_testable(other, later[: later.index(still_in) + 1]) if state == OK else None
    if not control or not other.fails(control):
        return NewestRelease(last, python, state)
    other.narrow(last, control, aside=True)
    return _newest(other, last, control)
