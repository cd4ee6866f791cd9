"""The recorder, in a real onnxruntime."""

import subprocess

import graphs
import numpy as np

from harness.diagnosis import recording
from harness.spec.overlay import run_at_start
from harness.worker import recorder

SCRIPT = f"""
import {recorder.NAME}, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 3
options.add_session_config_entry("session.disable_prepacking", "1")
options.add_free_dimension_override_by_name("batch", 2)
session = onnxruntime.InferenceSession("tanh.onnx", options)
x, binding = numpy.arange(6, dtype="f4").reshape(2, 3), session.io_binding()
binding.bind_input("x", "cpu", 0, numpy.float32, x.shape, x.ctypes.data)
binding.bind_output("y")
session.run_with_iobinding(binding)
"""


def test_it_keeps_a_sessions_settings_and_a_run_through_a_binding(tool):
    tool.with_own_cache().run(models=[graphs.tanh(tool.folder, shape=("batch", 3))], packages=graphs.PINS)
    (python,) = tool.cache.glob("v1/environments/*/bin/python")
    (record := tool.folder / "record").mkdir()
    for name, content in run_at_start(recorder.NAME, recorder.__file__, {"folder": str(record)}).items():
        (tool.folder / name).write_bytes(content)
    subprocess.run([python, "-c", SCRIPT], cwd=tool.folder, check=True)
    _, run = recording.calls_in(record)
    session = {"intra_op_num_threads": 3, "session.disable_prepacking": "1"}
    assert run.options == {"session": session, "dimensions": {"batch": 2}}
    np.testing.assert_allclose(np.load(run.outputs)["0"], np.tanh(np.load(run.inputs)["x"]), rtol=1e-5)
    assert np.load(run.inputs)["x"].tolist() == [[0, 1, 2], [3, 4, 5]]
