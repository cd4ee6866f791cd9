"""Go on from each blamed release to its files, its functions and its commit."""

import functools
from dataclasses import replace

from harness.assembly import interruption, measured
from harness.assembly.session import JobSession
from harness.checks import signatures
from harness.diagnosis.source import answer
from harness.regressions.findings import Finding
from harness.report import beside, conclusions, owned
from harness.report.conclusions import Concluded
from harness.request import requests
from harness.results.format import Explanation, Links, Results
from harness.search.lines import Boundary


def add_sources(job: JobSession, request: requests.WithExplanation, found: Concluded) -> None:
    """Each finding needs a boundary whose sides one execution can tell apart."""
    assert job.out is not None
    results, findings = found.results, found.findings
    go_on = functools.partial(job.budget.allows, "the file")
    owned.clear(job.out, beside.PATCHES)

    def so_far() -> Results:
        conclusions.write_findings(results, findings)
        measured.note_cost(results, job.engine)
        return results

    with interruption.keeping(so_far):
        for at, finding in enumerate(findings):
            boundary = finding.cause
            if (
                not isinstance(boundary, Boundary)
                or boundary.is_fix
                or not finding.is_steady
                or finding.failure.is_timing
            ):
                continue
            trials = answer.trials_for(job.engine, finding.pair, boundary.package, go_on)
            if not trials:
                continue
            searched = (finding.lost[0].pair if finding.lost else finding.pair).bad
            users = next((cell for cell in found.news if cell.model == searched.model), searched)
            taken = [x.source.patch for x in findings if x.source]
            source, ending = answer.of_a_pass(
                trials, _explanations(finding, results)
            ) or answer.in_the_wheels(trials, users, job.out, taken)
            findings[at] = replace(finding, source=source)
            location = (
                results.links.get(boundary.package, Links()).repository
                if request.repo == "auto"
                else request.repo
            )
            if location:
                answer.add_commit(trials, source, ending, location, boundary.dates, _clues(finding, results))
            elif request.repo:
                source.words.append("Its metadata names no repository; give one with --repo.")
            if (
                boundary.hashes and not boundary.untested
            ):  # Between two git pins, the search found the commit.
                source.commit, source.subject = boundary.hashes[1], boundary.subject
    so_far()


def _explanations(finding: Finding, results: Results) -> list[Explanation]:
    return [x for x in results.explanations if finding.failure.signature in (x.signature, x.of_signature)]


def _clues(finding: Finding, results: Results) -> list[str]:
    """The words that the message of a guilty commit may have."""
    passes = (name for explanation in _explanations(finding, results) for name in explanation.culprits)
    return list(dict.fromkeys(filter(None, [*passes, signatures.operator_in(finding.failure.message)])))
