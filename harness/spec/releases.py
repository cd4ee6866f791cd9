"""What an index says about one release."""

import datetime
from dataclasses import dataclass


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

    @property
    def regular(self) -> bool:
        return not self.yanked and not self.prerelease

    def runs_on(self, python: str) -> bool:
        return minor(python) in self.wheels

    def existed(self, as_of: datetime.date | None) -> bool:
        return as_of is None or self.day is None or self.day <= as_of


def minor(python: str) -> str:
    return ".".join(python.split(".")[:2])
