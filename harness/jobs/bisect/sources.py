"""Go on from each blamed release to its files, its functions and its commit."""

import os
import time
from collections.abc import Iterator

from harness.checks import signatures
from harness.checks.pair import Pair
from harness.diagnosis.source import answer
from harness.errors import InputError
from harness.index.repository import is_folder
from harness.jobs import requests
from harness.jobs.shared import assembly, interruption
from harness.jobs.shared.session import JobSession
from harness.judges import rule
from harness.judges.registry import judge_of
from harness.pipeline.session import Engine
from harness.report import beside, owned
from harness.results.format import FaultSource, Finding, Results
from harness.search import reach
from harness.search.prober import Measurements
from harness.spec.pins import local_path


def check_repo(request: requests.BisectRequest) -> None:
    location = request.repo or "auto"
    if location != "auto" and is_folder(location) and not os.path.isdir(local_path(location)):
        raise InputError(
            f"--repo {location}: no such folder", "give a clone's folder, a repository's URL, or auto"
        )


def with_sources(job: JobSession, request: requests.BisectRequest, results: Results) -> Results:
    """The findings share one budget."""
    assert job.out is not None
    findings, deadline = list(results.findings), time.monotonic() + request.budget
    owned.clear(job.out, beside.PATCHES)

    def so_far() -> Results:
        return results.changed(findings=findings, **assembly.effort(job.engine))

    with interruption.keeping(so_far):
        for at, finding in enumerate(results.findings):
            pair = pair_of(job.engine, finding)
            trials = pair and answer.trials_for(
                job.engine, pair, finding.package or "", lambda: time.monotonic() < deadline
            )
            if not trials:
                continue
            source, narrowed = answer.in_the_wheels(
                trials, job.out, [x.source.patch for x in findings if x.source]
            )
            findings[at] = _with(finding, source)
            location = (
                (finding.links and finding.links.repository) if request.repo == "auto" else request.repo
            )
            if location:
                source = answer.in_the_repository(
                    trials, source, narrowed, location, finding.dates, list(_clues(finding, results))
                )
            elif request.repo:
                source = source.changed(
                    words=[*source.words, "Its metadata names no repository; give one with --repo."]
                )
            findings[at] = _with(finding, source)
    return so_far()


def _with(finding: Finding, source: FaultSource) -> Finding:
    """Between two git pins, the finding has its commit already."""
    known = (
        {"commit": finding.first_bad, "subject": finding.subject}
        if finding.subject and not finding.untested
        else {}
    )
    return finding.changed(source=source.changed(**known), details=[*source.words, *finding.details])


def pair_of(engine: Engine, finding: Finding) -> Pair | None:
    """The two sides of a boundary, if a single execution can tell them apart."""
    failure = reach.failure_in(finding)
    if finding.kind != "introduced" or finding.unsteady or judge_of(failure).is_costly:
        return None
    measurements = Measurements(engine)
    good, bad = measurements.measure([engine.measured[key].cell for key in finding.pairs[0]])
    return rule.lost_by(measurements, good, bad, failure)


def _clues(finding: Finding, results: Results) -> Iterator[str]:
    """The words that the message of a guilty commit may have."""
    explained = (x for x in results.explanations if finding.signature in (x.signature, x.of_signature))
    yield from dict.fromkeys(
        filter(
            None, [*(name for x in explained for name in x.culprits), signatures.operator_in(finding.message)]
        )
    )
