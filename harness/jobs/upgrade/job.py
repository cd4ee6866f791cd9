"""The job `upgrade`."""

from collections.abc import Sequence
from dataclasses import replace

from harness.checks.measured import Measured
from harness.index.catalogue import today
from harness.jobs import requests
from harness.jobs.shared import (
    assembly,
    conclusions,
    interruption,
    old_setuptools,
    recommendation,
    refusal,
    session,
    single,
    subjects,
)
from harness.jobs.shared.subjects import Subject
from harness.jobs.upgrade import holding_back
from harness.judges.command import printed
from harness.judges.investigation import Investigation
from harness.pipeline.session import Engine
from harness.plan.baselines import as_bad_end
from harness.plan.cells import Cell
from harness.results.format import Gate, GateCheck, Recommendation, Results
from harness.search.bisection import Scope, SearchResult
from harness.search.findings import as_finding
from harness.search.prober import Measurements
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
    old = subjects.read_state(request, request.from_, "--from")
    new = subjects.read_state(request, request.to, "--to") if request.to else None
    python = request.to_python and python_version(request.to_python, "--to-python")
    matrix = subjects.read_matrix(request.target or "", request) if subjects.names_a_matrix(request) else None
    asked = subjects.subjects_of(matrix, request) if matrix else [subjects.read_subject(request)]
    with session.opened(request, session.out_folder(request, "upgrade")) as job:
        ends, notes = _ends(job.engine, [x.comparing("numbers") for x in asked], old, new, python)
        results = between(job.engine, ends, matrix.known if matrix else (), notes)
        return job.save(results, results.exit_code)


def between(
    engine: Engine, ends: Sequence[tuple[Cell, Cell]], known: Sequence[Known], notes: list[str]
) -> Results:
    """`ends` has each model's cell before and after the upgrade."""
    engine.check_files([cell for cell, _ in ends])
    engine.use_references([x for pair in ends for x in pair], {cell.model.name: cell for cell, _ in ends})
    measurements = Measurements(engine)
    investigation = Investigation(measurements, Scope())

    def results(
        code: int | None,
        verdict: str,
        found: SearchResult,
        gate: Gate | None = None,
        advice: Recommendation | None = None,
    ) -> Results:
        gate = gate or Gate(
            checks=[
                GateCheck(
                    model=ends[0][0].model.name, name="the upgrade", state="not measured", message=verdict
                )
            ]
        )
        about = {"job": "upgrade", "name": "upgrade", "verdict": verdict, "exit_code": code, "gate": gate}
        measured = assembly.of_search(
            engine, measurements, bisections=found.bisections, notes=list(dict.fromkeys(notes)), **about
        )
        return conclusions.with_findings(measured, map(as_finding, found.claims), recommendation=advice)

    with interruption.keeping(
        lambda: results(None, "The upgrade was not measured to its end.", SearchResult(investigation.so_far))
    ):
        olds = measurements.measure([cell for cell, _ in ends])
        if (mended := _with_setuptools(engine, measurements, ends, notes)) != list(ends):
            return between(engine, mended, known, notes)
        if not any(map(_has_something_ok, olds)):
            words = (
                f"Nothing is OK under --from, so the upgrade cannot be judged: it is {refusal.seen(olds[0])}."
            )
            return results(3, f"{words} {refusal.about_missing_module(olds[0])}".strip(), SearchResult())
        measured = holding_back.measure(investigation, ends, known)
        olds, news = (measurements.measure(cells) for cells in zip(*ends, strict=True))
        notes += [*_about_checks(measured.gate), *_changed_output(measurements, olds, news)]
    if measured.exit_code == 3:
        untested = next(x for x in measured.gate.checks if x.state == "not measured")
        reason = headline(untested.message)
        words = f"The upgrade could not be tested: {untested.name} was not seen to pass ({reason})."
        return results(3, words, measured.found, measured.gate)
    moved = counted(len(recommendation.moves(olds, news)), "package")
    what = "something" if measured.exit_code else "nothing"
    words = f"The upgrade of {moved} breaks {what} that was OK before."
    advice = recommendation.of_states(measured.newest or olds, news if measured.newest else None)
    return results(measured.exit_code, words, measured.found, measured.gate, advice)


def _ends(
    engine: Engine, asked: Sequence[Subject], old: State, new: State | None, python: str | None
) -> tuple[list[tuple[Cell, Cell]], list[str]]:
    """Without `new`, each package goes to its newest release. `python` is the new end's."""
    ends, notes = [], list[str]()
    for subject in asked:
        before, said = single.single_cell(engine, subject, old)
        target = new or old
        after, more = single.single_cell(engine, subject, replace(target, python=python or target.python))
        after = after if new else _newest(after, subject)
        before = before.with_setup(environment="from")
        ends.append((before, as_bad_end(after.with_setup(environment="to"), before)))
        notes += [*said, *more]
    return ends, notes


def _newest(cell: Cell, subject: Subject) -> Cell:
    """The lower limits keep the resolver from making room for one package by taking another back."""
    free = single.unpinned(cell, subject, subject.matrix.as_of or today())
    floors = [
        f"{x.package}>={x.version}" for x in (*cell.setup.pins, *cell.setup.frozen) if x.label == x.version
    ]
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


def _changed_output(
    measurements: Measurements, olds: Sequence[Measured], news: Sequence[Measured]
) -> list[str]:
    """Changed words and files are shown, and do not count."""
    found: list[str] = []
    for old, new in zip(olds, news, strict=True):
        counting = printed.steady_differences(measurements, old, new, only_numbers=True).values()
        found += [x for x in printed.steady_differences(measurements, old, new).values() if x not in counting]
    return _at_most([f"this does not count, but {words}" for words in dict.fromkeys(found)])


def _at_most(notes: list[str]) -> list[str]:
    more = len(notes) - _MOST_NOTES
    return [*notes[:_MOST_NOTES], *[f"there are {more} more of this kind"] * (more > 0)]
