"""Plant a wrong convolution in an R-CNN, and count what it takes to find that node."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

import psutil

from harness.assembly import session
from harness.cache import Cache
from harness.diagnosis.nodes import answer
from harness.diagnosis.workarounds import Diagnosis
from harness.plan.cells import Repeat
from harness.probing.measurements import Measurements
from harness.request import requests, states, subjects
from harness.spec.states import State

CONVOLUTIONS = (2, 30, 58)
_TRANSFORM = """
import onnx

REQUIREMENTS = ["onnx"]
OPTIONS = {"number": 0}

def transform(source, target, number):
    model = onnx.load(source)
    nodes = model.graph.node
    at = [at for at, x in enumerate(nodes) if x.op_type == "Conv"][int(number)]
    name, nodes[at].output[0] = nodes[at].output[0], "before the fault"
    nodes.insert(at + 1, onnx.helper.make_node("Neg", ["before the fault"], [name], "planted"))
    onnx.save(model, target)
"""


def measure(folder: Path, cache: Cache, number: int) -> str:
    (folder / "plant.py").write_text(_TRANSFORM)
    request = requests.ExplainRequest(
        target="faster_rcnn_r50_fpn",
        python="3.10",
        with_=("onnx==1.16.0", "onnxruntime==1.20.0", "numpy<2"),
        as_of="2024-12-04",
        stages=(str(folder / "plant.py"), "compare"),
        option=(f"plant.number={number}",),
        cache_dir=str(cache.root),
        jobs=1,
        rerun=True,
    )
    with session.opened(request, None) as job:
        engine = job.engine
        cell, _ = states.single_cell(engine, subjects.read_subject(request), State())
        engine.use_references([cell])
        failing = (measurements := Measurements(engine)).one(cell)
        trace = engine.trace(cell)
        with _peak() as plain:
            engine.trace(cell.repeated(Repeat(1, ("run",), "run")))
        diagnosis = Diagnosis(measurements, failing, failing.failures[0], engine.pass_names)
        with _peak() as searching:
            node = answer.first_wrong_node(engine, trace, diagnosis, lambda: True).node
    if not node or node.name != "planted":
        raise SystemExit(f"the search gave {node}")
    one, most = max(plain), max(searching)
    memory = f"{most:.0f} MB against {one:.0f} MB: {most / one:.2f}x"
    return f"convolution {number}: {node.executions} executions; {memory}"


@contextlib.contextmanager
def _peak() -> Iterator[list[float]]:
    """The resident memory of our child processes in MB, looked at 50 times a second."""
    seen, ended = list[float](), threading.Event()

    def watch() -> None:
        while not ended.wait(0.02):
            with contextlib.suppress(psutil.Error):
                seen.extend(x.memory_info().rss / 1e6 for x in psutil.Process().children(recursive=True))

    (thread := threading.Thread(target=watch)).start()
    try:
        yield seen
    finally:
        ended.set()
        thread.join()
