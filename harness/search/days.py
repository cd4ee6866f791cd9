"""Search packages that cannot move alone by date: each day has a set that someone could have installed."""

import datetime
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from harness import files
from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.plan.cells import Cell
from harness.plan.versions import PYTHON, Change
from harness.search import halving
from harness.search.mixing import Mixer
from harness.spec.pins import as_version
from harness.words import counted, listed

_Releases = list[tuple[datetime.date, Version]]


def narrow(mixer: Mixer) -> Pair | None:
    """The last day that is OK and the first that has the failure. None unless fewer releases lie between
    those.
    """
    pair = mixer.pair
    releases = {change: _releases(mixer, change) for change in mixer.items}
    days = sorted({day for own in releases.values() for day, _ in own})
    if len(days) < 2 or not all(releases.values()) or pair.bad.cell.loader:
        return None
    # The bad end may have been held back, so it stands after the last day.
    measured = {0: pair.good, len(days) + 1: pair.bad}

    def mark(cell: Measured) -> halving.Mark:
        verdict = cell.verdict(pair.check)
        return "NG" if cell.fails_like(pair.failure, pair.check) else OK if verdict == OK else None

    def probe(chosen: Sequence[int]) -> list[halving.Mark]:
        cells = [_on(mixer, days[at - 1], releases) for at in chosen]
        measured.update(zip(chosen, mixer.measurements.measure(cells), strict=True))
        return [mark(measured[at]) or ("other" if measured[at].faults else None) for at in chosen]

    def progress(gap: Sequence[int]) -> None:
        names, left = listed((x.name for x in releases), 4), counted(halving.probes_left(gap), "run")
        span = f"{days[gap[0] - 1]} to {days[gap[-1] - 1]}"
        mixer.measurements.prober.say(f"{names} move together: {span} left, about {left} more")

    known = halving.narrow({0: OK, len(days) + 1: "NG"}, probe, progress=progress)
    good = max(at for at in known if known[at] == OK)
    bad = min(at for at in known if at > good and known[at] == "NG")
    found = mixer.pair_of(measured[good], measured[bad])
    return found if found.changes and found.changes != pair.changes else None


def _releases(mixer: Mixer, change: Change) -> _Releases:
    """Those after the good version, up to the bad one. Empty unless the change is an upgrade with dates."""
    good, bad = as_version(change.good), as_version(change.bad)
    if change.name == PYTHON or not good or not bad:
        return []
    listing = mixer.measurements.prober.releases(change.name, datetime.date.min)
    dated = ((x.day, as_version(x.version)) for x in listing if x.regular)
    return [(day, version) for day, version in dated if day and version and good < version <= bad]


def _on(mixer: Mixer, day: datetime.date, releases: dict[Change, _Releases]) -> Cell:
    """The resolver chooses among the day's releases, since the newest of each need not fit together."""
    newest = {x: max(out) for x in releases if (out := [version for at, version in releases[x] if at <= day])}
    names, cell = {x.name for x in newest}, mixer.packages.template.probe(mixer.packages.base)
    exact = tuple(
        replace(stage, preferred=tuple(pin for pin in stage.preferred if pin.package not in names))
        for stage in cell.setup.exact
    )
    bounds = (f"{x.name}>={x.good},<={version}" for x, version in newest.items())
    cell = cell.with_setup(exact=exact, constraints=(*cell.setup.constraints, *bounds), as_of=day)
    return mixer.between_the_ends(replace(cell, origin=files.digest([cell.origin, str(day)])[:16]))
