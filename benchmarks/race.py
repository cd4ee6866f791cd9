"""Run one matrix with onnx-matrix and with each baseline, on the same cores, and check that they agree.

The baselines get every variable that onnx-matrix sets for its steps, such as OMP_WAIT_POLICY=PASSIVE, which
keeps torch's idle threads from spinning on a neighbour's core. "Our own time" is the processor time of the
command's own process, as a share of that plus the steps' time.
"""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.timing import median_run, seconds_until, timed, timed_lines
from harness import files, process
from harness.assembly.matrix_run import plan_matrix
from harness.cache import Cache
from harness.engine.engine import Settings, open_engine
from harness.envs import workers
from harness.envs.interpreters import Interpreters
from harness.envs.uv import Uv
from harness.index import config
from harness.plan import needs
from harness.plan.cells import Cell
from harness.report.loading import load_results
from harness.results.format import Results
from harness.spec.reader import read_matrix
from harness.stages import registry
from harness.stages.base import Stage

BASELINES = Path(__file__).parent / "baselines"
_CORES = str(process.usable_cores())
# The command, reporting the processor time of its own process: all that is not a step's or uv's.
_OURS = (
    "import os, sys; from harness.cli.main import main; code = main(); t = os.times();"
    "print('own seconds', t.user + t.system); sys.exit(code)"
)


@dataclass(frozen=True)
class Lap:
    seconds: float
    own_seconds: float
    table_seconds: float
    results: Results


def forget_results(cache: Cache) -> None:
    for kind in ("steps", "artefacts", "logs", "index/files", "index/hints"):
        files.remove_tree(cache.folder(kind))


def ours(matrix: Path, cache: Cache) -> Lap:
    out = matrix.with_suffix("")
    flags = ["--cache-dir", str(cache.root), "--out", str(out), "--jobs", _CORES]
    seconds, lines = timed_lines([sys.executable, "-c", _OURS, "run", str(matrix), *flags], accepted=(0, 1))
    own = float(lines[-1][1].rpartition("own seconds")[2])
    return Lap(seconds, own, seconds_until(lines, "With python"), load_results(out))


class Race:
    """Everyone starts with built environments and compiled modules, and with no result."""

    def __init__(self, matrix: Path, cache: Cache) -> None:
        self._matrix, self._cache = matrix, cache
        self._sets = matrix.with_name(f"{matrix.stem}-sets")
        self._names: dict[str, str] = {}
        self._sets.mkdir(exist_ok=True)
        with open_engine(Settings(cache, 1), lambda _: None) as engine:
            self._cells = plan_matrix(engine, read_matrix(str(matrix))).cells
            interpreters = Interpreters(Uv(config.discover(), False), cache)
            self._python = interpreters.obtain(self._cells[0].setup.python, download=True).path
            for cell in self._cells:
                for stage in needs.environment_stages(cell):
                    self._warm(engine.environment(needs.of_stage(cell, stage)), cell, stage)
                whole = engine.environment(needs.of_stage(cell.with_setup(isolated=True), registry.LOAD))
                self._describe(cell, whole.info.packages)

    def _warm(self, environment: Any, cell: Cell, stage: Stage) -> None:
        environment.ensure(lambda _: None)
        if not (marker := environment.folder / "compiled").exists():
            recipe = cell.model.recipe.sources[0] if stage is registry.EXPORT and cell.model.recipe else None
            module = recipe.stem if recipe else cell.tool(stage).name
            python = [str(environment.python), *environment.bytecode.python_options]
            timed([*python, "-c", f"import {module}"], cwd=recipe and recipe.parent)
            marker.touch()

    def _describe(self, cell: Cell, packages: dict[str, str]) -> None:
        """The baselines get the same versions, in one environment."""
        name = self._names[cell.id] = "s" + files.digest([str(pin) for pin in cell.setup.pins])[:8]
        (self._sets / f"{name}.txt").write_text(
            "".join(f"{x}=={version}\n" for x, version in packages.items())
        )
        models = {}
        for model in (other.model for other in self._cells):
            given = {"path": model.path, "inputs": model.inputs, "expected": model.expected}
            models[model.name] = (
                {"recipe": model.recipe.sources[0], "options": model.recipe.options}
                if model.recipe
                else given
            )
        (self._sets / f"{name}.json").write_text(
            json.dumps({"models": models, "stages": [x.name for x in cell.stages]}, default=str)
        )

    def run(self) -> tuple[Lap, dict[str, float]]:
        def afresh() -> Lap:
            forget_results(self._cache)
            return ours(self._matrix, self._cache)

        lap = median_run(afresh, lambda lap: lap.seconds)
        return lap, {tool: self._baseline(tool, lap.results) for tool in ("nox", "tox")}

    def _baseline(self, tool: str, results: Results) -> float:
        names = ",".join(dict.fromkeys(self._names.values()))
        env = {
            **os.environ,
            **workers.SETTINGS,
            "BENCH_SETS": str(self._sets),
            "BENCH_PYTHON": self._python,
            "BENCH_NAMES": names,
        }
        home = str(self._sets / tool)
        command = [sys.executable, "-m", tool]
        command += (
            ["--parallel", _CORES, "--envdir", home]
            if tool == "nox"
            else ["run-parallel", "-p", _CORES, "--workdir", home]
        )
        timed([*command, "--", "--warm"], env=env, cwd=BASELINES)
        for old in self._sets.glob("*.out"):
            old.unlink()
        command += ["--no-install"] if tool == "nox" else []
        seconds = median_run(lambda: timed(command, env=env, cwd=BASELINES)[0], float)
        for cell in results.cells:
            theirs = json.loads((self._sets / f"{self._names[cell.id]}.out").read_text())[cell.model]
            if theirs != cell.status:
                raise SystemExit(
                    f"{tool} says {theirs} and we say {cell.status}: {cell.model} {cell.versions}"
                )
        return seconds
