"""One night: run the matrix, compare with the earlier nights, and bisect what broke."""

from dataclasses import dataclass, replace

from harness.analysis import nights, reach
from harness.analysis.nights import Watch
from harness.engine.references import runtime_in
from harness.engine.session import Engine
from harness.errors import MachineError
from harness.jobs import holds, interruption, night_search
from harness.jobs.bisect_run import Narrower
from harness.jobs.interruption import Interrupted
from harness.jobs.matrix_run import MatrixRun, plan_matrix
from harness.plan.cells import Cell
from harness.results.format import CellResult, Change, EnvironmentInfo, Finding, Results
from harness.spec.matrix import Matrix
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
    job, grid = _run_grid(engine, matrix, watch, flags)
    comparison = nights.compare(grid.cells, watch)
    narrower = Narrower(job, grid)
    with interruption.keeping(lambda: _cells_alone(narrower.with_probes())):
        bisected = night_search.bisect_broken(job, narrower, comparison.broken, watch)
    lasting = _lasting(watch, grid, comparison.broken)
    stale = _stale_known(matrix, grid.cells)
    references, replaced = _references(watch, grid)
    changes = [
        *nights.changes(comparison),
        *(Change(kind="known no longer fails", words=words) for words in stale.values()),
        *replaced,
    ]
    history = [*watch.history, nights.night_of(name, grid)][-keep:]
    found = [*bisected, *lasting, *_unsearched(watch, grid, [*bisected, *lasting])]
    results = narrower.results(found, job="nightly", changes=changes, history=history)
    earlier_pictures = (
        x
        for x in watch.bisections
        if any(
            x.signature == f.signature and x.model in f.models and x.package in (None, f.package, *f.packages)
            for f in lasting
        )
    )
    results = results.model_copy(update={"bisections": [*results.bisections, *earlier_pictures]})

    last_good = nights.last_good(name, grid, watch)
    # The last good model must outlast pruning, to be tried against the next one.
    for digest in {night.cell.source for night in last_good.values() if night.cell.source}:
        engine.steps.store.holds(digest)
    needed = {
        *references.values(),
        *(key for x in last_good.values() for key in x.cell.environments.values()),
    }
    known = watch.environments | results.environments
    handed_on = Watch(
        memories=comparison.memories,
        last_good=last_good,
        references=references,
        environments={key: known[key] for key in sorted(needed)},
        findings=[*(x.model_copy(update={"bisected_on": name}) for x in bisected), *lasting],
        bisections=results.bisections,
        stale_known=list(stale),
        history=history,
    )
    old = {words for key, words in stale.items() if key in watch.stale_known}
    news = [change for change in changes if change.kind != "still broken" and change.words not in old]
    return Tonight(results, handed_on, news, comparison.has_new_failure)


def _run_grid(engine: Engine, matrix: Matrix, watch: Watch, flags: list[str]) -> tuple[MatrixRun, Results]:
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
    return job, grid


def _cells_alone(results: Results) -> Results:
    """Of a night that was cut short. Its grid's findings know nothing of the earlier nights."""
    return results.model_copy(update={"job": "nightly", "findings": [], "recommendation": None})


def _lasting(watch: Watch, grid: Results, broken: list[CellResult]) -> list[Finding]:
    """Earlier nights' findings, for the cells that still fail so. What was newest then need not be now."""
    new = {cell.id for cell in broken}
    old = [cell for cell in grid.cells if cell.status == "NG" and cell.id not in new]
    found = []
    for finding in watch.findings:
        failing = {cell.model for cell in old if reach.accounts_for(finding, cell, grid.environments)}
        if models := [model for model in finding.models if model in failing]:
            found.append(finding.model_copy(update={"models": models, "pairs": [], "newest": None}))
    return found


def _unsearched(watch: Watch, grid: Results, searched: list[Finding]) -> list[Finding]:
    """The grid's own findings, for the cells that no bisection accounts for."""
    by_id, found = grid.by_id(), []
    for finding in grid.findings:
        cells = [by_id[key] for key in finding.cells]
        if all(any(reach.accounts_for(x, cell, grid.environments) for x in searched) for cell in cells):
            continue
        if finding.kind == "never_worked" and not finding.package:
            last = max((x.night for x in map(watch.good_night, cells) if x), default=None)
            finding = finding.model_copy(update={"last_ok_on": last})
        found.append(finding)
    return found


def _reference_cell(cell: Cell, info: EnvironmentInfo) -> Cell:
    held = holds.holds_of({"load": info.packages}, cell.setup.pins)
    setup = Setup(minor(info.python), runtime=runtime_in(info)[0], holds=held)
    return replace(cell, setup=setup, loader=None)


def _references(watch: Watch, grid: Results) -> tuple[dict[str, str], list[Change]]:
    """Each model keeps its reference while that can run it, and then keeps the one that took over."""
    used: dict[str, list[str]] = {cell.model: [] for cell in grid.cells}
    for cell in grid.cells:
        if (key := cell.reference_environment) and grid.environments[key].kind == "uv":
            used[cell.model].append(key)
    references = {model: key for model, key in watch.references.items() if model in used}
    changes = []
    for model, keys in used.items():
        if not keys or (before := references.get(model)) in keys:
            continue
        references[model] = keys[0]
        now = " ".join(runtime_in(grid.environments[keys[0]]))
        if before and (then := " ".join(runtime_in(watch.environments[before]))) != now:
            words = f"{then} cannot run {model} any more, so {now} gives the outputs to compare with."
            changes.append(Change(kind="reference changed", words=words))
    return references, changes


def _stale_known(matrix: Matrix, cells: list[CellResult]) -> dict[str, str]:
    """The `known` entries that speak of tested cells, none of which fails so."""
    stale = {}
    for entry in matrix.known:
        covered = [x for x in cells if x.status != "N/A" and entry.covers(x.model, x.pins | x.versions)]
        failures = (stage for cell in covered for stage in cell.stages if stage.status == "NG")
        if covered and not any(entry.describes(x.stage, x.message) for x in failures):
            key = f"{entry.message} {entry.stage} {entry.models} {entry.when}"
            stale[key] = f"the `known` entry at {entry.where} matches no failure tonight, and can be removed."
    return stale
