"""Finish a run with hints on the models that failed, and a workaround if no set of pins is OK for all."""

from harness.diagnosis.workarounds import Diagnosis, as_workaround
from harness.jobs.run import hints
from harness.jobs.shared import interruption, recommendation
from harness.jobs.shared.matrix_run import MatrixRun
from harness.judges.registry import judge_of
from harness.pipeline.session import Engine
from harness.results.format import Recommendation, Results
from harness.search.claims import Claim
from harness.search.findings import as_finding


def advise(engine: Engine, job: MatrixRun, claims: list[Claim]) -> Results:
    findings = list(map(as_finding, claims))
    with interruption.keeping(lambda: job.results(engine, findings)):
        found = hints.hints(engine.steps.store, job.measure())
        is_whole = len(job.cells) == len(job.plan.cells) and not job.selection.shard
        advice = _with_workaround(engine, job, claims) if is_whole else None
    return job.results(engine, findings, hints=found, recommendation=advice)


def _with_workaround(engine: Engine, job: MatrixRun, claims: list[Claim]) -> Recommendation | None:
    cells = {x.id: x for x in job.marked()}
    results, days = [x.result for x in cells.values()], job.axis_days()
    advice = recommendation.recommend(results, days)
    if not advice or not advice.sets[0].breaks or advice.sets[0].untested:
        return advice
    column = [cells[x.id] for x in recommendation.columns(results, days)[0]]
    broken = [cell for cell in column if cell.failures]
    # Trying options on a hang or a flood of memory would multiply the cost of the whole run, and an
    # option that seems to cure a flaky step would do so by chance.
    costly = any(x.kind in ("Timeout", "OutOfMemory") for cell in broken for x in cell.result.stages)
    costly |= broken[0].failures[0].is_relative or judge_of(broken[0].failures[0]).is_costly
    if costly or any(x.kind == "flaky" and broken[0].model in x.models for x in claims):
        return advice
    diagnosis = Diagnosis(job.measurements, broken[0], broken[0].failures[0], engine.pass_names)
    if coarse := diagnosis.locate():
        diagnosis.refine(coarse.stage, None, lambda: not diagnosis.culprits)
    for remedy, measured in diagnosis.ranked():
        tried = job.measurements.measure([x.cell.with_remedy(remedy) for x in column], aside=True)
        if all(x.result.status == "OK" for x in tried):
            best = advice.sets[0].changed(workaround=as_workaround(remedy, measured))
            return recommendation.of_sets([best, *advice.sets[1:]])
    return advice
