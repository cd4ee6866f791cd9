"""10,000 cells: planning, findings, the report, and opening its page. No step runs.

Usage: python -m benchmarks.scale MATRIX CACHE. It prints its figures as JSON.
"""

import json
import resource
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from unittest import mock

from harness.assembly.matrix_run import MatrixRun, plan_matrix
from harness.cache import Cache
from harness.checks.measured import Measured
from harness.engine.engine import Engine, Settings, open_engine
from harness.jobs.run.job import run_matrix
from harness.plan.cells import Cell, coordinates
from harness.probing.measurements import Measurements
from harness.report import folder, terminal
from harness.results.format import CellResult, EnvironmentInfo, StageResult
from harness.spec.pins import label_order
from harness.spec.reader import read_matrix


def planted(engine: Engine, cell: Cell) -> Measured:
    """A fault from onnxsim 0.4.31 on, in every second model."""
    pins = coordinates(cell.setup)
    is_late = (label_order(pins["onnxsim"]) or ()) >= (label_order("0.4.31") or ())
    failure = {"status": "NG", "stage": "load", "message": "a planted fault " * 10, "signature": "planted"}
    ending = failure if is_late and int(cell.model.name[4:]) % 2 else {"status": "OK"}
    key = " ".join(pins.values())
    if key not in engine.environments:
        engine.environments[key] = EnvironmentInfo(
            kind="uv", python=pins["python"], platform="", packages=pins
        )
    step = {"step": cell.id * 3, "environment": key, "output": cell.id * 6, "status": "OK"}
    stages = [step | {"stage": x.name} | (ending if x.name == "load" else {}) for x in cell.stages]
    fields = {"id": cell.id, "model": cell.model.name, "versions": pins, "pins": pins, "used": list(pins)}
    tools = {"simplify": "onnxsim", "load": "onnxruntime"}
    fields |= {"runtime": "onnxruntime", "tools": tools, "environments": dict.fromkeys(tools, key)}
    result = CellResult.model_validate(
        fields | {"stages": list(map(StageResult.model_validate, stages))} | ending
    )
    return Measured(cell, result, engine.environments)


def open_page(path: Path) -> float:
    # Imported here, so that Playwright does not count towards the memory of the report.
    from playwright.sync_api import sync_playwright

    from benchmarks import browsers

    with sync_playwright() as playwright:
        page = browsers.launch(playwright, "chromium", browsers.find("chromium")).new_page()
        started = time.perf_counter()
        page.goto(path.as_uri())
        page.locator("table.grid a").first.wait_for()
        return time.perf_counter() - started


def main() -> None:
    matrix, out = Path(sys.argv[1]), Path(sys.argv[1]).with_suffix("")
    started = time.perf_counter()
    with open_engine(Settings(Cache.at(sys.argv[2]), 1), lambda _: None) as engine:
        job = MatrixRun(Measurements(engine), plan_matrix(engine, read_matrix(str(matrix))))
        cells, planning = job.cells, time.perf_counter() - started
        outcomes = {cell.id: planted(engine, cell) for cell in cells}

        def measure(cells: Sequence[Cell], done: Callable[[Measured], None]) -> None:
            for cell in cells:
                done(outcomes.get(cell.id) or planted(engine, cell))

        started = time.perf_counter()
        with mock.patch.object(engine, "measure", measure), mock.patch.object(engine, "check_files"):
            results = run_matrix(engine, job)
    folder.write(results, out)
    terminal.render(results)
    reporting = time.perf_counter() - started
    assert [(x.package, x.first_bad) for x in results.findings] == [("onnxsim", "0.4.31")]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    figures = {"cells": len(cells), "planning": planning, "reporting": reporting, "memory": memory}
    print(json.dumps(figures | {"page": open_page(out / "index.html")}))


if __name__ == "__main__":
    main()
