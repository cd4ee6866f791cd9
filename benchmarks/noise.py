"""Count how often the benchmark stage is right about two real models, beside a busy process."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks import workloads
from harness.assembly.matrix_run import plan_matrix
from harness.cache import Cache
from harness.engine.engine import Settings, open_engine
from harness.plan.cells import Repeat
from harness.spec.reader import read_matrix

_SIZE = 128
_PRODUCTS = {"base": 16, "identical": 16, "slower by 25%": 20}


def count(folder: Path, cache: Cache, trials: int) -> dict[str, Counter[str]]:
    """For each of two other models, how the trials against the base model ended."""
    models = [{"name": name, "path": _chain(folder, name, length)} for name, length in _PRODUCTS.items()]
    matrix = {
        "python": "3.10",
        "as_of": "2024-12-04",
        "packages": {"onnxruntime": "1.20.1"},
        "models": models,
    }
    # The slower model has more nodes too, which must not be what gives it away.
    path = workloads.write(
        folder, "noise", matrix | {"stages": "benchmark", "options": {"benchmark": {"larger": 2}}}
    )
    with (
        open_engine(Settings(cache, 1, rerun=True), lambda _: None) as engine,
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy,
    ):
        try:
            base, *others = plan_matrix(engine, read_matrix(str(path))).cells
            repeats = [Repeat(number, ("benchmark",), "benchmark") for number in range(1, trials + 1)]
            return {
                cell.model.name: Counter(
                    engine.measure([cell.against(base).repeated(x)])[0].result.status for x in repeats
                )
                for cell in others
            }
        finally:
            busy.kill()


def _chain(folder: Path, name: str, length: int) -> str:
    """Matrix products in a row. The name is in the file, so that equal models are still two sides."""
    nodes = [helper.make_node("MatMul", [f"t{at}", "w"], [f"t{at + 1}"]) for at in range(length)]
    first, last = (helper.make_tensor_value_info(f"t{at}", 1, [_SIZE, _SIZE]) for at in (0, length))
    weights = np.linalg.qr(np.random.RandomState(0).rand(_SIZE, _SIZE))[0].astype("f4")
    graph = helper.make_graph(nodes, name, [first], [last], [numpy_helper.from_array(weights, "w")])
    path = folder / f"noise-{name.split()[0]}.onnx"
    onnx.save(helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path.name
