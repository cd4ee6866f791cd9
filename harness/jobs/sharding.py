"""What a shard has to know of the others, so that merging them equals one run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import files
from harness.engine.session import Engine
from harness.plan.cells import Cell, coordinates
from harness.results.format import CellResult
from harness.spec.matrix import Model


def identity(cells: Sequence[Cell]) -> str:
    """Of all that the shards must agree on, wherever the files lie. Each cell has its model's own hash."""
    models = {cell.model.name: cell.model for cell in cells}
    setups = {setup: None for cell in cells for setup in (cell.setup, cell.loader) if setup}
    common = {str((x.constraints, x.as_of, x.install, x.isolated)) for x in setups}
    return files.digest([[x.id for x in cells], [_given(x) for x in models.values()], sorted(common)])[:16]


def _given(model: Model) -> list[object]:
    options = dict(model.options.get("export", {}))
    paths = [options.pop(key, None) for key in (model.recipe.file_options if model.recipe else ())]
    contents = [path and files.file_digest(Path(path)) for path in (model.inputs, model.expected, *paths)]
    return [options, contents, model.shapes, model.between]


def neighbours(engine: Engine, cells: Sequence[Cell], measured: Mapping[str, CellResult]) -> list[Cell]:
    """Other shards' cells that may be the good side of a boundary of this shard's NG cells."""
    places = {cell.id: (coordinates(cell.setup), coordinates(cell.side("load"))) for cell in cells}
    failing = [cell for cell in cells if cell.id in measured and measured[cell.id].status == "NG"]

    def in_line(cell: Cell, bad: Cell) -> bool:
        """A pin that reaches no stage does not tell cells apart."""
        sides = list(zip(places[cell.id], places[bad.id], strict=True))
        differing = (
            any(ours.get(x) != theirs.get(x) for ours, theirs in sides) for x in measured[bad.id].used
        )
        return cell.model is bad.model and sum(differing) <= 1

    def drifts(cell: Cell, bad: Cell) -> bool:
        ours, theirs = engine.resolutions(cell), engine.resolutions(bad)
        return any(
            theirs.get(stage, {}).get(x, label) != label and x not in coordinates(cell.side(stage))
            for stage, packages in ours.items()
            for x, label in packages.items()
        )

    foreign = (cell for cell in cells if cell.id not in measured)
    return [x for x in foreign if any(in_line(x, bad) and drifts(x, bad) for bad in failing)]
