"""Judge a boundary across which unpinned packages moved too, from probes that held them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.analysis import drift, lines
from harness.analysis.drift import Environments, Moved
from harness.results.format import CellResult, Finding
from harness.spec.pins import label_order

Wanted = tuple[str, str]
"""A probe: the id of the cell to repeat, and of the cell whose unpinned packages it is to take."""


@dataclass(frozen=True)
class Judgement:
    blame: Literal["package", "others", "both", "undecided"]
    good: CellResult
    bad: CellResult
    """With `good`, the pair that shows it."""
    moved: Moved = field(default_factory=dict)
    wanted: Wanted | None = None


def judge(
    good: CellResult,
    bad: CellResult,
    package: str,
    probes: Mapping[Wanted, CellResult],
    environments: Environments,
) -> Judgement:
    def others(one: CellResult, other: CellResult) -> Moved:
        # Judged by the bad cell's stages, whichever of the two has failed.
        return drift.moved(one, other.model_copy(update={"stage": bad.stage}), environments, [package])

    moved = others(good, bad)
    if not moved:
        return Judgement("package", good, bad)

    def probe(base: CellResult, other: CellResult) -> CellResult | None:
        """One in which the package itself gave way to what was held has not tested it."""
        found = probes.get((base.id, other.id))
        if (
            found
            and _versions(found, package, environments).items()
            - _versions(base, package, environments).items()
        ):
            return found.model_copy(update={"status": "N/A", "signature": None})
        return found

    bad_held, good_moved = probe(bad, good), probe(good, bad)
    if bad_held and bad_held.signature == bad.signature and not others(good, bad_held):
        return Judgement("package", good, bad_held)
    if not bad_held or not good_moved:
        return Judgement("undecided", good, bad, moved, (good.id, bad.id) if bad_held else (bad.id, good.id))
    if good_moved.signature == bad.signature:
        return Judgement("others", good, good_moved, others(good, good_moved))
    both_held = not others(good_moved, bad) and not others(good, bad_held)
    if good_moved.status == "OK" and bad_held.status == "OK" and both_held:
        return Judgement("both", good, bad, moved)
    if good_moved.status == "OK" and not others(good_moved, bad):
        return Judgement("package", good_moved, bad)
    if bad_held.status == "OK" and others(bad_held, bad):
        return Judgement("others", bad_held, bad, others(bad_held, bad))
    return Judgement("undecided", good, bad, moved)


def _versions(cell: CellResult, package: str, environments: Environments) -> dict[str, str]:
    infos = {stage: environments[key] for stage, key in cell.environments.items() if key in environments}
    return {stage: info.packages[package] for stage, info in infos.items() if package in info.packages}


def not_alone(
    judgement: Judgement, package: str, boundary: lines.Boundary, releases: Mapping[str, lines.Releases]
) -> Finding:
    """The finding for a boundary of `package` that it was not shown to cause by itself."""
    good, bad = judgement.good, judgement.bad
    suspects = {name: theirs for name, (_, theirs) in judgement.moved.items()}
    if judgement.blame != "others":
        suspects = {package: boundary.bad[0], **suspects}
    finding = lines.about(bad, "ambiguous", good, packages=suspects, moved=judgement.moved)
    if len(judgement.moved) != 1 or judgement.blame == "undecided":
        return finding
    ((name, labels),) = judgement.moved.items()
    if not all(map(label_order, labels)):
        return finding
    points = sorted(zip(labels, (good, bad), strict=True), key=lambda point: label_order(point[0]) or ())
    (other,) = lines.boundaries(points)
    if judgement.blame == "others":
        return lines.as_finding(other, name, releases.get(name, {}))
    untested = lines.untested_of({package: boundary, name: other}, releases)
    return finding.model_copy(update={"kind": "together", "untested": untested})
