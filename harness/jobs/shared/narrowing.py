"""Search the releases behind the claims of a matrix."""

import datetime
from collections.abc import Sequence
from dataclasses import replace

from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.jobs.shared.matrix_run import MatrixRun
from harness.judges.investigation import Investigation
from harness.judges.registry import judge_of
from harness.results.format import Finding
from harness.search import bisection, reach
from harness.search.bisection import Scope, SearchResult
from harness.search.claims import Claim
from harness.search.findings import as_finding


def investigation_of(
    job: MatrixRun, every_release: bool = False, horizon: datetime.date | None = None
) -> Investigation:
    pins = dict.fromkeys(pin for cell in job.plan.cells for pin in cell.setup.pins)
    with_images = {pin.package for pin in pins if pin.image}
    return Investigation(
        job.measurements, Scope(every_release, horizon, [x for x in pins if x.package in with_images])
    )


def in_grid(claim: Claim, cells: Sequence[Measured]) -> Finding:
    """The finding of a search, with the matrix's cells that it accounts for in place of its probes."""
    finding = as_finding(claim)
    accounted = [cell.id for cell in cells if reach.accounts_for(finding, cell)]
    return finding.changed(cells=accounted or finding.cells)


def narrow(investigation: Investigation, claim: Claim) -> SearchResult:
    """It searches on the claim's cheapest model, and checks the answer on the other models."""
    answers: list[SearchResult] = []
    for pair in sorted(claim.pairs, key=lambda pair: pair.bad.seconds) if claim.kind != "flaky" else ():
        answers.append(answer(investigation, pair, answers))
    narrowed = [_with_context(x, claim) for found in answers for x in found.claims]
    return SearchResult(narrowed or [claim], [x for found in answers for x in found.bisections])


def answer(investigation: Investigation, pair: Pair, leads: Sequence[SearchResult]) -> SearchResult:
    """`leads` are the answers for other models. It searches only if none of them is true of this one."""
    measurements, scope = investigation.measurements, investigation.scope
    for lead in leads:
        if same := bisection.on_another_model(measurements, lead.claims, pair, scope):
            return SearchResult(same)
    found = judge_of(pair.failure).bisect(measurements, pair, scope)
    investigation.suspect(found.claims)
    return replace(found, claims=[replace(claim, searched_on=pair.bad.model) for claim in found.claims])


def _with_context(narrowed: Claim, of_grid: Claim) -> Claim:
    """The searched pair differs in few packages. What the grid showed of the others is still true."""
    if not narrowed.failure.same_as(of_grid.failure) or not narrowed.edges or not of_grid.edges:
        return narrowed
    if not narrowed.blamed <= of_grid.blamed:
        return narrowed
    others = {edge.package: [edge.bad] for edge in of_grid.edges if edge.package not in narrowed.blamed}
    cleared = tuple(dict.fromkeys((*of_grid.cleared, *narrowed.cleared)))
    return replace(narrowed, cleared=cleared, only_with={**narrowed.only_with, **of_grid.only_with, **others})
