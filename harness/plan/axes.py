"""Look an axis's values up among the releases."""

import datetime
import difflib
from dataclasses import dataclass, replace
from typing import Protocol

from packaging.specifiers import SpecifierSet

from harness.errors import InputError, nearest
from harness.plan.commits import at_commit
from harness.spec.pins import (
    NEWEST,
    SKIP,
    AxisValue,
    Choice,
    ImagePin,
    InstalledPin,
    LocatedPin,
    Pin,
    ReleasePin,
    as_version,
)
from harness.spec.releases import Release, by_number
from harness.stages import registry

_COMMON = (*sorted(registry.UNDER_TEST), "torch", "torchvision", "numpy", "protobuf")


class Catalogue(Protocol):
    def releases(self, package: str, until: datetime.date | None = None) -> list[Release]: ...

    def release(self, package: str, version: str) -> Release | None: ...

    def last_seen(self, package: str) -> list[Release]: ...


@dataclass(frozen=True)
class AxisPoint:
    """One value of an axis: a pin, or None for `skip`, and the expression that it came from."""

    pin: Pin | None
    expression: str
    others: tuple[str, ...] = ()
    """The axis's further expressions that come to the same pin."""

    @property
    def floats(self) -> bool:
        return isinstance(self.pin, ReleasePin) and bool(self.pin.floating)


@dataclass
class Lookup:
    catalogue: Catalogue
    as_of: datetime.date | None
    float_newest: bool
    notes: list[str]

    def points(self, values: tuple[AxisValue, ...], python: str) -> list[AxisPoint]:
        found: dict[str, list[AxisPoint]] = {}
        for value in values:
            for point in self._points(value, python):
                found.setdefault(point.pin.label if point.pin else SKIP, []).append(point)
        # Where a pin is also the newest release, it must still get today's dependencies.
        groups = (sorted(alike, key=lambda x: not x.floats) for alike in found.values())
        return [replace(first, others=tuple(x.expression for x in others)) for first, *others in groups]

    def known(self, package: str, where: str) -> list[Release]:
        releases = self.catalogue.last_seen(package)
        if not releases:
            raise InputError(f"{where}: the index has no package {package!r}", nearest(package, _COMMON))
        return releases

    def exact(self, pin: InstalledPin) -> InstalledPin:
        """The pin in the index's spelling, in which 1.20 is 1.20.0, or with its branch's present commit."""
        if isinstance(pin, LocatedPin):
            return replace(pin, location=at_commit(pin.location, pin.where)) if pin.is_git else pin
        if pin.hashes:
            return pin
        self.known(pin.package, pin.where)
        if release := self.catalogue.release(pin.package, pin.version):
            return replace(pin, version=release.version)
        versions = [release.version for release in self.catalogue.releases(pin.package)]
        wanted = as_version(pin.version)
        below = [x for x in versions if wanted and (version := as_version(x)) and version < wanted]
        close = dict.fromkeys([*below[-1:], *versions[len(below) :][:1]])
        close |= dict.fromkeys(difflib.get_close_matches(pin.version, versions, n=1, cutoff=0.9))
        raise InputError(
            f"{pin.where}: {pin.package} has no release {pin.version}", "the nearest: " + ", ".join(close)
        )

    def _points(self, value: AxisValue, python: str) -> list[AxisPoint]:
        if isinstance(value, Pin):
            pin = value if isinstance(value, ImagePin) else self.exact(value)
            return [AxisPoint(pin, pin.label)]
        if value.expression == SKIP:
            return [AxisPoint(None, SKIP)]
        releases = self._matching(value)
        is_open = not any(x in value.expression for x in ("<", "==", "~="))
        newest = next((x for x in reversed(releases) if x.runs_on(python)), releases[-1])
        if value.expression == "previous":
            releases = [x for x in releases if x.runs_on(python)][-2:][:1] or [newest]
            newest = releases[0]
        elif value.expression == "latest":
            if newest is not releases[-1]:
                self.notes.append(
                    f"the latest {value.package} for Python {python} is {newest.version}; "
                    f"{releases[-1].version} has no wheel for it"
                )
            releases = [newest]
        floats = self.float_newest and is_open
        return [
            AxisPoint(
                ReleasePin(value.package, x.version, floating=floats and x is newest, where=value.where),
                value.expression,
            )
            for x in releases
        ]

    def _matching(self, value: Choice) -> list[Release]:
        everything = self.catalogue.releases(value.package, self.as_of) or self.known(
            value.package, value.where
        )
        specifier = SpecifierSet("" if value.expression in NEWEST else value.expression)
        found = [
            release
            for release in by_number(everything)
            if release.existed(self.as_of)
            and not release.yanked
            and specifier.contains(release.version, prereleases=bool(specifier.prereleases))
        ]
        if not found:
            until = f" up to {self.as_of}" if self.as_of else ""
            raise InputError(
                f"{value.where}: {value.package} has no release in {value.expression}{until}",
                f"its releases run from {everything[0].version} to {everything[-1].version}",
            )
        return found
