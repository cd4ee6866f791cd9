"""Choose tonight's pairs: each cell that broke, and the night on which it last worked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.assembly.matrix_run import MatrixRun
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.errors import MachineError
from harness.jobs.nightly import baseline, changes
from harness.jobs.nightly.changes import NightChanges
from harness.jobs.nightly.past import Past
from harness.judges.printed.judge import is_compared
from harness.probing.measurements import Measurements
from harness.regressions import compare, reach
from harness.regressions.compare import Lost
from harness.regressions.effort import WITHIN_GRID, Effort
from harness.regressions.findings import Finding, NeverWorked
from harness.regressions.stored import from_record
from harness.results.nights import GoodNight


@dataclass(frozen=True)
class NightFindings:
    """All that a night has concluded."""

    comparison: NightChanges
    searched: list[Finding]
    lasting: list[Finding]
    """Earlier nights' findings, for the cells that still fail so."""
    unsearched: list[Finding]
    """The grid's own findings, for the cells that no bisection accounts for."""


def inquire(job: MatrixRun, past: Past, given: dict[str, str], effort: Effort) -> NightFindings:
    """Call it inside `Investigation.conclude`."""
    measurements, cells, neighbours = job.measurements, job.measure(), job.neighbours()
    for cell in cells:
        _note_lost_without_failing(measurements, cell, past)
    marked = {cell.id: cell for cell in job.marked()}
    if not any(x.result.status != "N/A" or (x.faults and past.good_night(x.result)) for x in marked.values()):
        raise MachineError(
            f"not one cell could be tested, so this night does not count: {cells[0].result.message}"
        )
    comparison = changes.since(past, job.stored(cells))
    baseline.set_new_baselines(measurements, list(marked.values()), comparison, past, given)
    lost = [
        x for cell in cells for x in _lost(measurements, cell, comparison.new_failures.get(cell.id, []), past)
    ]
    searched = list(map(job.with_own_cells, job.investigation.investigate(lost, effort)))
    lasting = list(_lasting(past, list(marked.values()), comparison, searched))

    def is_open(failure: Failure, ids: Sequence[str]) -> bool:
        alike = [finding for finding in (*searched, *lasting) if finding.is_about(failure)]
        return not all(any(reach.accounts_for(finding, marked[key]) for finding in alike) for key in ids)

    of_grid = [x for x in neighbours.lost() if x.grid and is_open(x.failure, x.grid.cells)]
    unsearched = job.investigation.investigate(of_grid, WITHIN_GRID)
    for finding in (x for x in neighbours.never_worked() if is_open(x.failure, x.cells)):
        nights = filter(None, (past.good_night(marked[key].result) for key in finding.cells))
        cause = NeverWorked(last_ok_on=max((night.night for night in nights), default=None))
        unsearched.append(replace(finding, cause=cause) if finding.is_steady else finding)
    return NightFindings(comparison, searched, lasting, unsearched)


def _nights_before(cell: Measured, past: Past) -> Iterator[GoodNight]:
    """The last night on which the cell was OK. If it has a lasting failure besides, last night may do."""
    return filter(None, (past.good_night(cell.result), past.last_night(cell.result)))


def _may_have_lost_without_failing(measurements: Measurements, then: Measured, cell: Measured) -> bool:
    """A night stores which tests passed, but not what the command printed."""
    return bool(then.versions.diff(cell.versions)) and (
        is_compared(cell)
        or any(lost.failure.is_relative for lost in compare.compare(measurements, then, cell))
    )


def _note_lost_without_failing(measurements: Measurements, cell: Measured, past: Past) -> None:
    """The earlier versions are measured again, since the user may have edited the tests."""
    for night in _nights_before(cell, past) if cell.cell.model.test else ():
        if _may_have_lost_without_failing(measurements, past.stored(night), cell):
            for lost in compare.compare(measurements, measurements.one(past.again(cell, night)), cell):
                measurements.note_lost(lost.pair)


def _lost(measurements: Measurements, cell: Measured, new: Sequence[Failure], past: Past) -> Iterator[Lost]:
    """The checks that the cell's new failures lose, each against the first night that passed it."""
    for night in _nights_before(cell, past):
        then = past.stored(night)
        if any(failure.is_relative for failure in new):
            is_worth_it = _may_have_lost_without_failing(measurements, then, cell)
        else:
            is_worth_it = bool(new and compare.compare(measurements, then, cell))
        if is_worth_it:
            all_lost = compare.compare(measurements, measurements.one(past.again(cell, night)), cell)
            found = [lost for lost in all_lost if lost.failure in new]
            new = [failure for failure in new if not any(lost.failure == failure for lost in found)]
            yield from found


def _lasting(
    past: Past, cells: Sequence[Measured], comparison: NightChanges, searched: Sequence[Finding]
) -> Iterator[Finding]:
    for finding in map(from_record, past.watch.findings):
        # Tonight's search may have come across the same boundary again.
        again = {key for x in searched if _has_same_ends(x, finding) for key in x.cells}
        old = (x for x in cells if not any(map(finding.is_about, comparison.new_failures.get(x.id, ()))))
        if failing := [cell for cell in old if cell.id not in again and reach.accounts_for(finding, cell)]:
            yield replace(
                finding,
                models=tuple(
                    model for model in finding.models if any(cell.model == model for cell in failing)
                ),
                cells=tuple(cell.id for cell in failing),
            )


def _has_same_ends(one: Finding, other: Finding) -> bool:
    ours, theirs = ([(x.package, x.ends[1]) for x in finding.boundaries] for finding in (one, other))
    return ours == theirs and one.failure.signature == other.failure.signature
