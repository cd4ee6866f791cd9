"""The job `bisect`."""

import os
from collections.abc import Iterable
from pathlib import Path

from harness.assembly import session
from harness.assembly.matrix_run import MatrixRun, plan_matrix
from harness.assembly.session import JobSession
from harness.diagnosis import causes
from harness.errors import InputError
from harness.jobs.bisect.matrix import bisect_matrix
from harness.jobs.bisect.states import bisect_states
from harness.jobs.bisect.stepping_back import earlier_cells
from harness.plan.cells import Cell
from harness.probing.measurements import Measurements
from harness.regressions.effort import Effort
from harness.report.conclusions import Concluded
from harness.request import idle, npm, requests, states, subjects
from harness.request.subjects import Subject
from harness.results.format import Results
from harness.spec import pins
from harness.spec.matrix import Matrix
from harness.spec.states import State


def bisect(request: requests.BisectRequest) -> Results:
    if bool(request.good) != bool(request.bad):
        raise InputError("--good and --bad go together", "as in --good onnxsim==0.4.33 --bad onnxsim==0.4.36")
    causes.check_repo(request)
    return (
        _between_states(request, request.good, request.bad)
        if request.good and request.bad
        else _of_matrix(request)
    )


def _between_states(request: requests.BisectRequest, good_state: str, bad_state: str) -> Results:
    npm.refuse("bisect", request.target, {"--good": good_state, "--bad": bad_state})
    asked = [subject.comparing("everything") for subject in subjects.read_subjects(request)[0]]
    is_auto = good_state == "auto" and not os.path.isfile("auto")
    ends = [
        State() if is_auto else subjects.read_state(request, good_state, "--good"),
        subjects.read_state(request, bad_state, "--bad"),
    ]
    _check_ends(asked[0], *ends)
    if is_auto and asked[1:]:
        raise InputError("--good auto is for one model or command", "give a date, or name one model")
    asked, images = [subject.between(*ends) for subject in asked], _images(request, *ends)
    subject = asked[0]
    name = Path(os.path.abspath(request.target or "")).stem if asked[1:] else subject.model.name
    with session.opened(
        request, session.out_folder(request, f"bisect-{name}"), [x.freeze for x in ends]
    ) as job:
        asked = states.one_for_each_model(job.engine, asked)
        (goods, notes), (bads, more) = (
            states.cells_of(job.engine, asked, x) for x in (ends[is_auto], ends[1])
        )
        idle.refuse(job.engine, [*goods, *bads])
        bads = [cell.with_setup(environment="bad") for cell in bads]
        candidates: Iterable[list[Cell]] = [[cell.with_setup(environment="good") for cell in goods]]
        if is_auto:
            candidates = ([cell] for cell in earlier_cells(job.engine, subject, bads[0]))
        effort = _effort(job, request, subject.matrix)
        found = bisect_states(job.engine, candidates, bads, effort, [*dict.fromkeys(notes + more)], images)
        return _finished(job, request, found, effort)


def _check_ends(subject: Subject, good: State, bad: State) -> None:
    if good == bad:
        raise InputError("--good and --bad are the same")
    if clashes := subject.common.values.keys() & (good.values.keys() | bad.values.keys()):
        raise InputError(
            f"--with pins {min(clashes)}, which --good or --bad is to vary", "leave it out of one of them"
        )


def _images(request: requests.BisectRequest, good: State, bad: State) -> list[pins.Pin]:
    images: list[pins.Pin] = []
    for name, value in good.values.items():
        other = bad.values.get(name)
        if isinstance(value, pins.ImagePin) and isinstance(other, pins.ImagePin):
            images += [value, *(pins.image_pin(name, x, "--between") for x in request.between), other]
    if request.between and not images:
        raise InputError("--between needs images as --good and --bad", "as in --good tensorrt=image:NAME")
    return images


def _of_matrix(request: requests.BisectRequest) -> Results:
    matrix = subjects.matrix_in_place_of_model(request, "a model needs --good and --bad")
    with session.opened(request, session.out_folder(request, f"bisect-{matrix.name}"), matrix.freezes) as job:
        plan = plan_matrix(job.engine, matrix)
        run = MatrixRun(Measurements(job.engine), plan, flags=request.flags_of_a_cell, done=job.progress.done)
        job.progress.expect([cell.model.name for cell in run.cells])
        effort = _effort(job, request, matrix)
        return _finished(job, request, bisect_matrix(job.engine, run, effort), effort)


def exit_code(results: Results) -> int:
    if all(cell.status == "N/A" for cell in results.cells):
        return 3
    kinds = {finding.kind for finding in results.findings if not finding.excused}
    return int(not kinds or bool(kinds & {"flaky", "ambiguous"}))


def _effort(job: JobSession, request: requests.BisectRequest, matrix: Matrix) -> Effort:
    return causes.with_cures_last(
        request, Effort(every_release=request.all, horizon=matrix.as_of, budget=job.budget)
    )


def _finished(job: JobSession, request: requests.BisectRequest, found: Concluded, effort: Effort) -> Results:
    causes.add(job, request, found, effort)
    return job.save(found.results, exit_code(found.results))
