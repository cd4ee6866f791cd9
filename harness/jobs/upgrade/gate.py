"""Measure an upgrade, and write down what it breaks and how far it can go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.checks.measured import Measured, failure_of
from harness.checks.signatures import Failure
from harness.index.catalogue import today
from harness.jobs import assembly, conclusions, interruption, single
from harness.jobs.bisect import refusal
from harness.jobs.run import known
from harness.jobs.upgrade import holding_back
from harness.jobs.upgrade.holding_back import Outcome
from harness.pipeline.session import Engine
from harness.plan.baselines import as_bad_end
from harness.plan.cells import Cell
from harness.plan.versions import PYTHON
from harness.results.format import PinSet, Recommendation, Results
from harness.search.cures import with_cures
from harness.search.findings import as_finding
from harness.search.prober import Measurements
from harness.spec.matrix import Known
from harness.spec.states import State
from harness.stages import registry
from harness.stages.base import Product
from harness.words import counted, headline, listed

_MOST_OLD_FAILURES = 15


@dataclass(frozen=True)
class Verdict:
    results: Results
    code: int


def upgrade(
    engine: Engine,
    questions: Sequence[single.Question],
    old: State,
    new: State | None,
    entries: Sequence[Known],
) -> Verdict:
    """There is a question for each model. Without `new`, each package goes to its newest release."""
    ends, notes = _ends(engine, questions, old, new)
    engine.check_files([cell for cell, _ in ends])
    engine.use_references([x for pair in ends for x in pair], {cell.model.name: cell for cell, _ in ends})
    measurements = Measurements(engine)

    def is_known(cell: Measured, failure: Failure) -> bool:
        stages = known.marked(cell.result, entries, "").stages
        return any(x.known and failure_of(cell.result, x) == failure for x in stages)

    def results(verdict: str, found: Outcome, advice: Recommendation | None = None) -> Results:
        about = {"job": "upgrade", "name": "upgrade", "verdict": verdict, "notes": list(dict.fromkeys(notes))}
        measured = assembly.of_search(engine, measurements, bisections=found.bisections, **about)
        return conclusions.with_findings(measured, map(as_finding, found.claims), recommendation=advice)

    with interruption.keeping(lambda: results("The upgrade was not measured to its end.", Outcome())):
        olds = measurements.measure([cell for cell, _ in ends])
        notes += _old_failures(olds)
        if not any(map(_has_something_ok, olds)):
            words = (
                f"Nothing is OK under --from, so the upgrade cannot be judged: it is {refusal.seen(olds[0])}."
            )
            return Verdict(results(f"{words} {refusal.about_missing_module(olds[0])}".strip(), Outcome()), 3)
        found = measurements.settled(lambda: holding_back.find(measurements, ends, is_known))
        # A package that breaks something else is not called innocent.
        blamed = {name for claim in found.claims for name in claim.blamed}
        found.claims = [
            replace(claim, cleared=tuple(x for x in claim.cleared if x not in blamed))
            for claim in with_cures(measurements, found.claims)
        ]
    olds, news = (measurements.measure(cells) for cells in zip(*ends, strict=True))
    broken = any(claim.kind != "flaky" for claim in found.claims)
    if not broken and not found.newest:
        untested = next((x for x in news if x.result.status == "N/A"), news[0])
        return Verdict(results(f"The upgrade could not be tested: it is {refusal.seen(untested)}.", found), 3)
    moved = counted(len(_moves(olds, news)), "package")
    words = f"The upgrade of {moved} breaks {'something' if broken else 'nothing'} that was OK before."
    return Verdict(results(words, found, _advice(olds, news, found)), int(broken))


def _ends(
    engine: Engine, questions: Sequence[single.Question], old: State, new: State | None
) -> tuple[list[tuple[Cell, Cell]], list[str]]:
    ends, notes = [], list[str]()
    for question in questions:
        before, said = single.single_cell(engine, question, old)
        after, more = single.single_cell(engine, question, new) if new else (_newest(before, question), ())
        before = before.with_setup(environment="from")
        ends.append((before, as_bad_end(after.with_setup(environment="to"), before)))
        notes += [*said, *more]
    return ends, notes


def _newest(cell: Cell, question: single.Question) -> Cell:
    """The lower limits keep the resolver from making room for one package by taking another back."""
    free = single.unpinned(cell, question, question.as_of or today())
    floors = [
        f"{x.package}>={x.version}" for x in (*cell.setup.pins, *cell.setup.frozen) if x.label == x.version
    ]
    return free.with_setup(constraints=(*free.setup.constraints, *(x for x in floors if "+" not in x)))


def _has_something_ok(cell: Measured) -> bool:
    verdicts = (x for x in cell.result.stages if registry.role_of(x.stage).makes is Product.VERDICT)
    return cell.result.status == "OK" or any(x.status == "OK" for x in verdicts)


def _old_failures(olds: Sequence[Measured]) -> list[str]:
    words = [
        f"{x.case or cell.model} was already {x.status} at {x.stage} under --from: {headline(x.message)}"
        for cell in olds
        for x in cell.result.stages
        if x.status != "OK"
    ]
    more = len(words) - _MOST_OLD_FAILURES
    return [*words[:_MOST_OLD_FAILURES], *[f"{more} more failed already under --from"] * (more > 0)]


def _moves(olds: Sequence[Measured], news: Sequence[Measured]) -> dict[str, str]:
    sides = zip(olds, news, strict=True)
    return {x.name: x.bad for old, new in sides for x in old.versions.diff(new.versions)}


def _advice(olds: Sequence[Measured], news: Sequence[Measured], found: Outcome) -> Recommendation:
    cells = found.newest or olds
    # A later stage's version wins, since a recipe pins its own.
    pins = {
        x: label
        for cell in cells
        for stage in cell.versions.stages.values()
        for x, label in stage.labels.items()
    }
    back = listed((f"{name} {label}" for name, label in _moves(news, cells).items()), 20)
    if not found.newest:
        words = "No newer set was measured OK, so constraints.txt has the versions of --from."
    else:
        kept = f"keeps {back}, and upgrades the rest" if back else "upgrades everything"
        words = f"The newest set that was measured OK {kept}. constraints.txt has it."
    ordered = dict(sorted(pins.items(), key=lambda pin: (pin[0] != PYTHON, pin[0])))
    return Recommendation(words=words, sets=[PinSet(cell=cells[0].id, pins=ordered)])
