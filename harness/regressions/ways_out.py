"""A way out is a cell that was measured to pass, with all in which it differs from the user's bad side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.plan.versions import ABSENT, MODEL, PYTHON, by_package
from harness.probing.measurements import Measurements
from harness.regressions.cures import CureSearch, like_the_bad_side
from harness.regressions.effort import Effort
from harness.regressions.findings import Finding
from harness.results.format import WayOut, WayOutReason
from harness.search.lines import Boundary
from harness.spec.pins import as_version


def way_out(reason: WayOutReason, package: str, bad: Measured, cell: Measured) -> WayOut:
    before, after = (side.versions.filled_from(side.versions) for side in (bad, cell))
    changes = sorted(before.diff(after, [package]), key=lambda change: change.name != package)
    way = WayOut(
        reason=reason,
        package=package,
        versions={name: label for name, (_, label) in by_package(changes).items()},
        cell=cell.id,
        passes="this check",
    )
    if cell.result.status == "OK" and not cell.cell.repeat:
        way.passes = "these tests" if cell.result.only else "all"
    return way


def with_ways_out(
    measurements: Measurements, finding: Finding, news: Sequence[Measured], effort: Effort
) -> Finding:
    """`news` are the user's bad cells, where the finding may come from cells with other culprits kept back.

    One execution cannot show that an unsteady failure is gone, and a timing is too dear for advice. So
    those findings get only the cells of their own search.
    """
    if not finding.is_blame or not finding.lost:
        return finding
    bad, first = _users_bad_side(finding, news), finding.boundaries[0]
    may_probe = effort.new_releases and finding.is_steady and not finding.failure.is_timing

    def nearest(reason: WayOutReason, package: str, label: str, cell: Measured, may_probe: bool) -> WayOut:
        """The search's cell has the good side's other packages, so the bad side's are tried too."""
        way = way_out(reason, package, bad, measurements.marked(cell))
        if not finding.is_steady:
            way.passes = "this check"
        if len(way.versions) < 2 or not may_probe:
            return way
        with measurements.within(effort.budget, "the ways out"):
            probe = like_the_bad_side(measurements, bad, finding.pair, {package: label})
            if (tried := measurements.one(probe, aside=True)).verdict(finding.pair.check) == OK:
                other = way_out(reason, package, bad, measurements.marked(tried))
                return min(other, way, key=lambda x: (x.passes == "this check", len(x.versions)))
        return way

    def ways() -> Iterator[WayOut]:
        if (later := finding.later) and (fix := later.newest).fixed_in and fix.fixed_cell:
            yield nearest(
                "fix", first.package, fix.fixed_in, fix.fixed_cell, may_probe and not later.elsewhere
            )
        for boundary in finding.boundaries:
            if boundary.good != ABSENT and boundary.package != MODEL:
                own = next(pair.good for pair in boundary.pairs if pair.bad.model == bad.model)
                yield nearest(
                    "fix" if boundary.is_fix else "back", boundary.package, boundary.good, own, may_probe
                )

    finding = replace(finding, ways_out=tuple(way for way in ways() if way.package in way.versions))
    return with_cure(measurements, finding, news, effort) if effort.cures else finding


def with_cure(
    measurements: Measurements, finding: Finding, news: Sequence[Measured], effort: Effort
) -> Finding:
    """One cure is enough, and none is looked for if a fix can be installed."""
    later = finding.later and finding.later.here
    if not effort.new_releases or not _is_curable(finding) or (later and later.fixed_in):
        return finding
    bad = _users_bad_side(finding, news)
    search, ways = (
        CureSearch(measurements, finding.pair, bad, finding.boundaries[0].package),
        finding.ways_out,
    )
    with measurements.within(effort.budget, "a cure"):
        if cure := search.first(effort.horizon):
            way = way_out("cure", cure[0], bad, measurements.marked(cure[1]))
            way.passes = way.passes if cure[1].verdict(finding.pair.check) == OK else "nearly"
            ways = way, *ways
    return replace(finding, ways_out=ways, others=replace(finding.others, no_cures=search.still_failing))


def _users_bad_side(finding: Finding, news: Sequence[Measured]) -> Measured:
    searched = finding.lost[0].pair.bad
    return next((cell for cell in news if cell.model == searched.model), searched)


def _is_curable(finding: Finding) -> bool:
    cause = finding.cause
    if (
        not isinstance(cause, Boundary)
        or not finding.lost
        or not finding.is_steady
        or finding.failure.is_timing
    ):
        return False
    return not cause.is_fix and cause.package != PYTHON and bool(as_version(cause.bad))
