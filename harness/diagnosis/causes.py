"""After the release and its fix: the cause, and then a cure."""

import os
from dataclasses import replace

from harness.assembly import interruption, measured
from harness.assembly.session import JobSession
from harness.diagnosis.source import of_findings as sources
from harness.errors import InputError
from harness.index.repository import is_folder
from harness.probing.measurements import Measurements
from harness.regressions.effort import Effort
from harness.regressions.ways_out import with_cure
from harness.report import conclusions
from harness.report.conclusions import Concluded
from harness.request import requests
from harness.spec.pins import local_path


def check_repo(request: requests.WithExplanation) -> None:
    location = request.repo or "auto"
    if location != "auto" and is_folder(location) and not os.path.isdir(local_path(location)):
        raise InputError(
            f"--repo {location}: no such folder", "give a clone's folder, a repository's URL, or auto"
        )


def with_cures_last(request: requests.WithExplanation, effort: Effort) -> Effort:
    return replace(effort, cures=not (request.explain or request.repo))


def add(job: JobSession, request: requests.WithExplanation, found: Concluded, effort: Effort) -> None:
    """It does nothing unless the request asks for the cause."""
    if effort.cures or not found.findings:
        return
    if request.explain:
        from harness.diagnosis import of_findings  # It imports onnx, which a search does without.

        of_findings.add_explanations(job, found)
    sources.add_sources(job, request, found)
    measurements = Measurements(job.engine, (pin for x in found.news for pin in x.cell.named_builds))
    with interruption.keeping(lambda: found.results):
        found.findings[:] = [with_cure(measurements, x, found.news, effort) for x in found.findings]
    conclusions.add_explanations(found.results, measured.assemble(job.engine, measurements, []))
    conclusions.write_findings(found.results, found.findings)
    measured.note_cost(found.results, job.engine)
