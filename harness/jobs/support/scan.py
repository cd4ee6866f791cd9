"""Which of a package's releases to try, and what the statuses so far say of all of them."""

import itertools
from collections.abc import Collection, Mapping, Sequence

from packaging.version import Version

from harness.results.format import Status

Statuses = Mapping[str, Status]


def _series(release: str) -> str:
    version = Version(release)
    return f"{version.major}.{version.minor}"


def first_choice(releases: Sequence[str], also: Collection[str] = ()) -> list[str]:
    """The oldest release, and the newest patch of each minor release."""
    chosen = {*releases[:1], *{_series(x): x for x in releases}.values(), *also}
    return [release for release in releases if release in chosen]


def next_choice(releases: Sequence[str], measured: Statuses) -> list[str]:
    """The middle of each stretch whose two ends differ."""
    places = [at for at, release in enumerate(releases) if release in measured]
    edges = (x for x in itertools.pairwise(places) if measured[releases[x[0]]] != measured[releases[x[1]]])
    return [releases[(low + high) // 2] for low, high in edges if high - low > 1]


def working(releases: Sequence[str], measured: Statuses) -> list[str]:
    """Those that were OK, and the untried ones between two of those."""
    places = [at for at, release in enumerate(releases) if release in measured]
    found = {release for release in measured if measured[release] == "OK"}
    for low, high in itertools.pairwise(places):
        found.update(releases[low:high] if found >= {releases[low], releases[high]} else ())
    return [release for release in releases if release in found]


def specifier(releases: Sequence[str], works: Sequence[str]) -> str:
    """It admits just `works` of the releases, and later ones if the newest works. Empty if none does."""
    if not works:
        return ""
    first, after = releases.index(works[0]), releases.index(works[-1]) + 1
    alive = set(map(_series, works))
    holes = (x if _series(x) in alive else f"{_series(x)}.*" for x in releases[first:after] if x not in works)
    cap = [f"<{release}" for release in releases[after : after + 1]]
    return ",".join([f">={works[0]}", *(f"!={hole}" for hole in dict.fromkeys(holes)), *cap])
