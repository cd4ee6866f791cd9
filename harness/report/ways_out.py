"""What was measured to avoid a finding's failure by a change of versions, each with its command."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.plan.versions import ABSENT, INTERPRETER, MODEL, PYTHON
from harness.results.format import CellResult, Finding
from harness.spec.pins import as_version
from harness.words import listed


@dataclass(frozen=True)
class WayOut:
    words: str
    """It starts in lower case, so that "Or" can stand before it."""
    versions: Mapping[str, str]

    @property
    def command(self) -> str:
        """Empty if pip cannot make the change."""
        if not all(
            as_version(label) and name not in (PYTHON, INTERPRETER) for name, label in self.versions.items()
        ):
            return ""
        return shlex.join(["pip", "install", *(f"{name}=={label}" for name, label in self.versions.items())])


def of(finding: Finding, by_id: Mapping[str, CellResult]) -> Iterator[WayOut]:
    package, newest = finding.package or "", finding.newest
    if newest and newest.fixed_in:
        words = f"upgrade {package} to {newest.fixed_in}, which does not have this failure"
        yield WayOut(f"{words} under Python {newest.python}.", {package: newest.fixed_in})
    for cure in finding.cures:
        moves = listed(f"{name} to {label}" for name, label in cure.versions.items())
        yield WayOut(f"upgrade {moves}, which was tried and {_ending(by_id.get(cure.cell))}.", cure.versions)
    good = by_id.get(finding.pairs[0][0]) if finding.pairs else None
    release = finding.last_good or finding.first_good
    if release and (good or finding.bisected_on) and {release, package}.isdisjoint((ABSENT, MODEL)):
        # A package that had to move with the release has to move back with it.
        moved = {name: label for name, (label, _) in finding.moved.items() if as_version(label)}
        yield WayOut(
            f"use {package} {release}, which was tried and {_ending(good)}.", {package: release, **moved}
        )
    if good and finding.kind == "together":
        had = good.versions | good.pins
        if back := {x: had[x] for x, bad in finding.packages.items() if had.get(x, bad) != bad}:
            releases = listed(map(" ".join, back.items()))
            yield WayOut(f"use {releases}, which was tried and {_ending(good)}.", back)


def _ending(cell: CellResult | None) -> str:
    if not cell or cell.status != "OK":
        return "does not have this failure"
    return "passes the tests in question" if cell.only else "is OK"
