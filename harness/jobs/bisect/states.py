"""Bisect one model or command between two states."""

from collections.abc import Iterable, Sequence

from harness.jobs.shared import assembly, conclusions, interruption, old_setuptools, recommendation
from harness.jobs.shared.refusal import refusal
from harness.judges import rule
from harness.judges.command import printed
from harness.judges.investigation import Investigation
from harness.judges.registry import judge_of
from harness.pipeline.session import Engine
from harness.plan.baselines import as_bad_end
from harness.plan.cells import Cell
from harness.results.format import Recommendation, Results
from harness.search.bisection import Scope, SearchResult
from harness.search.claims import Claim
from harness.search.findings import as_finding
from harness.search.prober import Measurements
from harness.stages import registry
from harness.words import counted


def bisect_states(
    engine: Engine, goods: Iterable[Cell], given: Cell, scope: Scope, notes: list[str]
) -> Results:
    """The good end is the first of `goods` that passes a check which the bad end, `given`, does not."""
    engine.check_files([given])
    investigation = Investigation(Measurements(engine), scope)

    def results(found: SearchResult, refusal: str = "", advice: Recommendation | None = None) -> Results:
        sets = len({str(x.result.environments) for x in investigation.measurements if not x.cell.repeat})
        measured = assembly.of_search(
            engine,
            investigation.measurements,
            job="bisect",
            name=f"bisect {given.model.name}",
            notes=notes,
            bisections=found.bisections,
            verdict=refusal or f"Measured {counted(sets, 'set')} of versions.",
        )
        return conclusions.with_findings(measured, map(as_finding, found.claims), recommendation=advice)

    with interruption.keeping(lambda: results(SearchResult(investigation.so_far))):
        for good in goods:
            bad = as_bad_end(given, good)
            engine.use_references([good, bad], {good.model.name: good})
            if registry.COMPARE in bad.stages:  # The reference is the good end's, so all is judged anew.
                investigation = Investigation(Measurements(engine), scope)
            engine.say("testing the good and the bad versions")
            if mended := old_setuptools.added(engine, *investigation.measurements.measure([good, bad])):
                good, bad, notes = mended[0], as_bad_end(mended[1], mended[0]), [*notes, mended[2]]
                engine.use_references([good, bad], {good.model.name: good})
                investigation = Investigation(Measurements(engine), scope)
            found = between(investigation, good, bad)
            now = investigation.measurements.one(bad)
            if found.claims or not (bad.baselines or now.faults or printed.is_compared(now)):
                break
        advice = _advice(investigation.measurements, good, bad, found.claims)
    if good.setup.as_of and good.setup.environment != "good":
        notes = [
            *notes,
            f"the {'good' if found.claims else 'oldest'} date that was tried is {good.setup.as_of}",
        ]
    words = "" if found.claims else refusal(*investigation.measurements.measure([good, bad]))
    return results(found, words, advice)


def _advice(
    measurements: Measurements, good: Cell, bad: Cell, claims: Sequence[Claim]
) -> Recommendation | None:
    """The bad versions with each culprit at its fix or its last good release, if that loses nothing."""
    if not any(x.is_blame and x.asked_about for x in claims):
        return None
    old, new = measurements.measure([good, bad])
    back, fixed = recommendation.ways_back(claims), recommendation.fixes(claims, bad)
    # One execution shows nothing of an unsteady failure, and a timing is too dear for advice.
    is_cheap = not any(x.rates or judge_of(x.failure).is_costly for x in claims if not x.excused)
    moves = (back | fixed, back) if is_cheap else ()
    tried = recommendation.first_that_loses_nothing(measurements, [old], [new], *moves)
    return recommendation.of_states(tried or [old], [new] if tried else None)


def between(investigation: Investigation, good: Cell, bad: Cell) -> SearchResult:
    """The confirmed answer. It has no claim if the bad cell passes every check that the good one does."""
    measurements = investigation.measurements

    def work() -> SearchResult:
        return investigation.regressions(rule.lost(measurements, *measurements.measure([good, bad])))

    return investigation.conclude(work)
