"""After an upgrade of onnx-matrix, tell the changes that it caused from those that a package did."""

import functools
from collections.abc import Sequence
from pathlib import Path

import harness
from harness import files
from harness.checks.measured import Measured
from harness.jobs.nightly.changes import NightChanges
from harness.jobs.nightly.past import Past
from harness.probing.measurements import Measurements
from harness.regressions import sharding
from harness.spec.matrix import Model

_CHANGES_OF_VERDICT = ("newly broken", "fixed", "newly untestable", "tested again")


@functools.cache
def tool_digest() -> str:
    """A version number would not do, since the tool is also run from checkouts."""
    sources = sorted(Path(harness.__file__).parent.rglob("*.py"))
    return files.digest([source.read_text(encoding="utf-8") for source in sources])[:16]


def given_digests(models: Sequence[Model]) -> dict[str, str]:
    options = {
        x.name: {stage: values for stage, values in x.options.items() if stage != "export"} for x in models
    }
    return {model.name: files.digest([sharding.given(model), options[model.name]])[:16] for model in models}


def set_new_baselines(
    measurements: Measurements,
    cells: Sequence[Measured],
    comparison: NightChanges,
    past: Past,
    given: dict[str, str],
) -> None:
    """Mark the cells whose last night's versions end today as tonight's do."""
    if past.watch.tool == tool_digest():
        return
    for cell in cells:
        changed = comparison.kinds.get(cell.id) in _CHANGES_OF_VERDICT
        unedited = past.watch.given.get(cell.model, given[cell.model]) == given[cell.model]
        if changed and unedited and _was_the_same_last_night(measurements, cell, past):
            comparison.kinds[cell.id] = "new baseline"


def _was_the_same_last_night(measurements: Measurements, cell: Measured, past: Past) -> bool:
    night = past.last_night(cell.result)
    # With the same pins, another id means that the options or the stages were edited.
    if not night or (night.cell.id != cell.id and night.cell.pins == cell.result.pins):
        return False
    then = past.stored(night)
    if _same_versions(then, cell):
        return True
    again = measurements.one(past.again(cell, night), aside=True)
    same_failures = all(map(again.has, cell.failures)) and all(map(cell.has, again.failures))
    return _same_versions(then, again) and again.result.status == cell.result.status and same_failures


def _same_versions(ours: Measured, theirs: Measured) -> bool:
    return ours.versions.stages.keys() == theirs.versions.stages.keys() and not ours.versions.diff(
        theirs.versions
    )
