"""What an index says about one release, and under which Pythons a file installs."""

import datetime
import functools
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

OWN_PYTHON = "{}.{}".format(*sys.version_info)
PYPI = "https://pypi.org/simple"
_MINORS = range(6, 21)


@dataclass(frozen=True)
class Release:
    version: str
    day: datetime.date | None
    """Of its first upload; None where the index gives no dates."""
    yanked: bool
    prerelease: bool
    wheels: dict[str, datetime.date | None]
    """The Pythons (`3.10`) under which it installs here, each with the day of its file's upload."""
    parts: tuple[str, ...] = ()
    """Where the release is only a source stub: the packages that hold its wheels."""
    parts_version: str = ""
    """Their version, which is not always the stub's."""
    from_source: tuple[str, ...] = ()
    """The Pythons for which it has only an sdist."""
    compiled: bool = False
    """Whether it has a wheel for one platform only, on any platform."""
    hashes: tuple[str, ...] = ()
    """How the sha256 of each of its files begins."""

    @property
    def number(self) -> str:
        """The version without a local part: 2.6.0 for 2.6.0+cpu."""
        return self.version.partition("+")[0]

    @property
    def regular(self) -> bool:
        return not self.yanked and not self.prerelease

    def runs_on(self, python: str) -> bool:
        return minor(python) in self.wheels

    def needs_build(self, python: str) -> bool:
        return minor(python) in self.from_source

    def has_any_of(self, hashes: Iterable[str]) -> bool:
        return any(x.startswith(self.hashes) for x in hashes)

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
            hashes=tuple({*first.hashes, *release.hashes}),
        )
    return list(found.values())


@dataclass(frozen=True)
class Commit:
    hash: str
    day: str
    parents: tuple[str, ...]
    subject: str


def as_installed(releases: Iterable[Release]) -> list[Release]:
    """For each number, the build that `==` installs: the highest with a wheel. `releases` are in order."""
    found: dict[str, Release] = {}
    for release in releases:
        if release.wheels or release.number not in found:
            found[release.number] = release
    return list(found.values())


@functools.cache
def platforms() -> frozenset[str]:
    return frozenset({"any", *tags.platform_tags()})


def pythons_for(wheel: str, requires_python: str | None = None) -> list[str]:
    """The Pythons under which a wheel of this file name installs on this platform."""
    try:
        offered = parse_wheel_filename(wheel)[3]
    except (InvalidWheelFilename, InvalidVersion):
        return []
    minors: set[int] = set()
    for tag in offered:
        found = re.fullmatch(r"(cp|py)3(\d*)", tag.interpreter)
        if found and tag.platform in platforms() and not tag.abi.endswith("t"):
            lowest = int(found[2] or 0)
            minors |= {*range(lowest, _MINORS.stop)} if found[1] == "py" or tag.abi == "abi3" else {lowest}
    return [f"3.{minor}" for minor in sorted(minors & admitted(requires_python))]


@functools.cache
def admitted(requires_python: str | None) -> frozenset[int]:
    try:
        return frozenset(minor for minor in _MINORS if f"3.{minor}.99" in SpecifierSet(requires_python or ""))
    except InvalidSpecifier:
        return frozenset(_MINORS)


def minor(python: str) -> str:
    return ".".join(python.split(".")[:2])
