"""The job `explain`: the stage and the pass behind a failure, a reduced model, and workarounds."""

from harness.assembly import matrix_run, session
from harness.diagnosis import bug_folder, explaining
from harness.diagnosis.bug_folder import BugFolder
from harness.errors import InputError
from harness.request import requests, states, subjects
from harness.results.format import Results
from harness.spec.matrix import Matrix
from harness.spec.states import State
from harness.stages.base import Role


def explain(request: requests.ExplainRequest) -> Results:
    matrix = _matrix(request) if request.cell else None
    subject = None if matrix else subjects.read_subject(request)
    with session.opened(request, None, matrix.freezes if matrix else ()) as job:
        engine = job.engine
        if subject:
            cell, notes = states.single_cell(engine, subject, State())
            engine.use_references([cell])
        else:
            assert matrix is not None
            plan = matrix_run.plan_matrix(engine, matrix)
            cell, notes = (
                matrix_run.select(plan, matrix_run.CellFilter(cells=[request.cell or ""]))[0],
                plan.notes,
            )
        if request.good:
            if not subject or not cell.has(Role.BENCHMARK):
                raise InputError(
                    "--good names a benchmark's baseline", "give a model, and --stages benchmark"
                )
            cell = cell.against(
                states.single_cell(engine, subject, subjects.read_state(request, request.good, "--good"))[0]
            )
        out = job.claim(session.out_folder(request, f"explain-{cell.model.name}"))
        bug_folder.clear(out)
        results = explaining.explain(
            engine, cell, job.budget, BugFolder(out), list(notes), matrix.known if matrix else ()
        )
        is_explained = any(x.stage or x.node for x in results.explanations)
        return job.save(results, 3 if results.cells[0].status == "N/A" else int(not is_explained))


def _matrix(request: requests.ExplainRequest) -> Matrix:
    others = request.model_copy(update={"with_": (), "as_of": None})
    matrix = subjects.matrix_in_place_of_model(others, "a model takes no --cell", True)
    return subjects.as_on_a_night(matrix, request.with_, request.as_of)
