"""Go on from a job's findings to their explanations."""

from harness.assembly import measured
from harness.assembly.interruption import Interrupted
from harness.assembly.session import JobSession
from harness.diagnosis import bug_folder, explaining, recorded
from harness.diagnosis.bug_folder import BugFolder
from harness.diagnosis.workarounds import GoodSide
from harness.plan.cells import Cell
from harness.regressions.findings import Finding
from harness.report import conclusions
from harness.report.conclusions import Concluded
from harness.results.format import Results
from harness.search.lines import Boundary
from harness.spec import pins


def add_explanations(job: JobSession, found: Concluded) -> None:
    """Go on to the pass, a workaround and a reproducer, for as many findings as the budget allows."""
    assert job.out is not None
    results, steady = found.results, [x for x in found.findings if x.is_steady and (x.lost or not x.is_fix)]
    if not steady:
        results.notes.append("--explain needs a steady failure")
    bug_folder.clear(job.out)
    try:
        for finding in (x for x in steady if not x.failure.at_import):
            if results.explanations and not (
                finding.lost and job.budget.allows("the other findings' causes")
            ):
                continue
            number = 1 + sum(bool(x.bug_folder) for x in results.explanations)
            _add(job, found, _explanation(job, finding, BugFolder(job.out, number)))
    except KeyboardInterrupt as interruption:
        _add(job, found, interruption.results if isinstance(interruption, Interrupted) else None)
        results.partial = True
        raise Interrupted(results) from None


def _add(job: JobSession, found: Concluded, explained: Results | None) -> None:
    if explained:
        conclusions.add_explanations(found.results, explained)
        conclusions.write_findings(found.results, found.findings)
    measured.note_cost(found.results, job.engine)


def _explanation(job: JobSession, finding: Finding, out: BugFolder) -> Results | None:
    failure, cell = finding.failure, _users_cell(job, finding)
    if cell.model.is_only_a_test and failure.is_of_command:
        is_boundary = isinstance(finding.cause, Boundary) and not finding.is_fix
        return recorded.explain(job.engine, finding.pair, job.budget, out) if is_boundary else None
    if failure.is_relative:
        return None
    return explaining.explain(
        job.engine, cell, job.budget, out, [], about=failure, good=_good_side(finding, cell)
    )


def _users_cell(job: JobSession, finding: Finding) -> Cell:
    """A workaround has to work under the user's own versions, so their cell comes before a probe."""
    if finding.lost:
        return finding.lost[0].pair.bad.cell
    first = job.engine.measured(finding.cells[0])
    return first.cell if first else finding.pair.bad.cell


def _good_side(finding: Finding, bad: Cell) -> GoodSide | None:
    good = next(
        (pair.good.cell for pair in finding.evidence.pairs if pair.good.model == bad.model.name), None
    )
    cause, name = finding.cause, "the good versions"
    if isinstance(cause, Boundary) and pins.label_order(cause.good):
        name = f"{cause.package} {cause.good}"
    return GoodSide(good, name) if good else None
