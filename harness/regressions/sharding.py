"""What a shard has to measure of the other shards' cells, so that merging them equals one run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness import files
from harness.axes.releases import ReleaseDays, rank
from harness.checks.measured import Measured
from harness.plan.cells import Cell, coordinates
from harness.probing.measurements import Measurements
from harness.regressions.effort import Effort
from harness.regressions.investigate import Investigation
from harness.regressions.neighbours import Neighbours
from harness.spec import samples
from harness.spec.matrix import Model

_NEAREST_TRIED = 3
OF_A_SHARD = Effort(new_releases=False, is_sharded=True, pools_models=False)
OF_A_MERGE = Effort(new_releases=False, is_sharded=True)


def identity(cells: Sequence[Cell]) -> str:
    """A hash of all that the shards must agree on. Each cell has the hash of its model's file besides."""
    models = {cell.model.name: cell.model for cell in cells}
    setups = {setup: None for cell in cells for setup in (cell.setup, cell.loader) if setup}
    common = {str((x.constraints, x.as_of, x.install, x.isolated)) for x in setups}
    common |= {files.file_digest(path) for path in {x for c in cells for s in c.asked for x in s.sources}}
    return files.digest([[x.id for x in cells], [given(x) for x in models.values()], sorted(common)])[:16]


def given(model: Model) -> list[object]:
    """What the user gave beside the model itself, wherever the files lie."""
    options = dict(model.options.get("export", {}))
    paths = [options.pop(key, None) for key in (model.recipe.file_options if model.recipe else ())]
    contents = [
        _digest(model.inputs),
        _digest(model.expected),
        *(x and files.file_digest(Path(x)) for x in paths),
    ]
    test = [model.test.command, model.test.reads] if model.test else []
    return [options, contents, model.shapes, model.between, *test]


def _digest(given: Sequence[Path]) -> str | None:
    """For a single file, that file's hash."""
    return " ".join(files.file_digest(path) for sample in given for path in samples.files_of(sample)) or None


def prepare_merge(
    measurements: Measurements,
    matrix: Sequence[Cell],
    own: Sequence[Measured],
    days: Mapping[str, ReleaseDays],
) -> None:
    """If a failing model is split between shards, judge and repeat every boundary of this shard's cells."""
    ids = {x.id for x in own}
    for model in dict.fromkeys(x.model for x in own if x.failures):
        cells = [cell for cell in matrix if cell.model.name == model]
        if all(cell.id in ids for cell in cells):
            continue
        for bad in (x for x in own if x.model == model and x.failures):
            _measure_neighbours(measurements, cells, bad, days)
        neighbours = Neighbours(
            measurements, measurements.measure([x for x in cells if x in measurements]), days
        )
        for lost in (*neighbours.on_every_line(), *neighbours.lost()):
            if lost.pair.bad.id in ids or (lost.grid and ids.intersection(lost.grid.cells)):
                Investigation(measurements).investigate([lost], OF_A_SHARD)


def _measure_neighbours(
    measurements: Measurements, cells: Sequence[Cell], bad: Measured, days: Mapping[str, ReleaseDays]
) -> None:
    """Walk from the cell along each axis, until a cell is OK or has the same failures."""
    differing = {cell.id: _differences(cell, bad) for cell in cells}
    ends: list[Measured] = []
    for path in _paths(cells, bad, differing, days):
        reached = map(measurements.one, path)
        ends += [next((x for x in reached if x.result.status == "OK" or all(map(x.has, bad.failures))), bad)]
    if all(x is bad for x in ends):  # No line leads anywhere, so the nearest OK cell will be its good side.
        nearest = sorted((x for x in cells if x.id != bad.id), key=lambda cell: len(differing[cell.id]))
        any(measurements.one(cell).result.status == "OK" for cell in nearest[:_NEAREST_TRIED])


def _differences(cell: Cell, bad: Measured) -> dict[str, str]:
    """Where the cell lies on the axes that it differs on. A pin that applies in no stage makes no axis."""
    sides = (
        (coordinates(cell.setup), bad.result.pins),
        (coordinates(cell.loading), coordinates(bad.cell.loading)),
    )
    return {
        x: ours.get(x, "") for ours, theirs in sides for x in bad.result.used if ours.get(x) != theirs.get(x)
    }


def _paths(
    cells: Sequence[Cell],
    bad: Measured,
    differing: dict[str, dict[str, str]],
    days: Mapping[str, ReleaseDays],
) -> Iterator[list[Cell]]:
    """For each axis and each direction, the cells in line with `bad`, the nearest first."""
    for axis in bad.result.used:
        here = rank(bad.result.pins.get(axis, ""), days.get(axis, {}))
        labels = ((cell, differing[cell.id][axis]) for cell in cells if list(differing[cell.id]) == [axis])
        ranked = [(cell, at) for cell, label in labels if (at := rank(label, days.get(axis, {}))) is not None]
        ranked.sort(key=lambda item: item[1])
        if here is not None:
            yield [cell for cell, at in reversed(ranked) if at < here]
            yield [cell for cell, at in ranked if at > here]
