"""Where no set of a run is OK for every model, look for an option that makes the best set so."""

from collections.abc import Sequence

from harness.checks.measured import Measured
from harness.diagnosis.workarounds import Diagnosis, PassNames, as_workaround
from harness.probing.measurements import Measurements
from harness.regressions import pin_sets
from harness.regressions.recommend import Advice, Columns
from harness.results.format import Workaround
from harness.stages.base import Remedy


def for_best_set(
    measurements: Measurements, advice: Advice, columns: Columns, pass_names: PassNames
) -> Workaround | None:
    if not advice.sets[0].breaks or advice.sets[0].untested:
        return None
    by_id = {cell.id: cell for cell in columns.cells}
    column = [by_id[x.id] for x in pin_sets.columns([cell.result for cell in columns.cells], columns.days)[0]]
    broken = [cell for cell in column if cell.failures]
    first = broken[0].failures[0]
    # Trying options on a hang or a flood of memory would multiply the cost of the whole run, and an
    # option that seems to cure a flaky step would do so by chance.
    is_costly = any(
        failure.kind in ("Timeout", "OutOfMemory") for cell in broken for failure in cell.failures
    )
    is_flaky = any(not finding.is_steady and broken[0].model in finding.models for finding in advice.findings)
    if is_costly or is_flaky or first.is_relative or first.is_timing:
        return None
    diagnosis = Diagnosis(measurements, broken[0], first, pass_names)
    if coarse := diagnosis.locate():
        diagnosis.refine(coarse.stage, None, lambda: not diagnosis.culprits)

    def passes(remedy: Remedy, cells: Sequence[Measured]) -> bool:
        tried = measurements.measure([cell.cell.with_remedy(remedy) for cell in cells], aside=True)
        return all(cell.result.status == "OK" for cell in tried)

    for remedy, measured in diagnosis.ranked():
        if all(passes(remedy, [cell]) for cell in broken) and passes(remedy, column):
            return as_workaround(remedy, measured)
    return None
