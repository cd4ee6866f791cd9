"""A package's releases on the index, with the user's own wheels among them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from harness.axes.base import Build, BuildSources
from harness.spec.pins import as_version, label_order, pin_of
from harness.spec.releases import Release, as_installed

ReleaseDays = dict[str, str | None]
"""A package's labels in order, each with the day of its release."""


class Releases:
    def between(self, package: str, ends: Sequence[str], sources: BuildSources) -> list[Build] | None:
        if not all(pin_of(package, label, sources.pins) for label in ends):
            return None
        releases = sources.releases(package, sources.horizon)
        listing = {x.version: x for x in releases if x.existed(sources.horizon) or x.version in ends}
        return [
            Build(x, day, listing[x].yanked, listing[x].wheels) if x in listing else Build(x)
            for x, day in days_of(releases, ends).items()
            if x in listing or x in ends
        ]


def days_of(releases: Sequence[Release], labels: Iterable[str]) -> ReleaseDays:
    """The releases, with `labels` among them. Builds of one version stay in the order of `labels`.

    A pre-release counts only if it is among `labels`, or lies between two of them that lead to it.
    """
    found: ReleaseDays = dict.fromkeys(labels)
    wanted = {
        *found,
        *(x.version for x in as_installed(releases) if not x.prerelease or _is_on_the_way(x, found)),
    }
    found |= {x.version: str(x.day) if x.day else None for x in releases if x.version in wanted}
    return {label: found[label] for label in sorted(found, key=lambda x: (label_order(x) or ())[:1])}


def _is_on_the_way(prerelease: Release, labels: Iterable[str]) -> bool:
    """Whether it lies between two pre-releases, or between a label and a pre-release of its own version."""
    ours, named = as_version(prerelease.version), sorted(filter(None, map(as_version, labels)))
    for ends in itertools.pairwise(named):
        if ours and ends[0] < ours < ends[1]:
            early = [x for x in ends if x.is_prerelease]
            return len(early) == 2 or any(x.release == ours.release for x in early)
    return False


def rank(label: str, days: ReleaseDays) -> Any:
    """A key that sorts labels, or None for one that has no place on the axis, such as `skip`."""
    place = list(days).index(label) if label in days else None
    if not all(map(label_order, days)):  # Images have only their listed order.
        return place
    order = label_order(label)
    return order and (order[0], -1 if place is None else place)
