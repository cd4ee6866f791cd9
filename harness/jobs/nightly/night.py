"""One night: run the matrix, compare with the earlier nights, and bisect what broke."""

import functools
from dataclasses import dataclass, replace

from harness.engine.store import MODEL, Store
from harness.errors import MachineError
from harness.index.catalogue import today
from harness.jobs.nightly import baseline, changes, fastest, history, last_ok_set, references, search
from harness.jobs.nightly.past import Past
from harness.jobs.nightly.search import NightFindings
from harness.jobs.shared import interruption, known, newest_set
from harness.jobs.shared.matrix_run import MatrixRun, plan_matrix
from harness.pipeline.session import Engine
from harness.results.format import NightChange, Results
from harness.results.nights import NightState
from harness.search.prober import Measurements
from harness.spec import recipes
from harness.spec.matrix import Matrix, Model


@dataclass(frozen=True)
class Tonight:
    results: Results
    watch: NightState
    news: list[NightChange]
    """The changes that are worth a mail."""
    new_failure: bool


def run_night(engine: Engine, matrix: Matrix, past: Past, name: str, keep: int, flags: list[str]) -> Tonight:
    past = replace(past, earlier_model=functools.partial(_earlier_model, engine.steps.store))
    plan = fastest.with_earlier_nights(plan_matrix(engine, matrix, float_newest=True), past)
    engine.use_references(
        plan.cells,
        references.of_baseline(plan.cells, past.watch),
        functools.cache(functools.partial(past.last_good_cells, plan.cells)),
    )
    engine.check_files(plan.cells)
    job = MatrixRun(Measurements(engine), plan, flags=flags, day=today())
    given = baseline.given_digests(matrix.models)
    # The grid's own findings know nothing of the earlier nights, so a night that is cut short has none.
    with interruption.keeping(lambda: job.results(engine, [], job="nightly", partial=True)):
        if not any(
            x.result.status != "N/A" or (x.faults and past.good_night(x.result)) for x in job.measure()
        ):
            reason = job.measure()[0].result.message
            raise MachineError(f"not one cell could be tested, so this night does not count: {reason}")
        inquiry = search.inquire(job, past, given)
        advice = last_ok_set.better_of(newest_set.recommend(job, inquiry.claims), past, given)

    watch, news, repeated = _handed_on(engine, matrix, past, inquiry, name)
    results = job.results(
        engine,
        [*inquiry.searched, *inquiry.lasting, *inquiry.unsearched],
        job="nightly",
        bisections=inquiry.bisections,
        recommendation=advice,
    )
    found = [*history.described(inquiry.comparison, past, results), *news]
    worth_a_mail = [change for change in found if change.kind != "still broken"]
    nights = [*past.watch.history, history.night_of(name, results, found)][-keep:]
    cells = [x.changed(formerly=watch.memories[x.id].formerly) for x in results.cells]
    return Tonight(
        results.changed(cells=cells, changes=[*found, *repeated], history=nights),
        watch.changed(given=given, history=nights),
        worth_a_mail,
        inquiry.comparison.has_new_failure,
    )


def _handed_on(
    engine: Engine, matrix: Matrix, past: Past, inquiry: NightFindings, name: str
) -> tuple[NightState, list[NightChange], list[NightChange]]:
    """The next night's watch, then the new changes that are about no cell, then the old ones."""
    cells, as_of = list(inquiry.comparison.cells.values()), str(matrix.as_of) if matrix.as_of else None
    kept, news = references.handed_on(cells, engine.environments, past.watch)
    stale = {
        f"{x.message} {x.stage} {x.models} {x.when}": NightChange(
            kind="known no longer fails",
            words=f"the `known` entry at {x.where} matches no failure tonight, and can be removed.",
        )
        for x in known.stale(cells, matrix.known)
    }
    last_good = changes.last_good(name, as_of, cells, past)
    # The last good model must outlast pruning, to be tried against the next one.
    for digest in {night.cell.source for night in last_good.values() if night.cell.source}:
        engine.steps.store.has(digest)
    best = fastest.handed_on(name, as_of, cells, past)
    nights = (*last_good.values(), *best.values())
    needed = {*kept.values(), *(key for x in nights for key in x.cell.environments.values())}
    environments = past.watch.environments | engine.environments
    watch = NightState(
        tool=baseline.tool_digest(),
        memories=inquiry.comparison.memories,
        last_good=last_good,
        fastest=best,
        references=kept,
        environments={key: environments[key] for key in sorted(needed)},
        findings=[*(x.changed(bisected_on=name) for x in inquiry.searched), *inquiry.lasting],
        bisections=inquiry.bisections,
        stale_known=list(stale),
    )
    said = [stale.pop(key) for key in past.watch.stale_known if key in stale]
    return watch, [*stale.values(), *news], said


def _earlier_model(store: Store, model: Model, digest: str) -> Model:
    if not store.has(digest):
        return model
    kept = store.folder(digest)
    if model.recipe and (recipe := recipes.read_copy(kept / model.recipe.sources[0].name, model.recipe.name)):
        return replace(model, recipe=recipe, variant=digest)
    return (
        replace(model, path=kept / MODEL, variant=digest) if model.path and (kept / MODEL).exists() else model
    )
