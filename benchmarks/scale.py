"""10,000 cells: planning, findings, the report, and opening its page. No step runs.

Usage: python -m benchmarks.scale MATRIX CACHE. It prints its figures as JSON.
"""

import json
import resource
import shutil
import sys
import time
from pathlib import Path

from harness.analysis import conclusions
from harness.cache import Cache
from harness.engine.session import Settings, open_engine
from harness.jobs import assembly
from harness.jobs.matrix_run import plan_matrix
from harness.plan.cells import Cell, coordinates
from harness.report import folder, terminal
from harness.results.format import CellResult, Results, StageResult
from harness.spec.pins import label_order
from harness.spec.reader import read_matrix


def planted(cell: Cell) -> CellResult:
    """A fault from onnxsim 0.4.31 on, in every second model."""
    pins = coordinates(cell.setup)
    bad = (label_order(pins["onnxsim"]) or ()) >= (label_order("0.4.31") or ()) and int(
        cell.model.name[4:]
    ) % 2
    stages = [
        StageResult(stage=x, status="OK", step=cell.id * 3, environment=cell.id, output=cell.id * 6)
        for x in cell.stages
    ]
    failure = {"status": "NG", "stage": "load", "message": "a planted fault " * 10, "signature": "planted"}
    fields = {
        "id": cell.id,
        "model": cell.model.name,
        "status": "OK",
        "versions": pins,
        "pins": pins,
        "used": list(pins),
    }
    return CellResult.model_validate(fields | {"stages": stages} | (failure if bad else {}))


def open_page(path: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        started = time.perf_counter()
        page.goto(path.as_uri())
        page.locator("table.grid a").first.wait_for()
        return time.perf_counter() - started


def main() -> None:
    matrix, out = Path(sys.argv[1]), Path(sys.argv[1]).with_suffix("")
    started = time.perf_counter()
    with open_engine(Settings(Cache.at(sys.argv[2]), 1), lambda _: None) as engine:
        cells = plan_matrix(engine, read_matrix(str(matrix))).cells
        planning = time.perf_counter() - started
        grid = Results(
            cells=list(map(planted, cells)), releases=assembly.axis_releases(engine, cells), matrix="large"
        )
    started = time.perf_counter()
    results = conclusions.conclude(grid)
    folder.write(results, out)
    terminal.render(results)
    reporting = time.perf_counter() - started
    assert [(x.package, x.first_bad) for x in results.findings] == [("onnxsim", "0.4.31")]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    figures = {"cells": len(cells), "planning": planning, "reporting": reporting, "memory": memory}
    print(json.dumps(figures | {"page": open_page(out / "index.html")}))


if __name__ == "__main__":
    main()
