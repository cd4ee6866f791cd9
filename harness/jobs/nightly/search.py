"""Bisect what broke tonight against the night on which it last worked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.jobs.nightly import baseline, changes
from harness.jobs.nightly.changes import NightChanges
from harness.jobs.nightly.past import Past
from harness.jobs.shared import narrowing
from harness.jobs.shared.matrix_run import MatrixRun
from harness.judges import rule
from harness.judges.command import printed
from harness.judges.investigation import Investigation
from harness.results.format import Bisection, Finding
from harness.results.nights import GoodNight
from harness.search import reach
from harness.search.bisection import SearchResult
from harness.search.claims import Claim
from harness.search.findings import as_finding
from harness.search.prober import Measurements


@dataclass(frozen=True)
class NightFindings:
    """All that a night has concluded."""

    comparison: NightChanges
    claims: list[Claim]
    """Those of tonight's searches."""
    searched: list[Finding]
    lasting: list[Finding]
    """Earlier nights' findings, for the cells that still fail so."""
    unsearched: list[Finding]
    """The grid's own findings, for the cells that no bisection accounts for."""
    bisections: list[Bisection]


def inquire(job: MatrixRun, past: Past, given: dict[str, str]) -> NightFindings:
    investigation = narrowing.investigation_of(job, horizon=job.plan.matrix.as_of)

    def work() -> NightFindings:
        of_grid, cells = job.claims(), job.measure()
        for cell in cells:
            _note_lost_without_failing(job.measurements, cell, past)
        comparison, marked = changes.compare(job.stored(cells), past), job.marked()
        baseline.set_new_baselines(job.measurements, marked, comparison, past, given)
        flaky = SearchResult([claim for claim in of_grid if claim.kind == "flaky"])
        found = investigation.confirmed(flaky + _bisect_broken(investigation, cells, comparison, past))
        searched = [narrowing.in_grid(claim, marked) for claim in found.claims]
        lasting = [x for x in _lasting(past, marked, comparison) if not any(_repeats(y, x) for y in searched)]
        unsearched = _unsearched(past, marked, list(map(as_finding, of_grid)), [*searched, *lasting])
        pictures = [x for x in past.watch.bisections if any(_shows(x, finding) for finding in lasting)]
        return NightFindings(
            comparison, found.claims, searched, lasting, unsearched, [*found.bisections, *pictures]
        )

    return investigation.conclude(work)


def _nights_before(cell: Measured, past: Past) -> Iterator[GoodNight]:
    """The last night on which the cell was OK. If it has a lasting failure besides, last night may do."""
    return filter(None, (past.good_night(cell.result), past.last_night(cell.result)))


def _may_have_lost(measurements: Measurements, then: Measured, cell: Measured) -> bool:
    """A night stores which tests passed, but not what the command printed."""
    skips = (
        x
        for x in rule.verdicts(measurements, then, cell).values()
        if isinstance(x, Failure) and x.is_relative
    )
    return bool(then.versions.diff(cell.versions)) and (printed.is_compared(cell) or any(skips))


def _note_lost_without_failing(measurements: Measurements, cell: Measured, past: Past) -> None:
    """The earlier versions are measured again, since the user may have edited the tests."""
    for night in _nights_before(cell, past) if cell.cell.model.test else ():
        if _may_have_lost(measurements, past.stored(night), cell):
            rule.lost(measurements, measurements.one(past.again(cell, night)), cell)


def _bisect_broken(
    investigation: Investigation, cells: Sequence[Measured], comparison: NightChanges, past: Past
) -> SearchResult:
    """One search serves all the cells that crossed the boundary that it found. Any other gets its own."""
    measurements, answers = investigation.measurements, list[SearchResult]()
    for cell in sorted(cells, key=lambda cell: cell.seconds):
        for failure in comparison.new_failures.get(cell.id, ()):
            for night in _nights_before(cell, past):
                then = past.stored(night)
                if not (
                    _may_have_lost(measurements, then, cell)
                    if failure.is_relative
                    else rule.lost_by(measurements, then, cell, failure)
                ):
                    continue
                leads = [
                    x for x in answers if any(_crossed(claim, failure, then, cell) for claim in x.claims)
                ]
                if not any(cell.model in x.claims[0].models for x in leads):
                    pair = rule.lost_by(
                        measurements, measurements.one(past.again(cell, night)), cell, failure
                    )
                    answers += [narrowing.answer(investigation, pair, leads)] if pair else []
                break
    return sum(answers, SearchResult())


def _crossed(claim: Claim, failure: Failure, then: Measured, now: Measured) -> bool:
    """Whether the cell has gone from the claim's good side to its bad side since that night."""
    finding = as_finding(claim)
    return (
        failure.same_as(claim.failure)
        and (not claim.tests or failure.case in claim.tests)
        and reach.on_bad_side(finding, now)
        and not reach.on_bad_side(finding, then)
    )


def _lasting(past: Past, cells: Sequence[Measured], comparison: NightChanges) -> list[Finding]:
    """What was the newest release then need not be the newest now, so that is left out."""
    found = []
    for finding in past.watch.findings:
        failure = reach.failure_in(finding)
        old = [x for x in cells if not any(map(failure.same_as, comparison.new_failures.get(x.id, ())))]
        if failing := [cell for cell in old if reach.accounts_for(finding, cell)]:
            models = [model for model in finding.models if any(cell.model == model for cell in failing)]
            update = {"models": models, "cells": [cell.id for cell in failing], "pairs": [], "newest": None}
            found.append(finding.changed(**update))
    return found


def _repeats(tonight: Finding, earlier: Finding) -> bool:
    """Whether tonight's search came across an earlier night's boundary again."""
    blame = {"kind", "signature", "package", "packages", "last_good", "first_bad"}
    same = tonight.model_dump(include=blame) == earlier.model_dump(include=blame)
    return same and set(earlier.cells) <= set(tonight.cells)


def _unsearched(
    past: Past, cells: Sequence[Measured], of_grid: list[Finding], searched: list[Finding]
) -> list[Finding]:
    by_id, found = {cell.id: cell for cell in cells}, []
    for finding in of_grid:
        own = [by_id[key] for key in finding.cells]
        alike = [x for x in searched if reach.failure_in(x).same_as(reach.failure_in(finding))]
        if all(any(reach.accounts_for(x, cell) for x in alike) for cell in own):
            continue
        if finding.kind == "never_worked" and not finding.package:
            nights = filter(None, (past.good_night(cell.result) for cell in own))
            finding = finding.changed(last_ok_on=max((x.night for x in nights), default=None))
        found.append(finding)
    return found


def _shows(picture: Bisection, finding: Finding) -> bool:
    same_failure = picture.signature == finding.signature and picture.model in finding.models
    return same_failure and picture.package in (None, finding.package, *finding.packages)
