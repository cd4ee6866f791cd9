"""What an index says about one release."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Release:
    version: str
    day: datetime.date | None
    """Of its first upload; None where the index gives no dates."""
    yanked: bool
    prerelease: bool
    wheels: dict[str, datetime.date | None]
    """The Pythons (`3.10`) that have a wheel on this platform, each with the day of its upload."""
    parts: tuple[str, ...] = ()
    """Where the release is only a source stub: the packages that hold its wheels."""
    parts_version: str = ""
    """Their version, which is not always the stub's."""

    @property
    def number(self) -> str:
        """The version without a local part: 2.6.0 for 2.6.0+cpu."""
        return self.version.partition("+")[0]

    @property
    def regular(self) -> bool:
        return not self.yanked and not self.prerelease

    def runs_on(self, python: str) -> bool:
        return minor(python) in self.wheels

    def existed(self, as_of: datetime.date | None) -> bool:
        return as_of is None or self.day is None or self.day <= as_of


def by_number(releases: Iterable[Release]) -> list[Release]:
    """One release for each number, with the wheels of all its builds, since `==1.0` matches 1.0+cpu too."""
    found: dict[str, Release] = {}
    for release in releases:
        first = found.get(release.number, release)
        found[release.number] = replace(
            first,
            version=release.number,
            day=first.day or release.day,
            yanked=first.yanked and release.yanked,
            wheels=release.wheels | first.wheels,
        )
    return list(found.values())


def as_installed(releases: Iterable[Release]) -> list[Release]:
    """For each number, the build that `==` installs: the highest with a wheel. `releases` are in order."""
    found: dict[str, Release] = {}
    for release in releases:
        if release.wheels or release.number not in found:
            found[release.number] = release
    return list(found.values())


def minor(python: str) -> str:
    return ".".join(python.split(".")[:2])
