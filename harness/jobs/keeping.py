"""Copy each cell's final model beside the results, once for each distinct file."""

import re
from pathlib import Path

from harness.checks.measured import Measured
from harness.pipeline.session import Engine
from harness.report import beside, owned
from harness.results.format import Results


def keep_models(engine: Engine, results: Results, out: Path) -> Results:
    """The results, with each cell's `model_file`. A model with external data gets a folder."""
    paths: dict[str, str] = {}
    cells = []
    for cell in results.cells:
        measured: Measured | None = engine.measured.get(cell.id)
        if model := measured and engine.trace(measured.cell).model:
            name = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', cell.model)}-{model.digest[:12]}"
            if model.digest not in paths:
                paths[model.digest] = _copy(engine.steps.path(model), out, f"{beside.MODELS}/{name}")
            cell = cell.model_copy(update={"model_file": paths[model.digest]})
        cells.append(cell)
    return results.model_copy(update={"cells": cells})


def _copy(source: Path, out: Path, stem: str) -> str:
    is_alone = len(list(source.parent.iterdir())) == 1
    owned.copy(source if is_alone else source.parent, out, stem + source.suffix * is_alone)
    return stem + source.suffix if is_alone else f"{stem}/{source.name}"
