"""Bisect one model between two states."""

from collections.abc import Iterable
from dataclasses import replace

from harness.checks.measured import OK, Measured, Pair
from harness.checks.signatures import Failure
from harness.jobs import assembly, conclusions, interruption
from harness.jobs.bisect.refusal import refusal
from harness.pipeline.session import Engine
from harness.plan.baselines import as_bad_end
from harness.plan.cells import Cell
from harness.results.format import Results
from harness.search import bisection
from harness.search.bisection import Answer, Scope
from harness.search.confirmation import confirm
from harness.search.cures import with_cures
from harness.search.findings import as_finding
from harness.search.prober import Measurements
from harness.stages import registry
from harness.words import counted


def bisect_states(
    engine: Engine, goods: Iterable[Cell], given: Cell, scope: Scope, notes: list[str]
) -> Results:
    """The good end is the first of `goods` that is free of a failure which the bad end, `given`, has."""
    engine.check_files([given])
    measurements = Measurements(engine)

    def results(answer: Answer, refusal: str = "") -> Results:
        sets = sum(not x.cell.repeat for x in measurements)
        measured = assembly.of_search(
            engine,
            measurements,
            job="bisect",
            name=f"bisect {given.model.name}",
            notes=notes,
            bisections=answer.bisections,
            verdict=refusal or f"Measured {counted(sets, 'set')} of versions.",
        )
        return conclusions.with_findings(measured, map(as_finding, answer.claims))

    # A search that was cut short has not confirmed its boundary, so it names no release.
    with interruption.keeping(lambda: results(Answer())):
        for good in goods:
            bad = as_bad_end(given, good)
            engine.use_references([good, bad], {good.model.name: good})
            if registry.COMPARE in bad.stages:  # The reference is the good end's, so all is judged anew.
                measurements = Measurements(engine)
            answer = between(measurements, good, bad, scope)
            if answer.claims or not (bad.baselines or measurements.one(bad).faults):
                break
        answer.claims = with_cures(measurements, answer.claims)
    if good.setup.as_of and good.setup.environment != "good":
        notes = [
            *notes,
            f"the {'good' if answer.claims else 'oldest'} date that was tried is {good.setup.as_of}",
        ]
    return results(answer, "" if answer.claims else refusal(*measurements.measure([good, bad])))


def between(measurements: Measurements, good: Cell, bad: Cell, scope: Scope) -> Answer:
    """The confirmed answer. It has no claim if the bad cell has no failure that the good one is free of."""

    def work() -> Answer:
        answers = [
            bisection.bisect(measurements, x, scope) for x in new_failures(*measurements.measure([good, bad]))
        ]
        whole = Answer([x for y in answers for x in y.claims], [x for y in answers for x in y.bisections])
        return replace(whole, claims=confirm(measurements, whole.claims))

    measurements.prober.say("testing the good and the bad versions")
    return measurements.settled(work)


def new_failures(good: Measured, bad: Measured) -> list[Pair]:
    """A pair for each new failure of the bad cell; none if the good cell has a failure of its own."""
    if not all(map(bad.has, good.failures)) or good.result.status == "N/A":
        return []
    return regressions(good, bad, bad.faults)


def regressions(good: Measured, bad: Measured, failures: Iterable[Failure]) -> list[Pair]:
    """A pair for each bug among these failures of the bad cell, where the good cell is OK."""
    found: list[Pair] = []
    for failure in failures:
        if not any(failure.same_as(x.failure) for x in found) and (pair := pair_for(good, bad, failure)):
            found.append(pair)
    return found


def pair_for(good: Measured, bad: Measured, failure: Failure) -> Pair | None:
    check = bad.check_of(failure, lambda check: good.verdict(check) == OK)
    return Pair(good, bad, check) if good.verdict(check) == OK else None
