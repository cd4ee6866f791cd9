"""Go on from a bisection's first finding to its explanation."""

from harness.diagnosis.workarounds import GoodSide
from harness.jobs.bisect import recorded, sources
from harness.jobs.shared import conclusions, explaining
from harness.jobs.shared.interruption import Interrupted
from harness.jobs.shared.session import JobSession
from harness.plan.cells import Cell
from harness.results.format import CellResult, Finding, Results
from harness.search import reach
from harness.spec import pins
from harness.stages import registry


def explained(job: JobSession, results: Results, budget: float) -> Results:
    """Go on from the first finding to the pass, a workaround and a reproducer."""
    steady = [x for x in results.findings if x.kind != "flaky" and not x.unsteady]
    if not steady:
        return results.changed(notes=[*results.notes, "--explain needs a steady failure"])
    finding = next((x for x in steady if not x.at_import), None)
    try:
        found = finding and _explanation(job, results, finding, budget)
    except Interrupted as interruption:
        raise Interrupted(_joined(results, finding, interruption.results)) from None
    except KeyboardInterrupt:
        raise Interrupted(results.changed(partial=True)) from None
    return _joined(results, finding, found) if found else results


def _explanation(job: JobSession, results: Results, finding: Finding, budget: float) -> Results | None:
    assert job.out is not None
    failure, cell = reach.failure_in(finding), job.engine.measured[_cell_of(finding, results).id].cell
    if failure.is_relative or (cell.model.is_only_a_test and finding.stage == registry.TEST.name):
        pair = sources.pair_of(job.engine, finding) if cell.model.is_only_a_test else None
        return recorded.explain(job.engine, pair, budget, job.out) if pair else None
    return explaining.explain(
        job.engine, cell, budget, job.out, [], about=failure, good=_good_side(job, finding, cell)
    )


def _good_side(job: JobSession, finding: Finding, bad: Cell) -> GoodSide | None:
    cells = (job.engine.measured[key].cell for key, _ in finding.pairs if key in job.engine.measured)
    good, label = (
        next((x for x in cells if x.model.name == bad.model.name), None),
        finding.last_good or finding.first_good,
    )
    is_release = label and pins.label_order(label)
    return (
        GoodSide(good, f"{finding.package} {label}" if is_release else "the good versions") if good else None
    )


def _cell_of(finding: Finding, results: Results) -> CellResult:
    """A workaround has to work under the user's own versions, so their cell comes before a probe."""
    own = (x for x in results.cells if x.environment == "bad" or x.id in finding.cells)
    failing = [
        x
        for x in own
        if x.model == (finding.searched_on or x.model)
        and any(y.signature == finding.signature for y in x.stages)
    ]
    return min(failing, key=lambda x: x.environment != "bad", default=results.by_id()[finding.cells[0]])


def _joined(results: Results, finding: Finding | None, found: Results) -> Results:
    """The explanation's counts of steps and seconds are those of the whole job."""
    done = {"command": "", "command_does": None}
    update = {name: getattr(found, name) for name in ("steps", "seconds", "partial", "reduced")}
    update["findings"] = [x.changed(**done) if x is finding else x for x in results.findings]
    return conclusions.with_explanations(results, [found]).changed(**update)
