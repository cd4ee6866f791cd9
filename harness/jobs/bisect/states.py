"""Bisect one model or command between two states."""

from collections.abc import Iterable, Sequence

from harness.assembly import interruption, measured
from harness.engine.engine import Engine
from harness.judges.printed.judge import is_compared
from harness.plan.baselines import as_bad_end
from harness.plan.cells import Cell
from harness.probing.measurements import Measurements
from harness.regressions import compare
from harness.regressions.effort import WITHIN_GRID, Effort
from harness.regressions.findings import Finding
from harness.regressions.investigate import Investigation
from harness.regressions.recommend import Advice, TwoStates, recommend, ways_back
from harness.report.conclusions import Concluded, conclude
from harness.report.refusal import refusal
from harness.request import old_setuptools
from harness.spec.pins import Pin
from harness.stages import registry
from harness.words import counted


def bisect_states(
    engine: Engine,
    goods: Iterable[Cell],
    given: Cell,
    effort: Effort,
    notes: list[str],
    images: Sequence[Pin] = (),
) -> Concluded:
    """The good end is the first of `goods` that passes a check which the bad end, `given`, does not."""
    engine.check_files([given])
    investigation = Investigation(Measurements(engine, images))

    def concluded(advice: Advice, verdict: str = "") -> Concluded:
        measurements, blamed = investigation.measurements, {name for x in advice.findings for name in x.named}
        sets = len({str(cell.result.environments) for cell in measurements if not cell.cell.repeat})
        results = measured.of_search(engine, measurements, "bisect", f"bisect {given.model.name}", blamed)
        results.notes, results.verdict = notes, verdict or f"Measured {counted(sets, 'set')} of versions."
        return conclude(results, advice)

    def so_far() -> Advice:
        return recommend(investigation.measurements, investigation.so_far, None, WITHIN_GRID)

    with interruption.keeping(lambda: concluded(so_far()).results):
        for good in goods:
            bad = as_bad_end(given, good)
            engine.use_references([good, bad], {good.model.name: good})
            if registry.COMPARE in bad.stages:  # The reference is the good end's, so all is judged anew.
                investigation = Investigation(Measurements(engine, images))
            engine.say("testing the good and the bad versions")
            if mended := old_setuptools.added(engine, *investigation.measurements.measure([good, bad])):
                good, bad, notes = mended[0], as_bad_end(mended[1], mended[0]), [*notes, mended[2]]
                engine.use_references([good, bad], {good.model.name: good})
                investigation = Investigation(Measurements(engine, images))
            findings = _between(investigation, good, bad, effort)
            old, new = investigation.measurements.measure([good, bad])
            if findings or not (bad.baselines or new.faults or is_compared(new)):
                break
        measurements = investigation.measurements
        start = TwoStates(
            [old], [new], ways_back(findings), lambda tried: compare.keeps_all(measurements, [old], tried)
        )
        advice = recommend(
            measurements, findings, start if any(x.is_blame and x.lost for x in findings) else None, effort
        )
    if good.setup.as_of and good.setup.environment != "good":
        notes = [*notes, f"the {'good' if findings else 'oldest'} date that was tried is {good.setup.as_of}"]
    return concluded(advice, "" if findings else refusal(old, new))


def _between(investigation: Investigation, good: Cell, bad: Cell, effort: Effort) -> list[Finding]:
    """There is none if the bad cell passes every check that the good one does."""
    measurements = investigation.measurements

    def work() -> list[Finding]:
        before, after = measurements.measure([good, bad])
        return investigation.investigate(compare.compare(measurements, before, after), effort)

    return investigation.conclude(work)
