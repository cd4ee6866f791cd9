"""What the page says of a job as a whole: its headline, its chains of stages, and an upgrade's moves."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.plan.versions import ABSENT, Versions
from harness.report import legend
from harness.results.format import CellResult, GateCheck, Results


@dataclass(frozen=True)
class Headline:
    words: str
    tone: str
    is_finding: bool = False
    """Whether the words are those of the first finding."""


def headline(results: Results) -> Headline:
    statuses = {cell.status for cell in results.cells}
    if results.support:
        return Headline(results.verdict, "ok" if all(x.specifier for x in results.support) else "ng")
    if results.job == "upgrade":
        broken = results.exit_code == 1 or any(finding.kind != "flaky" for finding in results.findings)
        return Headline(results.verdict, "ng" if broken else "ok" if results.recommendation else "na")
    if results.findings:
        first = results.findings[0]
        return Headline(first.summary, "na" if first.kind == "suspected" else "ng", is_finding=True)
    if "NG" in statuses or results.disagreements:
        return Headline(results.verdict or "Some cells are NG.", "ng")
    if results.job in ("bisect", "explain") or results.hosts or not results.whole:
        return Headline(results.verdict, "na")
    if "OK" not in statuses:
        return Headline("Not one cell could be tested.", "na")
    if "N/A" in statuses:
        return Headline("Every cell that could be tested is OK.", "na")
    return Headline("Every cell is OK.", "ok")


def chains(cells: Sequence[CellResult]) -> dict[tuple[str, ...], list[str]]:
    """The models by their stages, going by the cell of each that came furthest."""
    longest: dict[str, tuple[str, ...]] = {}
    for cell in (x for x in cells if not legend.is_only_a_test(x)):
        stages = tuple(dict.fromkeys(x.stage for x in cell.stages))
        longest[cell.model] = max(longest.get(cell.model, ()), stages, key=len)
    found: dict[tuple[str, ...], list[str]] = {}
    for model, stages in longest.items():
        if stages:
            found.setdefault(stages, []).append(model)
    return found


def gate_checks(results: Results) -> list[GateCheck]:
    """The checks that did not pass at both ends. Those that fail the upgrade come first."""
    return sorted(results.gate.checks if results.gate else (), key=lambda x: list(legend.GATE).index(x.state))


@dataclass(frozen=True)
class Move:
    package: str
    old: str
    new: str
    advised: str | None
    """Its version in the recommended set."""
    blamed_by: list[int]
    """The numbers of findings."""


def upgrade_moves(results: Results) -> list[Move]:
    """What an upgrade changes, with the packages that break something first."""
    if results.job != "upgrade":
        return []
    # The two ends are measured first. Later probes may have their environment's name too.
    ends = {(x.model, x.environment): Versions.of(x, results.environments) for x in reversed(results.cells)}
    changes = {
        (x.name, x.good, x.bad)
        for (model, end), old in ends.items()
        if end == "from" and (new := ends.get((model, "to"))) and old.stages and new.stages
        for x in old.diff(new)
    }
    sets = results.recommendation.sets if results.recommendation else []
    moves = [
        Move(
            name,
            old,
            new,
            sets[0].pins.get(name, ABSENT) if sets else None,
            [n for n, x in enumerate(results.findings, 1) if name in (x.package, *x.packages)],
        )
        for name, old, new in sorted(changes)
    ]
    return sorted(moves, key=lambda move: not move.blamed_by)
