"""The job `bisect`."""

import os

from harness.diagnosis.workarounds import GoodSide
from harness.errors import InputError
from harness.jobs import requests
from harness.jobs.bisect import recorded, sources
from harness.jobs.bisect.matrix import bisect_matrix
from harness.jobs.bisect.states import bisect_states
from harness.jobs.bisect.stepping_back import earlier_cells
from harness.jobs.shared import conclusions, explaining, session, single, subjects
from harness.jobs.shared.interruption import Interrupted
from harness.jobs.shared.matrix_run import MatrixRun, plan_matrix
from harness.jobs.shared.session import JobSession
from harness.jobs.shared.subjects import Subject
from harness.plan.cells import Cell
from harness.results.format import CellResult, Finding, Results
from harness.search import reach
from harness.search.bisection import Scope
from harness.search.prober import Measurements
from harness.spec import pins
from harness.spec.states import State
from harness.stages import registry


def bisect(request: requests.BisectRequest) -> Results:
    if bool(request.good) != bool(request.bad):
        raise InputError("--good and --bad go together", "as in --good onnxsim==0.4.33 --bad onnxsim==0.4.36")
    sources.check_repo(request)
    return (
        _between_states(request, request.good, request.bad)
        if request.good and request.bad
        else _of_matrix(request)
    )


def _between_states(request: requests.BisectRequest, good_state: str, bad_state: str) -> Results:
    subject = subjects.read_subject(request).comparing("everything")
    is_auto = good_state == "auto" and not os.path.isfile("auto")
    ends = [
        State() if is_auto else subjects.read_state(request, good_state, "--good"),
        subjects.read_state(request, bad_state, "--bad"),
    ]
    _check_ends(subject, *ends)
    scope = Scope(request.all, None, _images(request, *ends))
    with session.opened(request, session.out_folder(request, f"bisect-{subject.model.name}")) as job:
        (good, notes), (bad, more) = (
            single.single_cell(job.engine, subject, x) for x in (ends[is_auto], ends[1])
        )
        bad = bad.with_setup(environment="bad")
        goods = earlier_cells(job.engine, subject, bad) if is_auto else [good.with_setup(environment="good")]
        return _finished(
            job, request, bisect_states(job.engine, goods, bad, scope, [*dict.fromkeys(notes + more)])
        )


def _check_ends(subject: Subject, good: State, bad: State) -> None:
    if good == bad:
        raise InputError("--good and --bad are the same")
    model = subject.model
    common = subject.common.for_test(not model.is_only_a_test) if model.test else subject.common
    for name in common.values.keys() & (good.values.keys() | bad.values.keys()):
        raise InputError(
            f"--with pins {name}, which --good or --bad is to vary", "leave it out of one of them"
        )


def _images(request: requests.BisectRequest, good: State, bad: State) -> list[pins.Pin]:
    images: list[pins.Pin] = []
    for name, value in good.values.items():
        other = bad.values.get(name)
        if isinstance(value, pins.Pin) and isinstance(other, pins.Pin) and value.image and other.image:
            images += [value, *(pins.image_pin(name, x, "--between") for x in request.between), other]
    if request.between and not images:
        raise InputError("--between needs images as --good and --bad", "as in --good tensorrt=image:NAME")
    return images


def _of_matrix(request: requests.BisectRequest) -> Results:
    matrix = subjects.matrix_in_place_of_model(request, "a model needs --good and --bad")
    with session.opened(request, session.out_folder(request, f"bisect-{matrix.name}")) as job:
        plan = plan_matrix(job.engine, matrix)
        run = MatrixRun(Measurements(job.engine), plan, flags=request.flags_of_a_cell, done=job.progress.done)
        job.progress.expect([cell.model.name for cell in run.cells])
        return _finished(job, request, bisect_matrix(job.engine, run, request.all))


def _finished(job: JobSession, request: requests.BisectRequest, results: Results) -> Results:
    kinds = {x.kind for x in results.findings if not x.excused}
    is_untested = all(cell.status == "N/A" for cell in results.cells)
    code = 3 if is_untested else int(not kinds or bool(kinds & {"flaky", "ambiguous"}))
    results = _explained(job, results, request.budget) if request.explain else results
    return job.save(
        sources.with_sources(job, request, results) if request.explain or request.repo else results, code
    )


def _explained(job: JobSession, results: Results, budget: float) -> Results:
    """Go on from the first finding to the pass, a workaround and a reproducer."""
    steady = [x for x in results.findings if x.kind != "flaky" and not x.unsteady]
    if not steady:
        return results.model_copy(update={"notes": [*results.notes, "--explain needs a steady failure"]})
    finding = next((x for x in steady if not x.at_import), None)
    try:
        explained = finding and _explanation(job, results, finding, budget)
    except Interrupted as interruption:
        raise Interrupted(_joined(results, finding, interruption.results)) from None
    except KeyboardInterrupt:
        raise Interrupted(results.model_copy(update={"partial": True})) from None
    return _joined(results, finding, explained) if explained else results


def _explanation(job: JobSession, results: Results, finding: Finding, budget: float) -> Results | None:
    assert job.out is not None
    failure, cell = reach.failure_in(finding), job.engine.measured[_cell_of(finding, results).id].cell
    if failure.is_relative or (cell.model.is_only_a_test and finding.stage == registry.TEST.name):
        pair = sources.pair_of(job.engine, finding) if cell.model.is_only_a_test else None
        return recorded.explain(job.engine, pair, budget, job.out) if pair else None
    return explaining.explain(
        job.engine, cell, budget, job.out, [], about=failure, good=_good_side(job, finding, cell)
    )


def _good_side(job: JobSession, finding: Finding, bad: Cell) -> GoodSide | None:
    cells = (job.engine.measured[key].cell for key, _ in finding.pairs if key in job.engine.measured)
    good, label = (
        next((x for x in cells if x.model.name == bad.model.name), None),
        finding.last_good or finding.first_good,
    )
    is_release = label and pins.label_order(label)
    return (
        GoodSide(good, f"{finding.package} {label}" if is_release else "the good versions") if good else None
    )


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


def _joined(results: Results, finding: Finding | None, explained: Results) -> Results:
    """The explanation's counts of steps and seconds are those of the whole job."""
    done = {"command": "", "command_does": None}
    update = {name: getattr(explained, name) for name in ("steps", "seconds", "partial", "reduced")}
    update["findings"] = [x.model_copy(update=done) if x is finding else x for x in results.findings]
    return conclusions.with_explanations(results, [explained]).model_copy(update=update)
