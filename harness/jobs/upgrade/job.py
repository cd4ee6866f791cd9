"""The job `upgrade`."""

from collections.abc import Sequence
from dataclasses import replace

from harness.assembly import interruption, measured, session
from harness.checks.measured import Measured
from harness.diagnosis import causes
from harness.engine.engine import Engine
from harness.jobs.upgrade import applying, holding_back, moves, target
from harness.judges.printed import judge as printed
from harness.plan.baselines import as_bad_end
from harness.plan.cells import Cell
from harness.plan.versions import PYTHON, installed_in
from harness.probing.measurements import Measurements
from harness.regressions.effort import WITHIN_GRID, Effort
from harness.regressions.investigate import Investigation
from harness.regressions.recommend import Advice, recommend
from harness.report import beside, conclusions, owned, refusal
from harness.report.conclusions import Concluded
from harness.request import idle, npm, old_setuptools, requests, states, subjects
from harness.request.subjects import Subject
from harness.results.format import Gate, GateCheck, Results
from harness.spec import declared
from harness.spec.matrix import Known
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
    asked, known = subjects.read_subjects(request)
    asked = [subject.comparing("results").between(old, new or State()) for subject in asked]
    file, wanted = applying.UsersFile.of(request, old.freeze), declared.requirements(old.freeze)
    out, as_of = session.out_folder(request, "upgrade"), asked[0].matrix.as_of
    with session.opened(request, out, [state.freeze for state in (old, new) if state]) as job:
        asked = states.one_for_each_model(job.engine, asked)
        ends, notes = _ends(
            job.engine, asked, old, new or target.by_uv(job.engine, request, old.freeze), python, wanted
        )
        effort = causes.with_cures_last(request, Effort(horizon=as_of, budget=job.budget))
        found = between(job.engine, ends, known, effort, notes)
        results = found.results
        owned.clear(out, beside.UPGRADED)
        if found.news:
            before, after = (_installed(job.engine, side) for side in zip(*ends, strict=True))
            ranges = declared.ranges(old.freeze, after[PYTHON])
            held = () if new else moves.held_back(job.engine, [*(wanted or ()), *ranges], after, as_of)
            chosen = results.recommendation.sets[0].pins if results.recommendation else before
            results.notes += [*moves.notes(before, after if chosen == before else chosen), *held]
            if file and chosen != before:
                results.applied = applying.apply(job.engine, request, file, results, before, out)
        causes.add(job, request, found, effort)
        return job.save(results, results.exit_code)


def _installed(engine: Engine, cells: Sequence[Cell]) -> dict[str, str]:
    measured = filter(None, (engine.measured(cell.id) for cell in cells))
    return installed_in((cell.versions for cell in measured), with_export=True)


def between(
    engine: Engine,
    ends: Sequence[tuple[Cell, Cell]],
    known: Sequence[Known],
    effort: Effort,
    notes: list[str],
) -> Concluded:
    """`ends` has each model's cell before and after the upgrade."""
    engine.check_files([cell for cell, _ in ends])
    engine.use_ends(ends)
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
        if (mended := old_setuptools.for_all(engine, measurements, ends, notes)) != list(ends):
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
    engine: Engine,
    asked: Sequence[Subject],
    old: State,
    new: State | None,
    python: str | None,
    wanted: list[str] | None,
) -> tuple[list[tuple[Cell, Cell]], list[str]]:
    """Without `new`, each package goes to its newest release. `python` is the new end's."""
    later = new or old
    befores, notes = states.cells_of(engine, asked, old)
    afters, more = states.cells_of(engine, asked, replace(later, python=python or later.python))
    ends = []
    for subject, before, after in zip(asked, befores, afters, strict=True):
        first, last = (
            before.with_setup(environment="from"),
            after if new else target.newest(after, subject, old.freeze, wanted),
        )
        ends.append((first, as_bad_end(last.with_setup(environment="to"), first)))
    idle.refuse(engine, [cell for pair in ends for cell in pair])
    return ends, [*notes, *more]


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
    if (more := len(notes) - _MOST_NOTES) <= 0:
        return notes
    return [*notes[: _MOST_NOTES - 1], f"{notes[_MOST_NOTES - 1]} ({more} more of this kind are left out)"]
