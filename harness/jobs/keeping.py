"""Copy each cell's final model beside the results, once for each distinct file."""

import re
import shutil
from pathlib import Path

from harness import files
from harness.checks.measured import Measured
from harness.pipeline.session import Engine
from harness.results.format import Results

FOLDER = "models"


def keep_models(engine: Engine, results: Results, out: Path) -> Results:
    """The results, with each cell's `model_file`. A model with external data gets a folder."""
    paths: dict[str, str] = {}
    cells = []
    for cell in results.cells:
        measured: Measured | None = engine.measured.get(cell.id)
        if model := measured and engine.trace(measured.cell).model:
            name = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', cell.model)}-{model.digest[:12]}"
            if model.digest not in paths:
                copy = _copy(engine.steps.path(model), out / FOLDER / name)
                paths[model.digest] = copy.relative_to(out).as_posix()
            cell = cell.model_copy(update={"model_file": paths[model.digest]})
        cells.append(cell)
    return results.model_copy(update={"cells": cells})


def _copy(source: Path, stem: Path) -> Path:
    stem.parent.mkdir(parents=True, exist_ok=True)
    if len(list(source.parent.iterdir())) == 1:
        return Path(shutil.copyfile(source, stem.with_suffix(source.suffix)))
    files.remove_tree(stem)
    return Path(shutil.copytree(source.parent, stem, copy_function=shutil.copyfile)) / source.name
