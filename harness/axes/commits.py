"""The commits between two git pins of one repository."""

from collections.abc import Sequence

from harness.axes.base import Build, BuildSources
from harness.spec import git
from harness.spec.pins import Pin, pin_of


class Commits:
    def between(self, package: str, ends: Sequence[str], sources: BuildSources) -> list[Build] | None:
        pins = [pin for label in ends if (pin := pin_of(package, label, sources.pins)) and pin.is_git]
        places = [git.split(pin.wheel) for pin in pins]
        if len(pins) != 2 or len({(url.removesuffix(".git"), folder) for url, _, folder in places}) != 1:
            return None
        url, _, folder = places[0]
        hashes, commits = sources.commits(url, [ref or "HEAD" for _, ref, _ in places])
        named = dict(zip(hashes, pins, strict=False))
        # Making a pin is what lets a probe ask for it by its label.
        builds = (named.get(x.hash) or Pin(package, wheel=git.address(url, x.hash, folder)) for x in commits)
        return (
            [Build(pin.label, x.day, commit=x) for pin, x in zip(builds, commits, strict=True)]
            if len(named) == 2
            else None
        )
