"""After a search: try the releases that it found to be OK on every model, and recommend the newest set."""

from collections.abc import Iterable, Sequence

from harness.checks.measured import Measured
from harness.jobs.shared import recommendation
from harness.jobs.shared.matrix_run import MatrixRun
from harness.plan.probes import with_versions
from harness.plan.versions import PYTHON, Change
from harness.results.format import PinSet, Recommendation
from harness.search import reach
from harness.search.claims import Claim, Edge
from harness.search.findings import as_finding
from harness.spec.pins import as_version
from harness.spec.releases import minor


def recommend(job: MatrixRun, claims: Sequence[Claim]) -> Recommendation | None:
    cells = {x.id: x for x in job.marked()}
    results, days = [x.result for x in cells.values()], job.axis_days()
    of_grid = recommendation.recommend(results, days)
    bounded = [x for x in claims if len(x.edges) == 1 and _is_release(x.edges[0])]
    columns = ([cells[x.id] for x in column] for column in recommendation.columns(results, days))
    column = _first_with_the_packages(columns, bounded)
    if not of_grid or not column:
        return of_grid
    nearest = _nearest_good(bounded, column)
    fixes = {claim.edges[0].package: claim.edges[0].good for claim in bounded if claim.kind == "fixed"}
    candidates = nearest | _newest_good(bounded, column), nearest | fixes, nearest
    for wishes in (x for x in candidates if x and not _goes_back(x, column)):
        probes = [
            with_versions(x.cell, x.versions, {k: v for k, v in wishes.items() if x.versions.labels_of(k)})
            for x in column
        ]
        tried = list(map(job.measurements.marked, job.measurements.measure(probes, aside=True)))
        if (found := _pin_set(column, tried, wishes)) and _is_as_good(found, of_grid.sets[0]):
            return recommendation.of_sets([found])
    return of_grid


def _is_release(edge: Edge) -> bool:
    return edge.package != PYTHON and bool(as_version(edge.good) and as_version(edge.bad))


def _first_with_the_packages(columns: Iterable[list[Measured]], claims: Sequence[Claim]) -> list[Measured]:
    packages = [claim.edges[0].package for claim in claims]
    return next((x for x in columns if all(any(c.versions.labels_of(p) for c in x) for p in packages)), [])


def _goes_back(wishes: dict[str, str], column: Sequence[Measured]) -> bool:
    """Whether the column has no failure to mend, and the wishes would make none of its packages newer."""
    changes = (
        Change(x, label, wishes[x]) for cell in column for x in wishes for label in cell.versions.labels_of(x)
    )
    return not any(cell.failures for cell in column) and not any(map(_is_upgrade, changes))


def _newest_good(claims: Sequence[Claim], column: Sequence[Measured]) -> dict[str, str]:
    """The packages whose newest release was OK under the column's Python."""
    python = minor(column[0].cell.setup.python)
    newest = ((claim.edges[0].package, claim.newest) for claim in claims)
    return {name: x.version for name, x in newest if x and (x.status, x.python) == ("OK", python)}


def _nearest_good(claims: Sequence[Claim], column: Sequence[Measured]) -> dict[str, str]:
    """The good sides of the boundaries that break the column, or that are upgrades of it."""
    wishes = {}
    for claim in sorted(claims, key=lambda claim: claim.edges[0].is_fix):
        edge, finding = claim.edges[0], as_finding(claim)
        if any(reach.accounts_for(finding, x) for x in column) or all(_was_tried(edge, x) for x in column):
            wishes[edge.package] = edge.good
    return wishes


def _was_tried(edge: Edge, cell: Measured) -> bool:
    """Whether the edge's good side is this cell with a newer release of the package, and no other change."""
    differences = (
        cell.versions.diff(pair.good.versions) for pair in edge.pairs if pair.good.model == cell.model
    )
    return any(
        changes and all(x.name == edge.package and _is_upgrade(x) for x in changes) for changes in differences
    )


def _is_upgrade(change: Change) -> bool:
    before, after = as_version(change.good), as_version(change.bad)
    return bool(before and after and before < after)


def _pin_set(column: Sequence[Measured], tried: Sequence[Measured], wishes: dict[str, str]) -> PinSet | None:
    if all(x.result.status == "N/A" for x in tried):
        return None
    stated = recommendation.pin_set([x.result for x in column]).pins
    kept = {
        x: label
        for x, label in stated.items()
        if all(cell.versions.labels_of(x) <= {label} for cell in tried)
    }
    found = recommendation.pin_set([x.result for x in tried])
    return found.changed(pins={x: (kept | wishes)[x] for x in stated | wishes if x in kept | wishes})


def _is_as_good(ours: PinSet, theirs: PinSet) -> bool:
    not_ok = {*ours.breaks, *ours.untested} <= {*theirs.breaks, *theirs.untested}
    return (
        not_ok and set(ours.untested) <= set(theirs.untested) and ours.failing_stages <= theirs.failing_stages
    )
