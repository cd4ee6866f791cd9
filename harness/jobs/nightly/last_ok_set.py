"""The sets of earlier nights, which stay recommended while tonight's versions are broken."""

from collections.abc import Collection, Iterator

from harness.jobs.nightly.past import Past
from harness.plan.versions import Environments
from harness.regressions import pin_sets
from harness.report.constraints import measured_with
from harness.results.format import CellResult, PinSet


def earlier_sets(past: Past, models: Collection[str]) -> Iterator[PinSet]:
    """Last night's recommendation, and then the sets that every model's last good night has in common."""
    results, watch = past.results, past.watch
    if results and results.recommendation and results.recommendation.sets and watch.history:
        pins = results.recommendation.sets[0]
        cell = results.by_id().get(pins.cell)
        yield pins if pins.night else _dated(pins, watch.history[-1].name, cell, results.environments)
    nights = {night.cell.id: night for night in watch.last_good.values()}
    for column in pin_sets.columns([night.cell for night in nights.values()], {}):
        if {cell.model for cell in column} >= set(models):
            yield _dated(pin_sets.pin_set(column), nights[column[0].id].night, column[0], watch.environments)


def _dated(pins: PinSet, night: str, cell: CellResult | None, environments: Environments) -> PinSet:
    """Tonight's results will not have the set's cell, so the set has to carry all its versions."""
    pins.night, pins.measured_with = night, measured_with(cell, environments) if cell else {}
    return pins
