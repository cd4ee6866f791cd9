"""`bisect --explain`: go on from a bisection's first finding to the pass, a workaround and a reproducer."""

from pathlib import Path

from harness.jobs.explain.explanation import explain
from harness.jobs.interruption import Interrupted
from harness.jobs.run import merging
from harness.pipeline.session import Engine
from harness.results.format import CellResult, Finding, Results
from harness.search import reach


def with_explanation(engine: Engine, results: Results, budget: float, out: Path) -> Results:
    finding = next((x for x in results.findings if x.kind != "flaky" and not x.at_import), None)
    if not finding:
        note = "--explain did nothing: it needs a finding, other than a flaky step or a failing import"
        return results.model_copy(update={"notes": [*results.notes, note]})
    cell = engine.measured[_cell_of(finding, results).id].cell
    try:
        explained = explain(engine, cell, budget, out, [], about=reach.failure_in(finding))
    except Interrupted as interruption:
        raise Interrupted(_joined(results, finding, interruption.results)) from None
    return _joined(results, finding, explained)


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


def _joined(results: Results, finding: Finding, explained: Results) -> Results:
    """The explanation's counts of steps and seconds are those of the whole job."""
    done = finding.model_copy(update={"command": "", "command_does": None})
    update = {name: getattr(explained, name) for name in ("steps", "seconds", "partial", "reduced")}
    update["findings"] = [done if x is finding else x for x in results.findings]
    return merging.attach(results, [explained]).model_copy(update=update)
