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
    candidates: Iterable[Sequence[Cell]],
    given: Sequence[Cell],
    effort: Effort,
    notes: list[str],
    images: Sequence[Pin] = (),
) -> Concluded:
    """An end has a cell for each model. The good one is the first candidate that passes a check which
    `given` does not.
    """
    engine.check_files(given)
    name = given[0].model.name if len(given) == 1 else counted(len(given), "model")
    investigation = Investigation(Measurements(engine, images))

    def concluded(advice: Advice, verdict: str = "") -> Concluded:
        measurements, blamed = investigation.measurements, {name for x in advice.findings for name in x.named}
        sets = len({str(cell.result.environments) for cell in measurements if not cell.cell.repeat})
        results = measured.of_search(engine, measurements, "bisect", f"bisect {name}", blamed)
        results.notes, results.verdict = notes, verdict or f"Measured {counted(sets, 'set')} of versions."
        return conclude(results, advice)

    def so_far() -> Advice:
        return recommend(investigation.measurements, investigation.so_far, None, WITHIN_GRID)

    with interruption.keeping(lambda: concluded(so_far()).results):
        for goods in candidates:
            ends = [(good, as_bad_end(bad, good)) for good, bad in zip(goods, given, strict=True)]
            if registry.COMPARE in given[0].stages:  # The reference is the good end's, so all is judged anew.
                investigation = Investigation(Measurements(engine, images))
            engine.say("testing the good and the bad versions")
            engine.use_ends(ends)
            investigation.measurements.measure([cell for pair in ends for cell in pair])
            if (mended := old_setuptools.for_all(engine, investigation.measurements, ends, notes)) != ends:
                engine.use_ends(ends := mended)
                investigation = Investigation(Measurements(engine, images))
            findings = _between(investigation, ends, effort)
            olds, news = (investigation.measurements.measure(side) for side in zip(*ends, strict=True))
            if findings or not any(new.cell.baselines or new.faults or is_compared(new) for new in news):
                break
        measurements, good = investigation.measurements, olds[0].cell
        start = TwoStates(
            olds, news, ways_back(findings), lambda tried: compare.keeps_all(measurements, olds, tried)
        )
        advice = recommend(
            measurements, findings, start if any(x.is_blame and x.lost for x in findings) else None, effort
        )
    if good.setup.as_of and good.setup.environment != "good":
        notes = [*notes, f"the {'good' if findings else 'oldest'} date that was tried is {good.setup.as_of}"]
    shown = next((pair for pair in zip(olds, news, strict=True) if pair[1].faults), (olds[0], news[0]))
    return concluded(advice, "" if findings else refusal(*shown))


def _between(
    investigation: Investigation, ends: Sequence[tuple[Cell, Cell]], effort: Effort
) -> list[Finding]:
    """There is none if each bad cell passes every check that its good one does."""
    measurements = investigation.measurements

    def work() -> list[Finding]:
        sides = (measurements.measure(side) for side in zip(*ends, strict=True))
        lost = (x for old, new in zip(*sides, strict=True) for x in compare.compare(measurements, old, new))
        return investigation.investigate(list(lost), effort)

    return investigation.conclude(work)
