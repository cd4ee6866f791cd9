"""Bisect every finding of a matrix."""

import datetime
from collections.abc import Sequence
from dataclasses import replace

from harness.checks.measured import Measured, Pair
from harness.jobs import interruption
from harness.jobs.bisect import newest_set
from harness.jobs.run.matrix_run import MatrixRun
from harness.pipeline.session import Engine
from harness.results.format import Bisection, Finding, Results
from harness.search import bisection, claims, reach
from harness.search.bisection import Scope
from harness.search.claims import Claim
from harness.search.confirmation import confirm
from harness.search.cures import with_cures
from harness.search.findings import as_finding


def bisect_matrix(engine: Engine, job: MatrixRun, every_release: bool) -> Results:
    engine.check_files(job.cells)
    with interruption.keeping(lambda: job.cut_short(engine, job="bisect")):
        found, bisections = narrow_all(job, every_release)
        found = with_cures(job.measurements, found)
        advice = newest_set.recommend(job, found)
    findings = [in_grid(as_finding(claim), job.measure()) for claim in found]
    return job.results(engine, findings, job="bisect", bisections=bisections, recommendation=advice)


def narrow_all(job: MatrixRun, every_release: bool) -> tuple[list[Claim], list[Bisection]]:
    def work() -> tuple[list[Claim], list[Bisection]]:
        narrower = Narrower(job, every_release)
        narrowed = [x for claim in job.claims() for x in narrower.narrow(claim)]
        return confirm(job.measurements, claims.merge(narrowed)), narrower.bisections

    return job.measurements.settled(work)


def in_grid(finding: Finding, cells: Sequence[Measured]) -> Finding:
    """The finding of a search, with the matrix's cells that it accounts for in place of its probes."""
    accounted = [cell.id for cell in cells if reach.accounts_for(finding, cell)]
    return finding.model_copy(update={"cells": accounted or finding.cells})


class Narrower:
    """Searches once for each claim, on its cheapest model, and checks the answer on the other models."""

    def __init__(
        self, job: MatrixRun, every_release: bool = False, horizon: datetime.date | None = None
    ) -> None:
        self._measurements = job.measurements
        pins = dict.fromkeys(pin for cell in job.plan.cells for pin in cell.setup.pins)
        with_images = {pin.package for pin in pins if pin.image}
        self._scope = Scope(every_release, horizon, [pin for pin in pins if pin.package in with_images])
        self.bisections: list[Bisection] = []

    def narrow(self, claim: Claim) -> list[Claim]:
        answers: list[list[Claim]] = []
        for pair in sorted(claim.pairs, key=lambda pair: pair.bad.seconds) if claim.kind != "flaky" else ():
            answers.append(self.answer(pair, answers))
        return [_with_context(x, claim) for found in answers for x in found] or [claim]

    def answer(self, pair: Pair, leads: Sequence[list[Claim]]) -> list[Claim]:
        """`leads` are the answers for other models. It searches only if none of them is true of this one."""
        for lead in leads if pair.good.versions.model == pair.bad.versions.model else ():
            self._measurements.prober.say(f"trying the same two releases on {pair.bad.model}")
            checked = []
            for claim in lead:
                if not (same := bisection.on_another_model(self._measurements, claim, pair, self._scope)):
                    break
                checked.append(same)
            else:
                return checked
        found = bisection.bisect(self._measurements, pair, self._scope)
        self.bisections += found.bisections
        return [replace(claim, searched_on=pair.bad.model) for claim in found.claims]


def _with_context(narrowed: Claim, of_grid: Claim) -> Claim:
    """The searched pair differs in few packages. What the grid showed of the others is still true."""
    if not narrowed.failure.same_as(of_grid.failure) or not narrowed.edges or not of_grid.edges:
        return narrowed
    if not narrowed.blamed <= of_grid.blamed:
        return narrowed
    others = {edge.package: [edge.bad] for edge in of_grid.edges if edge.package not in narrowed.blamed}
    cleared = tuple(dict.fromkeys((*of_grid.cleared, *narrowed.cleared)))
    return replace(narrowed, cleared=cleared, only_with={**narrowed.only_with, **of_grid.only_with, **others})
