"""Copy each cell's final model, and the files that its command wrote, beside the results."""

import re
from pathlib import Path

from harness.checks.measured import Measured
from harness.pipeline.session import Engine
from harness.report import beside, owned
from harness.results.format import Results


def keep_files(engine: Engine, results: Results, out: Path) -> Results:
    """The results, with each cell's `model_file` and `written`. A model with external data gets a folder."""
    paths: dict[str, str] = {}
    cells = []
    for cell in results.cells:
        measured: Measured | None = engine.measured.get(cell.id)
        stem = f"{beside.MODELS}/{re.sub(r'[^A-Za-z0-9_-]+', '-', cell.model)}"
        if model := measured and engine.trace(measured.cell).model:
            if model.digest not in paths:
                paths[model.digest] = _copy(engine.steps.path(model), out, f"{stem}-{model.digest[:12]}")
            cell = cell.changed(model_file=paths[model.digest])
        if measured and measured.output.written and not measured.cell.origin:
            name = f"{stem}-{re.sub(r'[^A-Za-z0-9_-]+', '-', cell.environment or 'written')}-{cell.id}"
            owned.clear(out, name)
            owned.copy(measured.output.written, out, name)
            cell = cell.changed(written=name)
        cells.append(cell)
    return results.changed(cells=cells)


def _copy(source: Path, out: Path, stem: str) -> str:
    is_alone = len(list(source.parent.iterdir())) == 1
    owned.copy(source if is_alone else source.parent, out, stem + source.suffix * is_alone)
    return stem + source.suffix if is_alone else f"{stem}/{source.name}"
