"""The bounds that a project declares, and where they are wrong."""

import email
import zipfile
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.jobs.support.scan import Statuses
from harness.spec.freeze import holds
from harness.words import listed


def declared(wheel: str, python: str) -> dict[str, SpecifierSet]:
    """By direct dependency, its range. Those of extras are left out."""
    with zipfile.ZipFile(wheel) as archive:
        name = next(x for x in archive.namelist() if x.endswith(".dist-info/METADATA"))
        texts = email.message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])
    wanted = (x for x in map(Requirement, texts) if holds(str(x.marker or ""), python) and not x.url)
    return {canonicalize_name(x.name): x.specifier for x in wanted}


def faults(
    allowed: SpecifierSet, releases: Sequence[str], works: Sequence[str], measured: Statuses
) -> Iterator[str]:
    admitted = [release for release in releases if release in allowed]
    if failing := [release for release in admitted if measured.get(release) == "NG"]:
        is_lower = bool(works) and releases.index(failing[0]) < releases.index(works[0])
        start = (
            f"The lower bound is too low: the oldest release that works is {works[0]}. " if is_lower else ""
        )
        yield f"{start}The declared range ({allowed or 'any'}) admits {listed(failing, 6)}, which failed."
    beyond = releases[releases.index(admitted[-1]) + 1 :] if admitted else []
    if beyond and set(beyond) <= set(works):
        yield f"The cap in {allowed} is not needed: {beyond[-1]} works too."
