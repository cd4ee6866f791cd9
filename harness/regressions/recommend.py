"""What the user can do: the ways out of each finding, and the newest set of versions that loses nothing.

Nothing is recommended that was not measured as one cell.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from harness.axes.releases import ReleaseDays
from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.plan.cells import Cell
from harness.plan.versions import ABSENT, PYTHON, by_package, installed_in
from harness.probing.measurements import Measurements
from harness.regressions import compare, pin_sets, reach, unsteady
from harness.regressions.effort import Effort
from harness.regressions.findings import Ambiguous, Finding, Flaky
from harness.regressions.ways_out import way_out, with_ways_out
from harness.results.format import PinSet
from harness.search.lines import Boundary
from harness.spec.pins import SKIP, as_version
from harness.spec.releases import minor

Labels = dict[str, str]
_NEWEST = "the newest set that loses nothing"


@dataclass(frozen=True)
class Columns:
    """A matrix's cells. The advice starts from the best set among them."""

    cells: Sequence[Measured]
    days: Mapping[str, ReleaseDays]
    earlier: Sequence[PinSet] = ()
    """The sets of earlier nights, for while tonight's are worse."""


@dataclass(frozen=True)
class TwoStates:
    """Each model's cell in the old and in the new state. The advice starts from the new one."""

    olds: Sequence[Measured]
    news: Sequence[Measured]
    back: Labels
    """The packages that have to be kept back."""
    accepts: Callable[[Sequence[Measured]], bool]
    """Whether these cells lose nothing."""


@dataclass(frozen=True)
class Advice:
    findings: list[Finding]
    """With their ways out."""
    sets: list[PinSet] = field(default_factory=list)
    """The best comes first."""
    basis: Literal["matrix", "new state", "old state"] = "matrix"
    """What the sets are made from. It is the old state where no newer set was measured to lose nothing."""
    news: Sequence[Measured] = ()
    """Between two states, the cells of the new one."""


def recommend(
    measurements: Measurements, findings: Sequence[Finding], start: Columns | TwoStates | None, effort: Effort
) -> Advice:
    """Without `start`, as for a part of a matrix, no set is recommended."""
    news = start.news if isinstance(start, TwoStates) else ()
    findings = [with_ways_out(measurements, finding, news, effort) for finding in findings]
    findings = [_with_fix_in_the_grid(finding, findings) for finding in findings]
    match start:
        case Columns():
            return Advice(findings, _of_columns(measurements, findings, start, effort))
        case TwoStates(olds, news, back, accepts):
            newest: list[Measured] = []
            with measurements.within(effort.budget, _NEWEST):
                newest = _first_accepted(measurements, findings, news, _wishes(findings, news, back), accepts)
            for new, cell in zip(news, newest, strict=False):
                findings = [
                    _with_shorter_way(finding, new, measurements.marked(cell)) for finding in findings
                ]
            basis: Literal["new state", "old state"] = "new state" if newest else "old state"
            return Advice(findings, [_of_state(newest or olds, news)], basis, news)
    return Advice(findings)


def _with_shorter_way(finding: Finding, bad: Measured, accepted: Measured) -> Finding:
    """Where another culprit hides a check on the bad side, the set that loses nothing may be the nearest."""
    if not finding.ways_out or not finding.is_steady or finding.lost[0].pair.bad.model != bad.model:
        return finding
    package = finding.boundaries[0].package
    way = way_out("back", package, bad, accepted)
    if package not in way.versions or any(len(x.versions) <= len(way.versions) for x in finding.ways_out):
        return finding
    if any(_is_upgrade(label, way.versions[package]) for label in bad.versions.labels_of(package)):
        way.reason = "fix"
    return replace(finding, ways_out=(way,))


def _with_fix_in_the_grid(finding: Finding, findings: Sequence[Finding]) -> Finding:
    """Where a grid has both ends of one fault, the later end is the first way out of it."""
    cause = finding.cause
    if (
        not isinstance(cause, Boundary)
        or cause.is_fix
        or any(way.reason == "fix" for way in finding.ways_out)
    ):
        return finding
    fixes = (
        way
        for other in findings
        if other.is_fix and other.named == finding.named and other.failure.same_as(finding.failure)
        if other.boundaries[0].bad in cause.window and set(finding.models) <= set(other.models)
        for way in other.ways_out
    )
    return replace(finding, ways_out=(*itertools.islice(fixes, 1), *finding.ways_out))


def ways_back(findings: Sequence[Finding]) -> Labels:
    """Of packages that only fail together, one is enough. Of those that were not told apart, all go back."""
    found: Labels = {}
    for finding in (x for x in findings if x.lost and not isinstance(x.cause, Flaky)):
        suspects = finding.cause.suspects if isinstance(finding.cause, Ambiguous) else finding.pair.changes
        back = {x.package: x.good for x in finding.boundaries[:1]} or {x.name: x.good for x in suspects}
        found = back | found  # A finding about the release that fixes it comes after that about the culprit.
    return {name: label for name, label in found.items() if label != SKIP}


def _wishes(findings: Sequence[Finding], start: Sequence[Measured], back: Labels) -> list[Labels]:
    """What to try: each culprit at its newest release if that was OK, then at its fix, then kept back."""
    python, fixed, newest = minor(start[0].cell.setup.python), Labels(), Labels()
    for finding in findings:
        if isinstance(finding.cause, Boundary) and _is_release(finding.cause):
            package, later = finding.cause.package, finding.later and finding.later.here
            if finding.cause.is_fix and finding.lost:
                fixed[package] = finding.cause.good
            if later and later.python == python and later.fixed_in:
                fixed[package] = later.fixed_in
                newest[package] = later.label if later.state == OK else later.fixed_in
    return [back | fixed | newest, back | fixed, back]


def _first_accepted(
    measurements: Measurements,
    findings: Sequence[Finding],
    start: Sequence[Measured],
    wishes: Sequence[Labels],
    accepts: Callable[[Sequence[Measured]], bool],
) -> list[Measured]:
    """The cells with the first of the wishes that loses nothing, also of the unsteady checks."""
    doubtful = [x for x in findings if x.lost and not x.is_steady and not x.is_excused]
    for labels in wishes:
        tried = measurements.measure(with_labels(measurements, start, labels), aside=True)
        if accepts(tried) and all(
            finding.is_blame and unsteady.is_cured(measurements, finding, cell.cell)
            for finding in doubtful
            for cell in tried
            if cell.model in finding.models
        ):
            return tried
    return []


def with_labels(measurements: Measurements, cells: Sequence[Measured], labels: Labels) -> list[Cell]:
    """The cells with these packages moved. A package is added only if none of the cells has it."""
    present = {name for name in labels if any(cell.versions.labels_of(name) for cell in cells)}
    owns = (
        {x: label for x, label in labels.items() if cell.versions.labels_of(x) or x not in present}
        for cell in cells
    )
    return [
        measurements.moved(cell, own) if own else cell.cell for cell, own in zip(cells, owns, strict=True)
    ]


def _of_state(cells: Sequence[Measured], news: Sequence[Measured]) -> PinSet:
    changes = [x for new, cell in zip(news, cells, strict=True) for x in new.versions.diff(cell.versions)]
    return PinSet(
        cell=cells[0].id,
        pins=installed_in((cell.versions for cell in cells), with_export=True),
        differs={name: label for name, (_, label) in by_package(changes).items()},
    )


def _of_columns(
    measurements: Measurements, findings: Sequence[Finding], start: Columns, effort: Effort
) -> list[PinSet]:
    sets = pin_sets.best([cell.result for cell in start.cells], start.days)
    with measurements.within(effort.budget, _NEWEST):
        if effort.new_releases and (newer := _beyond_columns(measurements, findings, start)):
            sets = [newer]
    earlier = min(start.earlier, key=pin_sets.faults, default=None)
    if earlier and (not sets or (sets[0].breaks and pin_sets.faults(earlier) < pin_sets.faults(sets[0]))):
        return [earlier]
    return sets[:1] if sets and not sets[0].breaks and not sets[0].untested else sets


def _beyond_columns(measurements: Measurements, findings: Sequence[Finding], start: Columns) -> PinSet | None:
    """Try the releases that the searches found to be OK on every model."""
    by_id = {cell.id: cell for cell in start.cells}
    ranked = pin_sets.columns([cell.result for cell in start.cells], start.days)
    columns = [[by_id[cell.id] for cell in column] for column in ranked]
    bounded = [(x, x.cause) for x in findings if isinstance(x.cause, Boundary) and _is_release(x.cause)]
    having = (
        x for x in columns if all(any(cell.versions.labels_of(y.package) for cell in x) for _, y in bounded)
    )
    if not bounded or not (column := next(having, None)):
        return None
    back = {
        boundary.package: boundary.good
        for finding, boundary in sorted(bounded, key=lambda item: item[1].is_fix)
        if any(reach.accounts_for(finding, cell) for cell in column)
        or all(_was_tried(boundary, x) for x in column)
    }
    best = {cell.model: cell for cell in columns[0]}

    def is_progress(labels: Labels) -> bool:
        """Whether the column has a failure to mend, or one of its packages gets newer."""
        moves = ((old, labels[x]) for cell in column for x in labels for old in cell.versions.labels_of(x))
        return bool(labels) and (
            any(cell.failures for cell in column) or any(_is_upgrade(*move) for move in moves)
        )

    def accepts(tried: Sequence[Measured]) -> bool:
        is_tested = any(cell.result.status != "N/A" for cell in tried)
        return is_tested and compare.keeps_all(measurements, [best.get(x.model, x) for x in tried], tried)

    wishes = list(filter(is_progress, _wishes(findings, column, back)))
    tried = _first_accepted(measurements, findings, column, wishes, accepts)
    if not tried:
        return None
    # The set names what the matrix pins and what was moved, each in the version that was installed.
    installed = installed_in((cell.versions for cell in tried), with_export=True)
    stated = pin_sets.pin_set([cell.result for cell in column]).pins
    found = pin_sets.pin_set([measurements.marked(cell).result for cell in tried])
    found.pins = {x: installed.get(x, stated.get(x, ABSENT)) for x in (*stated, *wishes[0])}
    return found


def _is_release(boundary: Boundary) -> bool:
    return boundary.package != PYTHON and bool(as_version(boundary.good) and as_version(boundary.bad))


def _is_upgrade(old: str, new: str) -> bool:
    before, after = as_version(old), as_version(new)
    return bool(before and after and before < after)


def _was_tried(boundary: Boundary, cell: Measured) -> bool:
    """Whether the boundary's good side is this cell with only a newer release of the package."""
    differences = (
        cell.versions.diff(pair.good.versions) for pair in boundary.pairs if pair.good.model == cell.model
    )
    return any(
        changes and all(x.name == boundary.package and _is_upgrade(x.good, x.bad) for x in changes)
        for changes in differences
    )
