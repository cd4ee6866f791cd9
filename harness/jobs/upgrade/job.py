"""The job `upgrade`."""

from collections.abc import Sequence
from dataclasses import replace

from harness.assembly import interruption, measured, session
from harness.checks.measured import Measured
from harness.diagnosis import causes
from harness.engine.engine import Engine
from harness.index.catalogue import today
from harness.jobs.upgrade import holding_back
from harness.judges.printed import judge as printed
from harness.plan.baselines import as_bad_end
from harness.plan.cells import Cell
from harness.probing.measurements import Measurements
from harness.regressions.effort import WITHIN_GRID, Effort
from harness.regressions.investigate import Investigation
from harness.regressions.recommend import Advice, recommend
from harness.report import conclusions, refusal
from harness.report.conclusions import Concluded
from harness.request import idle, npm, old_setuptools, requests, states, subjects
from harness.request.subjects import Subject
from harness.results.format import Gate, GateCheck, Results
from harness.spec.matrix import Known
from harness.spec.pins import installed_pins
from harness.spec.reader import python_version
from harness.spec.states import State
from harness.stages import registry
from harness.stages.base import Product
from harness.words import counted, headline

_MOST_NOTES = 15
_NOTES = {
    "old failure": "{name} did not pass under --from either: {message}",
    "known": "{name} no longer passes, which `known` accepts: {message}",
}


def upgrade(request: requests.UpgradeRequest) -> Results:
    causes.check_repo(request)
    npm.refuse("upgrade", request.target, {"--from": request.from_, "--to": request.to})
    old = subjects.read_state(request, request.from_, "--from")
    new = subjects.read_state(request, request.to, "--to") if request.to else None
    python = request.to_python and python_version(request.to_python, "--to-python")
    matrix = subjects.read_matrix(request.target or "", request) if subjects.names_a_matrix(request) else None
    asked = subjects.subjects_of(matrix, request) if matrix else [subjects.read_subject(request)]
    with session.opened(request, session.out_folder(request, "upgrade")) as job:
        ends, notes = _ends(job.engine, [x.comparing("results") for x in asked], old, new, python)
        effort = causes.with_cures_last(request, Effort(horizon=asked[0].matrix.as_of, budget=job.budget))
        found = between(job.engine, ends, matrix.known if matrix else (), effort, notes)
        causes.add(job, request, found, effort)
        return job.save(found.results, found.results.exit_code)


def between(
    engine: Engine,
    ends: Sequence[tuple[Cell, Cell]],
    known: Sequence[Known],
    effort: Effort,
    notes: list[str],
) -> Concluded:
    """`ends` has each model's cell before and after the upgrade."""
    engine.check_files([cell for cell, _ in ends])
    engine.use_references(
        [cell for pair in ends for cell in pair], {cell.model.name: cell for cell, _ in ends}
    )
    measurements = Measurements(engine)
    investigation = Investigation(measurements)

    def results(
        code: int | None, verdict: str, advice: Advice | None = None, gate: Gate | None = None
    ) -> Concluded:
        advice = advice or recommend(measurements, investigation.so_far, None, WITHIN_GRID)
        blamed = {name for finding in advice.findings for name in finding.named}
        found = measured.of_search(engine, measurements, "upgrade", "upgrade", blamed)
        found.exit_code, found.verdict, found.notes = code, verdict, list(dict.fromkeys(notes))
        whole = GateCheck(
            model=ends[0][0].model.name, name="the upgrade", state="not measured", message=verdict
        )
        found.gate = gate or Gate(checks=[whole])
        return conclusions.conclude(found, advice)

    with interruption.keeping(lambda: results(None, "The upgrade was not measured to its end.").results):
        olds = measurements.measure([cell for cell, _ in ends])
        if (mended := _with_setuptools(engine, measurements, ends, notes)) != list(ends):
            return between(engine, mended, known, effort, notes)
        if not any(map(_has_something_ok, olds)):
            words = (
                f"Nothing is OK under --from, so the upgrade cannot be judged: it is {refusal.seen(olds[0])}."
            )
            return results(3, f"{words} {refusal.about_missing_module(olds[0])}".strip())
        judged = investigation.conclude(lambda: holding_back.measure(investigation, ends, known, effort))
        states, code = judged.states, judged.exit_code
        notes += [*_about_checks(judged.gate), *_not_compared(states.olds, states.news)]
        advice = recommend(measurements, judged.findings, None if code == 3 else states, effort)
    if code == 3:
        untested = next(check for check in judged.gate.checks if check.state == "not measured")
        reason = headline(untested.message)
        words = f"The upgrade could not be tested: {untested.name} was not seen to pass ({reason})."
        return results(code, words, advice, judged.gate)
    sides = zip(states.olds, states.news, strict=True)
    moved = counted(
        len({change.name for old, new in sides for change in old.versions.diff(new.versions)}), "package"
    )
    words = f"The upgrade of {moved} breaks {'something' if code else 'nothing'} that was OK before."
    return results(code, words, advice, judged.gate)


def _ends(
    engine: Engine, asked: Sequence[Subject], old: State, new: State | None, python: str | None
) -> tuple[list[tuple[Cell, Cell]], list[str]]:
    """Without `new`, each package goes to its newest release. `python` is the new end's."""
    ends, notes = [], list[str]()
    for subject in (x.under_runtime_of(old, new or State()) for x in asked):
        before, said = states.single_cell(engine, subject, old)
        target = new or old
        after, more = states.single_cell(engine, subject, replace(target, python=python or target.python))
        after = after if new else _newest(after, subject)
        before = before.with_setup(environment="from")
        ends.append((before, as_bad_end(after.with_setup(environment="to"), before)))
        notes += [*said, *more]
    idle.refuse(engine, [cell for pair in ends for cell in pair])
    return ends, notes


def _newest(cell: Cell, subject: Subject) -> Cell:
    """The lower limits keep the resolver from making room for one package by taking another back."""
    free = states.unpinned(cell, subject, subject.matrix.as_of or today())
    pins = installed_pins([*cell.setup.pins, *cell.setup.frozen])
    floors = [f"{pin.package}>={pin.version}" for pin in pins if pin.label == pin.version]
    return free.with_setup(constraints=(*free.setup.constraints, *(x for x in floors if "+" not in x)))


def _with_setuptools(
    engine: Engine, measurements: Measurements, ends: Sequence[tuple[Cell, Cell]], notes: list[str]
) -> list[tuple[Cell, Cell]]:
    mended = list(ends)
    for at, pair in enumerate(ends):
        is_lacking = old_setuptools.lacking(measurements.one(pair[0]))
        if is_lacking and (found := old_setuptools.added(engine, *measurements.measure(pair))):
            mended[at] = found[0], as_bad_end(found[1], found[0])
            notes.append(found[2])
    return mended


def _has_something_ok(cell: Measured) -> bool:
    verdicts = (x for x in cell.result.stages if registry.role_of(x.stage).makes is Product.VERDICT)
    return cell.result.status == "OK" or bool(cell.suite.passed) or any(x.status == "OK" for x in verdicts)


def _about_checks(gate: Gate) -> list[str]:
    is_one = len({x.model for x in gate.checks}) < 2
    return _at_most(
        [
            _NOTES[x.state].format(
                name=x.name if is_one else f"{x.model}: {x.name}", message=headline(x.message)
            )
            for x in gate.checks
            if x.state in _NOTES
        ]
    )


def _not_compared(olds: Sequence[Measured], news: Sequence[Measured]) -> list[str]:
    names = (name for old, new in zip(olds, news, strict=True) for name in printed.not_compared(old, new))
    return _at_most(
        [f"{name} has other bytes, and its content was not compared" for name in dict.fromkeys(names)]
    )


def _at_most(notes: list[str]) -> list[str]:
    more = len(notes) - _MOST_NOTES
    return [*notes[:_MOST_NOTES], f"there are {more} more of this kind"] if more > 0 else notes
