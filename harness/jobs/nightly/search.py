"""Bisect what broke tonight against the night on which it last worked."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.jobs.bisect import states
from harness.jobs.bisect.matrix import Narrower, in_grid
from harness.jobs.nightly import baseline, changes
from harness.jobs.nightly.changes import NightChanges
from harness.jobs.nightly.past import Past
from harness.jobs.run.matrix_run import MatrixRun
from harness.results.format import Bisection, Finding
from harness.results.nights import GoodNight
from harness.search import claims, reach
from harness.search.claims import Claim
from harness.search.confirmation import confirm
from harness.search.cures import with_cures
from harness.search.findings import as_finding


@dataclass(frozen=True)
class Inquiry:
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


def inquire(job: MatrixRun, past: Past, given: dict[str, str]) -> Inquiry:
    def work() -> Inquiry:
        of_grid, cells = job.claims(), job.measure()
        comparison = changes.compare(job.stored(cells), past)
        baseline.set_new_baselines(job.measurements, cells, comparison, past, given)
        narrower = Narrower(job, horizon=job.plan.matrix.as_of)
        found = _bisect_broken(job, narrower, cells, comparison, past)
        flaky = [claim for claim in of_grid if claim.kind == "flaky"]
        confirmed = confirm(job.measurements, claims.merge([*flaky, *found]))
        confirmed = with_cures(job.measurements, confirmed, job.plan.matrix.as_of)
        searched = [in_grid(as_finding(claim), cells) for claim in confirmed]
        lasting = [x for x in _lasting(past, cells, comparison) if not any(_repeats(y, x) for y in searched)]
        unsearched = _unsearched(past, cells, list(map(as_finding, of_grid)), [*searched, *lasting])
        pictures = [x for x in past.watch.bisections if any(_shows(x, finding) for finding in lasting)]
        return Inquiry(
            comparison, confirmed, searched, lasting, unsearched, [*narrower.bisections, *pictures]
        )

    return job.measurements.settled(work)


def _bisect_broken(
    job: MatrixRun, narrower: Narrower, cells: Sequence[Measured], comparison: NightChanges, past: Past
) -> list[Claim]:
    """One search serves all the cells that crossed the boundary that it found. Any other gets its own."""
    answers: list[list[Claim]] = []
    for cell in sorted(cells, key=lambda cell: cell.seconds):
        for failure in comparison.new_failures.get(cell.id, ()):
            if not (night := _night_without(failure, cell, past)):
                continue
            then = past.stored(night)
            leads = [found for found in answers if any(_crossed(x, failure, then, cell) for x in found)]
            if any(cell.model in found[0].models for found in leads):
                continue
            if pair := states.pair_for(job.measurements.one(past.again(cell, night)), cell, failure):
                answers.append(narrower.answer(pair, leads))
    return [claim for found in answers for claim in found]


def _night_without(failure: Failure, cell: Measured, past: Past) -> GoodNight | None:
    """The last night on which the cell was OK. If it has a lasting failure besides, last night may do."""
    nights = filter(None, (past.good_night(cell.result), past.last_night(cell.result)))
    return next((x for x in nights if states.pair_for(past.stored(x), cell, failure)), None)


def _crossed(claim: Claim, failure: Failure, then: Measured, now: Measured) -> bool:
    """Whether the cell has gone from the claim's good side to its bad side since that night."""
    finding = as_finding(claim)
    return (
        failure.same_as(claim.failure)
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
            found.append(finding.model_copy(update=update))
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
            finding = finding.model_copy(update={"last_ok_on": max((x.night for x in nights), default=None)})
        found.append(finding)
    return found


def _shows(picture: Bisection, finding: Finding) -> bool:
    same_failure = picture.signature == finding.signature and picture.model in finding.models
    return same_failure and picture.package in (None, finding.package, *finding.packages)
