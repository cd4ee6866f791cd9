"""One night: run the matrix, compare with the earlier nights, and bisect what broke."""

import functools
from dataclasses import dataclass, replace

from harness.assembly import interruption
from harness.assembly.matrix_run import MatrixRun, plan_matrix
from harness.engine.engine import Engine
from harness.engine.store import MODEL
from harness.index.catalogue import today
from harness.jobs.nightly import baseline, changes, fastest, history, last_ok_set, references, search
from harness.jobs.nightly.past import Past
from harness.probing.measurements import Measurements
from harness.regressions import known, stored
from harness.regressions.effort import WITHIN_GRID, Effort
from harness.regressions.findings import Finding
from harness.regressions.recommend import Advice, Columns, recommend
from harness.report import conclusions
from harness.results.format import Bisection, NightChange, Results
from harness.results.nights import NightState
from harness.spec import recipes
from harness.spec.matrix import Matrix, Model


@dataclass(frozen=True)
class Tonight:
    results: Results
    watch: NightState
    news: list[NightChange]
    """The changes that are worth a mail."""


def run_night(engine: Engine, matrix: Matrix, past: Past, name: str, keep: int, flags: list[str]) -> Tonight:
    past = replace(past, earlier_model=functools.partial(_earlier_model, engine))
    plan = fastest.with_earlier_nights(plan_matrix(engine, matrix, float_newest=True), past)
    engine.use_references(
        plan.cells,
        references.of_baseline(plan.cells, past.watch),
        functools.cache(functools.partial(past.last_good_cells, plan.cells)),
    )
    engine.check_files(plan.cells)
    job = MatrixRun(Measurements(engine), plan, flags=flags, day=today())
    given, effort = baseline.given_digests(matrix.models), Effort(horizon=matrix.as_of)

    def cut_short() -> Results:
        """It has no findings, since the grid's own know nothing of the earlier nights."""
        results = job.results(engine, "nightly")
        results.partial = True
        return conclusions.conclude(results, Advice([])).results

    with interruption.keeping(cut_short):
        found = job.investigation.conclude(lambda: search.inquire(job, past, given, effort))
        columns = Columns(job.marked(), job.axis_days(), list(last_ok_set.earlier_sets(past, given)))
        advice = recommend(job.measurements, found.searched, columns, effort)
        unsearched = recommend(job.measurements, found.unsearched, None, WITHIN_GRID).findings
    results = job.results(engine, "nightly")
    results.bisections = [
        x for x in past.watch.bisections if any(_shows(x, finding) for finding in found.lasting)
    ]
    conclusions.conclude(results, replace(advice, findings=[*advice.findings, *found.lasting, *unsearched]))

    watch, news = _handed_on(engine, results, past, name)
    watch.given, watch.memories, watch.bisections = given, found.comparison.memories, results.bisections
    searched = (replace(x, evidence=replace(x.evidence, night=name)) for x in advice.findings)
    watch.findings = list(map(stored.as_record, [*searched, *found.lasting]))
    stale = _stale_entries(job)
    watch.stale_known = list(stale)
    said_before = [stale.pop(key) for key in past.watch.stale_known if key in stale]
    changed = [*history.described(found.comparison, past, results), *stale.values(), *news]
    results.history = watch.history = [*past.watch.history, history.night_of(name, results, changed)][-keep:]
    results.changes, results.exit_code = [*changed, *said_before], int(found.comparison.has_new_failure)
    for cell in results.cells:
        cell.formerly = watch.memories[cell.id].formerly
    return Tonight(results, watch, [change for change in changed if change.kind != "still broken"])


def _shows(picture: Bisection, finding: Finding) -> bool:
    is_same_failure = picture.signature == finding.failure.signature and picture.model in finding.models
    return is_same_failure and picture.package in (None, *finding.named)


def _stale_entries(job: MatrixRun) -> dict[str, NightChange]:
    return {
        f"{entry.message} {entry.stage} {entry.models} {entry.when}": NightChange(
            kind="known no longer fails",
            words=f"the `known` entry at {entry.where} matches no failure tonight, and can be removed.",
        )
        for entry in known.stale(job.marked(), job.plan.matrix.known)
    }


def _handed_on(
    engine: Engine, results: Results, past: Past, name: str
) -> tuple[NightState, list[NightChange]]:
    """The cells and references that the next night compares with, and the news of a changed reference."""
    kept, news = references.handed_on(results.cells, engine.environments, past.watch)
    last_good = changes.last_good(name, results.as_of, results.cells, past)
    # The last good model must outlast pruning, to be tried against the next one.
    for digest in {night.cell.source for night in last_good.values() if night.cell.source}:
        engine.stored_folder(digest)
    best = fastest.handed_on(name, results.as_of, results.cells, past)
    nights = (*last_good.values(), *best.values())
    needed = {*kept.values(), *(key for night in nights for key in night.cell.environments.values())}
    environments = past.watch.environments | engine.environments
    watch = NightState(
        tool=baseline.tool_digest(),
        last_good=last_good,
        fastest=best,
        references=kept,
        environments={key: environments[key] for key in sorted(needed)},
    )
    return watch, news


def _earlier_model(engine: Engine, model: Model, digest: str) -> Model:
    if not (kept := engine.stored_folder(digest)):
        return model
    if model.recipe and (recipe := recipes.read_copy(kept / model.recipe.sources[0].name, model.recipe.name)):
        return replace(model, recipe=recipe, variant=digest)
    return (
        replace(model, path=kept / MODEL, variant=digest) if model.path and (kept / MODEL).exists() else model
    )
