"""Bisect one model between two states."""

from dataclasses import replace

from harness.blame import search
from harness.blame.confirmation import confirm
from harness.blame.findings import as_finding
from harness.blame.measured import OK, Measured, Pair
from harness.blame.prober import Measurements
from harness.blame.search import Answer, Scope
from harness.blame.signatures import Failure
from harness.engine.session import Engine
from harness.jobs import assembly, conclusions, interruption
from harness.plan.cells import Cell
from harness.results.format import Results
from harness.words import counted, headline


def bisect_states(engine: Engine, good: Cell, bad: Cell, scope: Scope, notes: list[str]) -> Results:
    engine.check_files([good])
    engine.use_references([good, bad], {good.model.name: good})
    measurements = Measurements(engine)

    def results(answer: Answer, refusal: str = "") -> Results:
        sets = sum(not x.cell.repeat for x in measurements)
        measured = assembly.of_search(
            engine,
            measurements,
            job="bisect",
            name=f"bisect {good.model.name}",
            notes=notes,
            bisections=answer.bisections,
            verdict=refusal or f"Measured {counted(sets, 'set')} of versions.",
        )
        return conclusions.with_findings(measured, map(as_finding, answer.claims))

    # A search that was cut short has not confirmed its boundary, so it names no release.
    with interruption.keeping(lambda: results(Answer())):
        answer = between(measurements, good, bad, scope)
    return results(answer, "" if answer.claims else refusal(*measurements.measure([good, bad])))


def between(measurements: Measurements, good: Cell, bad: Cell, scope: Scope) -> Answer:
    """The confirmed answer. It has no claim if the bad cell has no failure that the good one is free of."""

    def work() -> Answer:
        answers = [
            search.bisect(measurements, x, scope) for x in new_failures(*measurements.measure([good, bad]))
        ]
        whole = Answer([x for y in answers for x in y.claims], [x for y in answers for x in y.bisections])
        return replace(whole, claims=confirm(measurements, whole.claims))

    measurements.prober.say("testing the good and the bad versions")
    return measurements.settled(work)


def new_failures(good: Measured, bad: Measured) -> list[Pair]:
    """A pair for each new failure of the bad cell; none if the good cell has a failure of its own."""
    if not all(map(bad.has, good.failures)) or (good.result.status == "N/A"):
        return []
    return [pair for failure in bad.failures if (pair := pair_for(good, bad, failure))]


def pair_for(good: Measured, bad: Measured, failure: Failure) -> Pair | None:
    aspect = bad.aspect_of(failure, lambda aspect: good.verdict(aspect) == OK)
    return Pair(good, bad, aspect) if good.verdict(aspect) == OK else None


def refusal(good: Measured, bad: Measured) -> str:
    ends = (f"the {name} end is {_seen(end)}" for name, end in (("good", good), ("bad", bad)))
    return f"Nothing was searched, since the good versions must be OK and the bad ones NG: {'; '.join(ends)}."


def _seen(end: Measured) -> str:
    result = end.result
    return (
        "OK" if result.status == "OK" else f"{result.status} at {result.stage} ({headline(result.message)})"
    )
