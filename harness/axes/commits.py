"""The commits between two git pins of one repository."""

from collections.abc import Sequence

from harness.axes.base import Build, BuildSources
from harness.spec import git
from harness.spec.pins import LocatedPin, pin_of


class Commits:
    def between(self, package: str, ends: Sequence[str], sources: BuildSources) -> list[Build] | None:
        found = (pin_of(package, label, sources.pins) for label in ends)
        pins = [pin for pin in found if isinstance(pin, LocatedPin) and pin.is_git]
        places = [git.split(pin.location) for pin in pins]
        if len(pins) != 2 or len({(url.removesuffix(".git"), folder) for url, _, folder in places}) != 1:
            return None
        url, _, folder = places[0]
        hashes, commits = sources.commits(url, [ref or "HEAD" for _, ref, _ in places])
        named = dict(zip(hashes, pins, strict=False))
        if len(named) != 2:
            return None
        builds = []
        for commit in commits:
            pin = named.get(commit.hash) or LocatedPin(package, git.address(url, commit.hash, folder))
            builds.append(Build(pin.label, commit.day, commit=commit, pin=pin))
        return builds
