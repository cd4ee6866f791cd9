"""What a search needs of an axis."""

import datetime
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from harness.spec.pins import Pin
from harness.spec.releases import Commit, Release, minor


@dataclass(frozen=True)
class Build:
    """One point of an axis."""

    label: str
    day: str | None = None
    yanked: bool = False
    pythons: Collection[str] | None = None
    """For a release on the index, the Pythons that have a wheel of it. None for any other build."""
    commit: Commit | None = None
    pin: Pin | None = None
    """What installs a build that the user did not name and the index does not have."""

    def runs_on(self, python: str) -> bool:
        return self.pythons is None or minor(python) in self.pythons


@dataclass(frozen=True)
class BuildSources:
    """Where an axis can find its builds."""

    releases: Callable[[str, datetime.date | None], list[Release]]
    commits: Callable[[str, Sequence[str]], tuple[list[str], list[Commit]]]
    pins: Sequence[Pin] = ()
    """The wheels, images and local builds that the user named, in the order given."""
    horizon: datetime.date | None = None
    """Releases after this day count as not yet published."""


class Axis(Protocol):
    def between(self, package: str, ends: Sequence[str], sources: BuildSources) -> Sequence[Build] | None:
        """The builds in order, the earliest first, or None if the ends do not lie on this axis.

        `ends` are the good and the bad label. Builds beyond them may be given too: a search looks for a
        fix among the later ones, and among the earlier ones for a good end if there is only a bad one.
        """
