"""From a script that only prints to the model that it gives to onnxruntime."""

import subprocess
import sys

import graphs
import numpy as np
import onnx
from helpers import ends, script

from harness.diagnosis import recording
from harness.spec.overlay import run_at_start
from harness.worker import recorder

STAND_IN = """
import types
class InferenceSession:
    def __init__(self, path_or_bytes, sess_options=None, **more): pass
    def get_providers(self): return ["CPUExecutionProvider"]
    def get_inputs(self): return [types.SimpleNamespace(name="x", type="tensor(float)")]
    def get_outputs(self): return [types.SimpleNamespace(name="y")]
    def run(self, output_names, input_feed): return [[{"b": 2.0, "a": 1 / len(input_feed["x"])}]]
"""
MODULE = "onnxruntime/capi/onnxruntime_inference_collection.py"
IMPORT = "from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession\n"


def test_sessions_by_path_and_by_bytes_with_external_data_and_a_call_that_fails(tmp_path):
    (tmp_path / MODULE).parent.mkdir(parents=True)
    (tmp_path / MODULE).write_text(STAND_IN)
    (record := tmp_path / "record").mkdir()
    for name, content in run_at_start(recorder.NAME, recorder.__file__, {"folder": str(record)}).items():
        (tmp_path / name).write_bytes(content)
    model = graphs.chain_model(padding=1)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=100)
    source = f"""import {recorder.NAME}\n{IMPORT}
first, second = InferenceSession("m.onnx"), InferenceSession(path_or_bytes=b"other")
second.run(None, {{"x": [1, 2]}}), first.run(["y"], input_feed={{"x": []}})
"""
    done = subprocess.run([sys.executable, "-c", source], cwd=tmp_path, capture_output=True, text=True)
    by_path, by_bytes, ran, failed = recording.calls_in(record)
    assert (len(onnx.load(by_path.model).graph.initializer), by_bytes.model.read_bytes()) == (3, b"other")
    assert (ran.model, np.load(ran.inputs)["x"].dtype, [*np.load(ran.outputs)["y[0]"]]) == (
        by_bytes.model,
        "f4",
        [0.5, 2],
    )
    assert (failed.model, failed.has_ended, "ZeroDivisionError" in done.stderr) == (
        by_path.model,
        False,
        True,
    )


def bisect(tool, package, good, bad, source, *flags):
    ends = f"--good={package}=={good}", f"--bad={package}=={bad}"
    return tool("bisect", *ends, "--python=3.10", "--explain", *flags, "--", *script(tool, source))


def test_a_runtime_at_fault_is_explained_as_a_model(tool):
    graphs.padded_pool(tool.folder), graphs.tanh(tool.folder)
    source = """
import numpy, onnxruntime
onnxruntime.InferenceSession("tanh.onnx").run(None, {"x": numpy.ones((2, 3), "f4")})
session = onnxruntime.InferenceSession(open("pool.onnx", "rb").read())
print(session.run(None, dict(numpy.load("pool-inputs.npz"))))
"""
    done = bisect(
        tool, "onnxruntime", "1.18.1", "1.19.0", source, "--with=numpy==1.26.4", "--as-of=2024-09-01"
    )
    (explained,), found = done.results["explanations"], done.findings[0]
    assert (ends(found), found["source"]["is_compiled"]) == (
        ("introduced", "onnxruntime", "1.18.1", "1.19.0"),
        True,
    )
    assert explained["summary"].startswith(
        "The first call that differs is run 1 of session 2. The runtime is at fault"
    )
    assert (explained["culprits"], explained["first_wrong_tensor"]) == (["Pad_Fusion"], "pooled")
    assert "The fault goes away if padded is an output too" in done.words
    assert "repeats the failure. It passes under onnxruntime 1.18.1" in done.words
    assert "onnxruntime==1.18.1" in (done.folder / "bug-report" / "good.txt").read_text()
    assert 'aria-label="The error of 4 tensors"' in (done.folder / "index.html").read_text()


def test_a_producer_at_fault_shows_the_difference_of_the_graphs(tool, index):
    stand_in = "class InferenceSession:\n    def __init__(self, model): assert b'Relu' not in model\n"
    stand_in += "    get_providers = lambda _: ['CPUExecutionProvider']\n    run = None"
    index.publish("onnxruntime", "90.0", more={MODULE: stand_in, "onnxruntime/capi/__init__.py": ""})
    for version, operator in (("1.0", "Tanh"), ("2.0", "Relu")):
        model = graphs.build(
            [graphs.node(operator, ["x"], ["y"])], [graphs.value("x", [2])], [graphs.value("y", [2])]
        )
        index.publish("lib", version, source=f"MODEL = {model.SerializeToString()!r}")
    done = bisect(
        tool,
        "lib",
        "1.0",
        "2.0",
        f"import lib\n{IMPORT}InferenceSession(lib.MODEL)",
        "--with=onnxruntime==90.0",
    )
    (explained,) = done.results["explanations"]
    assert (
        "The first call that fails is the loading of session 1. The producer is at fault"
        in explained["summary"]
    )
    assert "Relu" in " ".join(explained["difference"]["changes"])
