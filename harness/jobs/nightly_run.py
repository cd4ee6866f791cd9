"""One night: run the matrix, compare with the earlier nights, and bisect what broke."""

import datetime
from dataclasses import dataclass, replace

from harness.analysis import nights
from harness.analysis.nights import GoodNight, Watch
from harness.engine.session import Engine
from harness.engine.store import MODEL
from harness.errors import MachineError
from harness.jobs import holds, interruption
from harness.jobs.bisect_pair import Scope
from harness.jobs.bisect_run import Narrower
from harness.jobs.interruption import Interrupted
from harness.jobs.matrix_run import MatrixRun, plan_matrix
from harness.plan.cells import Cell
from harness.results import CellResult, Change, EnvironmentInfo, Finding, Results
from harness.spec import tools
from harness.spec.matrix import Matrix, Model
from harness.spec.releases import minor
from harness.spec.setup import Setup


@dataclass(frozen=True)
class Tonight:
    results: Results
    watch: Watch
    news: list[Change]
    """What is worth a mail."""
    new_failure: bool


def run_night(
    engine: Engine, matrix: Matrix, watch: Watch, name: str, keep: int, flags: list[str]
) -> Tonight:
    plan = plan_matrix(engine, matrix, float_newest=True)
    firsts = {cell.model.name: cell for cell in reversed(plan.cells)}
    baseline = {
        x: _reference_cell(firsts[x], watch.environments[key])
        for x, key in watch.references.items()
        if x in firsts
    }
    engine.use_references(plan.cells, baseline)
    job = MatrixRun(engine, plan, flags=flags)
    try:
        grid = job.run()
    except Interrupted as stop:
        raise Interrupted(_cells_alone(stop.results)) from None
    if all(cell.status == "N/A" for cell in grid.cells):
        raise MachineError(
            f"not one cell could be tested, so this night does not count: {grid.cells[0].message}"
        )

    comparison = nights.compare(grid.cells, watch)
    narrower = Narrower(job, grid)
    with interruption.keeping(lambda: _cells_alone(narrower.with_probes())):
        bisected = _bisect(job, narrower, comparison.broken, watch)
    failing = {(cell.model, cell.signature) for cell in grid.cells}
    explained = {(model, x.signature) for x in bisected for model in x.models}
    lasting = [
        x.model_copy(update={"models": models, "pairs": []})
        for x in watch.findings
        if (models := [model for model in x.models if (model, x.signature) in failing - explained])
    ]
    explained |= {(model, x.signature) for x in lasting for model in x.models}
    # The grid alone would say "never worked" of what an earlier night saw working.
    others = [x for x in grid.findings if not all((model, x.signature) in explained for model in x.models)]
    stale = _stale_known(matrix, grid.cells)
    changes = [
        *nights.changes(comparison),
        *(Change(kind="known no longer fails", words=words) for words in stale.values()),
    ]
    history = [*watch.history, nights.night_of(name, grid)][-keep:]
    results = narrower.results(
        [*bisected, *lasting, *others], job="nightly", changes=changes, history=history
    )
    pictures = [
        *results.bisections,
        *(
            x
            for x in watch.bisections
            if any(x.signature == f.signature and x.model in f.models for f in lasting)
        ),
    ]
    results = results.model_copy(update={"bisections": pictures})

    old = {words for key, words in stale.items() if key in watch.stale_known}
    news = [change for change in changes if change.kind != "still broken" and change.words not in old]
    handed_on = _next_watch(engine, watch, results, name).model_copy(
        update={
            "memories": comparison.memories,
            "findings": [*bisected, *lasting],
            "bisections": pictures,
            "stale_known": list(stale),
            "history": history,
        }
    )
    return Tonight(results, handed_on, news, any(not cell.known for cell in comparison.broken))


def _cells_alone(results: Results) -> Results:
    """Of a night that was cut short. Its grid's findings know nothing of the earlier nights."""
    return results.model_copy(update={"job": "nightly", "findings": [], "recommendation": None})


def _bisect(job: MatrixRun, narrower: Narrower, broken: list[CellResult], watch: Watch) -> list[Finding]:
    pairs: dict[str | None, dict[str, tuple[Cell, Cell]]] = {}
    for cell in sorted(broken, key=narrower.cost):
        if night := watch.good_night(cell):
            tonight = job.specs[cell.id]
            pair = _as_on(job.engine, tonight, cell, night, watch), tonight
            pairs.setdefault(cell.signature, {}).setdefault(cell.model, pair)
    scope = Scope(horizon=job.plan.matrix.as_of)
    return [
        finding
        for by_model in pairs.values()
        for finding in narrower.narrow_pairs(list(by_model.values()), scope)
    ]


def _as_on(engine: Engine, cell: Cell, result: CellResult, night: GoodNight, watch: Watch) -> Cell:
    """Tonight's cell with the versions and the model of an earlier night."""

    def back(setup: Setup, labels: dict[str, str]) -> Setup:
        pins = (holds.as_pin(pin.package, labels.get(pin.package, ""), [pin]) for pin in setup.pins)
        as_of = datetime.date.fromisoformat(night.as_of) if night.as_of else None
        return replace(
            setup,
            python=labels["python"],
            pins=tuple(filter(None, pins)),
            frozen=(),
            constraints=(),
            as_of=as_of,
            interpreter="",
        )

    earlier = night.cell
    model = (
        _earlier_model(engine, cell.model, earlier.source) if earlier.source != result.source else cell.model
    )
    then = replace(
        cell,
        model=model,
        setup=back(cell.setup, earlier.pins),
        loader=cell.loader and back(cell.loader, earlier.loading_pins),
    )
    if earlier.pins.get(cell.setup.simplifier or "") == "skip":
        then = then.with_setup(simplifier=None)
    return holds.held_like(then, earlier, watch.environments)


def _earlier_model(engine: Engine, model: Model, digest: str | None) -> Model:
    store = engine.steps.store
    if not digest or not store.holds(digest):
        return model
    kept = store.folder(digest)
    if model.recipe and (kept / model.recipe.sources[0].name).exists():
        main = kept / model.recipe.sources[0].name
        return replace(
            model,
            recipe=replace(model.recipe, sources=(main, *sorted({*kept.glob("*.py")} - {main}))),
            variant=digest,
        )
    return (
        replace(model, path=kept / MODEL, variant=digest) if model.path and (kept / MODEL).exists() else model
    )


def _reference_cell(cell: Cell, info: EnvironmentInfo) -> Cell:
    runtime = next(name for name in info.packages if tools.is_onnxruntime(name))
    python = minor(info.python)
    setup = Setup(python, runtime=runtime, holds=holds.holds_of({"load": info.packages}, cell.setup.pins))
    return replace(cell, setup=setup, loader=None)


def _stale_known(matrix: Matrix, cells: list[CellResult]) -> dict[str, str]:
    """The `known` entries that speak of tested cells, none of which fails so."""
    stale = {}
    for entry in matrix.known:
        covered = [x for x in cells if x.status != "N/A" and entry.covers(x.model, x.pins | x.versions)]
        if covered and not any(x.status == "NG" and entry.describes(x.stage, x.message) for x in covered):
            key = f"{entry.message} {entry.stage} {entry.models} {entry.when}"
            stale[key] = f"the `known` entry at {entry.where} matches no failure tonight, and can be removed."
    return stale


def _next_watch(engine: Engine, watch: Watch, results: Results, name: str) -> Watch:
    models = {cell.model for cell in results.cells}
    last_good = {slot: night for slot, night in watch.last_good.items() if night.cell.model in models}
    references = {model: key for model, key in watch.references.items() if model in models}
    known = watch.environments | results.environments
    for cell in results.cells:
        if cell.status == "OK":
            last_good[cell.slot] = GoodNight(night=name, as_of=results.as_of, cell=cell)
        if cell.reference_environment and known[cell.reference_environment].kind == "uv":
            references.setdefault(cell.model, cell.reference_environment)
    # The last good model must outlast pruning, to be tried against the next one.
    for digest in {night.cell.source for night in last_good.values() if night.cell.source}:
        engine.steps.store.holds(digest)
    needed = {
        *references.values(),
        *(key for night in last_good.values() for key in night.cell.environments.values()),
    }
    return Watch(
        last_good=last_good, references=references, environments={key: known[key] for key in sorted(needed)}
    )
