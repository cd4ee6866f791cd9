"""Copy each cell's final model, and the files that its command wrote, beside the results."""

import re
from pathlib import Path

from harness.engine.engine import Engine
from harness.report import beside, owned
from harness.results.format import Results


def keep_files(engine: Engine, results: Results, out: Path) -> None:
    """It sets each cell's `model_file` and `written`. A model with external data gets a folder."""
    paths: dict[str, str] = {}
    for cell in results.cells:
        if not (measured := engine.measured(cell.id)):
            continue
        stem = f"{beside.MODELS}/{re.sub(r'[^A-Za-z0-9_-]+', '-', cell.model)}"
        if model := engine.trace(measured.cell).model:
            if model.digest not in paths:
                paths[model.digest] = _copy(engine.path(model), out, f"{stem}-{model.digest[:12]}")
            cell.model_file = paths[model.digest]
        if measured.output.written and not measured.cell.origin:
            cell.written = (
                f"{stem}-{re.sub(r'[^A-Za-z0-9_-]+', '-', cell.environment or 'written')}-{cell.id}"
            )
            owned.clear(out, cell.written)
            owned.copy(measured.output.written, out, cell.written)


def _copy(source: Path, out: Path, stem: str) -> str:
    is_alone = len(list(source.parent.iterdir())) == 1
    owned.copy(source if is_alone else source.parent, out, stem + source.suffix if is_alone else stem)
    return stem + source.suffix if is_alone else f"{stem}/{source.name}"
