"""The job `run`."""

import os
from collections.abc import Callable

from harness.errors import InputError, MachineError
from harness.jobs import requests
from harness.jobs.run import advice, dry_run
from harness.jobs.shared import conclusions, interruption, session, subjects
from harness.jobs.shared.matrix_run import CellFilter, MatrixRun, plan_matrix
from harness.jobs.shared.session import JobSession
from harness.judges import matrices
from harness.results.format import Results
from harness.search.prober import Measurements
from harness.spec.matrix import Matrix


def run(request: requests.RunRequest, measured: Callable[[Results], None] = lambda _: None) -> Results:
    """If there is something to search for, `measured` is first given the cells alone."""
    matrix = _matrix(request)
    # A repeated cell or a shard must not replace the whole matrix's report.
    part = f"-shard{request.shard[0]}" if request.shard else "-cell" if request.cell else ""
    with session.opened(request, session.out_folder(request, matrix.name + part)) as job:
        engine, grid = job.engine, _planned(job, request, matrix)
        job.progress.expect([cell.model.name for cell in grid.cells])
        engine.check_files(grid.cells)
        with interruption.keeping(lambda: grid.cut_short(engine)):
            cells = grid.measure()
            if any(x.cell.model.test for x in cells):
                matrices.mark_lost(grid.measurements, cells, grid.axis_days())
            if any(x.faults for x in grid.marked()):
                with job.progress.paused():
                    measured(Results(cells=grid.stored(cells)))
            claims = grid.measurements.settled(grid.claims)
        results = advice.advise(engine, grid, claims)
        return job.save(results, conclusions.exit_code_of_grid(results))


def require_a_tested_cell(results: Results) -> None:
    if results.exit_code == 3:
        raise MachineError(f"not one cell could be tested: {results.cells[0].message}")


def forecast(request: requests.RunRequest) -> dry_run.Forecast:
    matrix = _matrix(request)
    with session.opened(request, None, dry=True) as job:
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
