"""Bisect every finding of a matrix."""

import functools

from harness import process
from harness.jobs.shared import interruption, narrowing, newest_set
from harness.jobs.shared.matrix_run import MatrixRun
from harness.judges.investigation import Investigation
from harness.judges.registry import judge_of
from harness.pipeline.session import Engine
from harness.results.format import Results
from harness.search.bisection import SearchResult


def bisect_matrix(engine: Engine, job: MatrixRun, every_release: bool) -> Results:
    engine.check_files(job.cells)
    investigation = narrowing.investigation_of(job, every_release)
    with interruption.keeping(lambda: job.cut_short(engine, investigation.so_far, job="bisect")):
        found = narrow_all(job, investigation)
        advice = newest_set.recommend(job, found.claims)
    findings = [narrowing.in_grid(claim, job.marked()) for claim in found.claims]
    return job.results(engine, findings, job="bisect", bisections=found.bisections, recommendation=advice)


def narrow_all(job: MatrixRun, investigation: Investigation) -> SearchResult:
    def work() -> SearchResult:
        claims = job.claims()
        searches = [functools.partial(narrowing.narrow, investigation, claim) for claim in claims]
        # A timing needs the machine to itself.
        width = (
            1
            if any(judge_of(x.failure).is_costly for x in claims)
            else min(job.measurements.prober.width, len(claims))
        )
        found = process.in_parallel(searches, width) if width > 1 else [search() for search in searches]
        return investigation.confirmed(sum(found, SearchResult()))

    return investigation.conclude(work)
