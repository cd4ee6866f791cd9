"""The job `run`."""

import os
from collections.abc import Callable

from harness.assembly import interruption, session
from harness.assembly.matrix_run import CellFilter, MatrixRun, plan_matrix
from harness.assembly.session import JobSession
from harness.engine.engine import Engine
from harness.errors import InputError, MachineError
from harness.jobs.run import dry_run, hints, workaround
from harness.probing.measurements import Measurements
from harness.regressions.effort import WITHIN_GRID
from harness.regressions.recommend import recommend
from harness.report import conclusions
from harness.request import requests, subjects
from harness.results.format import Results
from harness.spec.matrix import Matrix


def run(request: requests.RunRequest, measured: Callable[[Results], None] = lambda _: None) -> Results:
    """If there is something to search for, `measured` is first given the cells alone."""
    matrix = _matrix(request)
    # A repeated cell or a shard must not replace the whole matrix's report.
    part = f"-shard{request.shard[0]}" if request.shard else "-cell" if request.cell else ""
    with session.opened(request, session.out_folder(request, matrix.name + part), matrix.freezes) as job:
        grid = _planned(job, request, matrix)
        job.progress.expect([cell.model.name for cell in grid.cells])

        def show_cells(results: Results) -> None:
            with job.progress.paused():
                measured(results)

        results = run_matrix(job.engine, grid, show_cells)
        with interruption.keeping(lambda: results):
            results.hints = hints.hints(job.engine, grid.measure())
        return job.save(results, results.exit_code)


def run_matrix(
    engine: Engine, grid: MatrixRun, measured: Callable[[Results], None] = lambda _: None
) -> Results:
    engine.check_files(grid.cells)
    with interruption.keeping(lambda: grid.cut_short(engine, "run")):
        cells = grid.measure()
        if any(cell.cell.model.test for cell in cells):
            grid.neighbours()  # The table shows the checks that are lost without a failure too.
        if any(cell.faults for cell in grid.marked()):
            measured(Results(cells=grid.stored(cells)))
        findings, columns = grid.findings(WITHIN_GRID), grid.columns()
        advice = recommend(grid.measurements, findings, columns, WITHIN_GRID)
        if columns and advice.sets:
            advice.sets[0].workaround = workaround.for_best_set(
                grid.measurements, advice, columns, engine.pass_names
            )
    results = conclusions.conclude(grid.results(engine, "run"), advice).results
    results.exit_code = conclusions.exit_code_of_grid(results)
    return results


def require_a_tested_cell(results: Results) -> None:
    if results.exit_code == 3:
        raise MachineError(f"not one cell could be tested: {results.cells[0].message}")


def forecast(request: requests.RunRequest) -> dry_run.Forecast:
    matrix = _matrix(request)
    with session.opened(request, None, matrix.freezes, dry=True) as job:
        grid = _planned(job, request, matrix)
        return dry_run.forecast(job.engine, grid.cells, grid.plan.notes)


def _matrix(request: requests.RunRequest) -> Matrix:
    name = request.matrix or ("matrix.yaml" if os.path.exists("matrix.yaml") else "rcnn")
    matrix = subjects.read_matrix(name, request, takes_models=True)
    if request.shard and any(x.test and x.test.compared != "nothing" for x in matrix.models):
        raise InputError("--shard: with test.compare_output, one job has to see every cell's output")
    if (request.with_ or request.as_of) and not request.cell:
        raise InputError(
            "--with and --as-of repeat a cell, and need --cell", f"set versions and as_of in {name}"
        )
    return subjects.as_on_a_night(matrix, request.with_, request.as_of)


def _planned(job: JobSession, request: requests.RunRequest, matrix: Matrix) -> MatrixRun:
    selection = CellFilter(request.model, request.cell, request.shard)
    plan = plan_matrix(job.engine, matrix)
    return MatrixRun(Measurements(job.engine), plan, selection, request.flags_of_a_cell, job.progress.done)
