"""While tonight's versions are broken, go on recommending the last set that was better."""

from collections.abc import Collection, Iterator

from harness.jobs.nightly.past import Past
from harness.jobs.shared import recommendation
from harness.jobs.shared.recommendation import faults
from harness.plan.versions import Environments
from harness.report.constraints import measured_with
from harness.results.format import CellResult, PinSet, Recommendation


def better_of(tonight: Recommendation | None, past: Past, models: Collection[str]) -> Recommendation | None:
    earlier = min(_earlier_sets(past, models), key=faults, default=None)
    if not earlier or (
        tonight and (not tonight.sets[0].breaks or faults(tonight.sets[0]) <= faults(earlier))
    ):
        return tonight
    return recommendation.of_sets([earlier])


def _earlier_sets(past: Past, models: Collection[str]) -> Iterator[PinSet]:
    """Last night's recommendation, and then the sets that every model's last good night has in common."""
    results, watch = past.results, past.watch
    if results and results.recommendation and results.recommendation.sets and watch.history:
        pins = results.recommendation.sets[0]
        cell = results.by_id().get(pins.cell)
        yield pins if pins.night else _dated(pins, watch.history[-1].name, cell, results.environments)
    nights = {x.cell.id: x for x in watch.last_good.values()}
    for column in recommendation.columns([x.cell for x in nights.values()], {}):
        if {cell.model for cell in column} >= set(models):
            yield _dated(
                recommendation.pin_set(column), nights[column[0].id].night, column[0], watch.environments
            )


def _dated(pins: PinSet, night: str, cell: CellResult | None, environments: Environments) -> PinSet:
    """Tonight's results will not have the set's cell, so the set has to carry all its versions."""
    others = measured_with(cell, environments) if cell else {}
    return pins.changed(night=night, measured_with=others)
