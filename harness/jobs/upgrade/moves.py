"""What an upgrade adds and drops, and what the user's own caps hold back."""

import datetime
from collections.abc import Iterable, Iterator, Mapping

from packaging.requirements import Requirement

from harness.engine.engine import Engine
from harness.plan.versions import PYTHON
from harness.spec.pins import as_version, required_name
from harness.words import listed


def notes(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for verb, ours, theirs in (("adds", new, old), ("drops", old, new)):
        if names := [name for name in ours if name not in theirs]:
            yield f"the upgrade {verb} {listed(names, 20)}"


def held_back(
    engine: Engine, caps: Iterable[str], new: Mapping[str, str], as_of: datetime.date | None
) -> Iterator[str]:
    found = {}
    for text in caps:
        name, allowed = required_name(text), Requirement(text).specifier
        if not allowed or not (version := as_version(new.get(name, ""))):
            continue
        releases = engine.releases(name, as_of)
        usable = [x.version for x in releases if x.regular and x.existed(as_of) and x.runs_on(new[PYTHON])]
        if usable and usable[-1] not in allowed and (newest := as_version(usable[-1])) and newest > version:
            found[name] = f"{name} at {version} ({allowed}; the newest is {newest})"
    if found:
        yield f"your own requirements hold back {listed(found.values(), 20)}"
