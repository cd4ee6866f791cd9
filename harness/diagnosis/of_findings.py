"""Go on from a job's findings to their explanations."""

from collections.abc import Iterator

from harness.assembly import measured
from harness.assembly.interruption import Interrupted
from harness.assembly.session import JobSession
from harness.diagnosis import bug_folder, explaining, recorded
from harness.diagnosis.bug_folder import BugFolder
from harness.diagnosis.workarounds import GoodSide
from harness.graph import reading
from harness.plan.cells import Cell
from harness.regressions.findings import Finding
from harness.report import conclusions
from harness.report.conclusions import Concluded
from harness.results.format import Explanation, Results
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
            for cell in _with_distinct_causes(job, finding, results):
                number = 1 + sum(bool(x.bug_folder) for x in results.explanations)
                _add(job, found, _explanation(job, finding, cell, BugFolder(job.out, number)))
    except KeyboardInterrupt as interruption:
        _add(job, found, interruption.results if isinstance(interruption, Interrupted) else None)
        results.partial = True
        raise Interrupted(results) from None


def _add(job: JobSession, found: Concluded, explained: Results | None) -> None:
    if explained:
        conclusions.add_explanations(found.results, explained)
        conclusions.write_findings(found.results, found.findings)
    measured.note_cost(found.results, job.engine)


def _with_distinct_causes(job: JobSession, finding: Finding, results: Results) -> Iterator[Cell]:
    """One release may break its models in several ways. Each is given once those before it are explained."""
    start = len(results.explanations)
    cells = {x.pair.bad.model: x.pair.bad.cell for x in reversed(finding.lost)}
    for cell in [*reversed(cells.values())] or ([] if start else [_users_cell(job, finding)]):
        if results.explanations and not job.budget.allows("the other causes"):
            return
        if not any(_explains(job, x, results, cell, finding) for x in results.explanations[start:]):
            yield cell


def _explains(
    job: JobSession, explanation: Explanation, results: Results, cell: Cell, finding: Finding
) -> bool:
    """Whether the same workaround cures this model too; or, without a pass, whether it has the same
    operators.
    """
    workaround = next((x for x in results.workarounds if x.for_cell == explanation.cell and x.options), None)
    if workaround and explanation.culprits:
        (cured,) = job.engine.measure([cell.with_options({workaround.stage: workaround.options})])
        return not cured.has(finding.failure)
    if not cell.model.path or not explanation.reduced_operators:
        return True
    nodes = reading.read_model(cell.model.path).graph.node
    return {node.op_type for node in nodes}.issuperset(explanation.reduced_operators)


def _explanation(job: JobSession, finding: Finding, cell: Cell, out: BugFolder) -> Results | None:
    failure = finding.failure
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
