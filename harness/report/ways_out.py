"""What was measured to avoid a finding's failure by a change of versions, each with its command."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.plan.versions import ABSENT, INTERPRETER, MODEL, PYTHON
from harness.results.format import CellResult, Finding
from harness.spec.pins import as_version
from harness.spec.releases import minor
from harness.words import listed


@dataclass(frozen=True)
class WayOut:
    action: str
    evidence: str
    versions: Mapping[str, str]

    @property
    def words(self) -> str:
        """They start in lower case, so that "Or" can stand before them."""
        return f"{self.action}, which {self.evidence}."

    @property
    def command(self) -> str:
        """Empty if pip cannot make the change."""
        if not all(
            as_version(label) and name not in (PYTHON, INTERPRETER) for name, label in self.versions.items()
        ):
            return ""
        return shlex.join(["pip", "install", *(f"{name}=={label}" for name, label in self.versions.items())])


def of(finding: Finding, by_id: Mapping[str, CellResult]) -> Iterator[WayOut]:
    """The best comes first."""
    package, newest = finding.package or "", finding.newest
    good = by_id.get(finding.pairs[0][0]) if finding.pairs else None
    if newest and newest.fixed_in:
        is_same = good and minor((good.pins | good.versions).get(PYTHON, "")) == newest.python
        action = f"upgrade {package} to {newest.fixed_in}" + f" under Python {newest.python}" * (not is_same)
        yield WayOut(action, _ending(None), {package: newest.fixed_in})
    for cure in finding.cures:
        moves = listed(f"{name} to {label}" for name, label in cure.versions.items())
        yield WayOut(f"upgrade {moves}", _ending(by_id.get(cure.cell)), cure.versions)
    release = finding.last_good or finding.first_good
    if release and (good or finding.bisected_on) and {release, package}.isdisjoint((ABSENT, MODEL)):
        # A package that had to move with the release has to move back with it.
        moved = {name: label for name, (label, _) in finding.moved.items() if as_version(label)}
        yield WayOut(f"use {package} {release}", _ending(good), {package: release, **moved})
    if good and finding.kind == "together":
        had = good.versions | good.pins
        if back := {x: had[x] for x, bad in finding.packages.items() if had.get(x, bad) != bad}:
            yield WayOut(f"use {listed(map(' '.join, back.items()))}", _ending(good), back)


def _ending(cell: CellResult | None) -> str:
    if not cell or cell.status != "OK":
        return "was tried and does not have this failure"
    return f"was tried and {'passes the tests in question' if cell.only else 'is OK'}"
