"""A real detector, built by mmdetection and exported by mmdeploy."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness.worker import tensors

pytestmark = pytest.mark.rcnn
B = {
    "packages": {"onnx": "1.16.0", "onnxruntime": "1.20.0"},
    "constraints": ["numpy<2"],
    "as_of": "2024-12-04",
}


def test_the_real_model_breaks_in_0_4_36_and_its_comparison_can_fail(tool):
    tool.with_real_index()
    matrix = B | {"packages": B["packages"] | {"onnxsim": ["0.4.33", "0.4.36"]}}
    planned = json.loads(tool.run("--dry-run", "--json", models=["faster_rcnn_r50_fpn"], **matrix).out)
    # One cell at a time: a finding would need ten more runs of the simplifier, at half a minute each.
    done, broken = (tool("run", "matrix.yaml", "--cell", x["id"], out=x["id"]) for x in planned["cells"])
    assert done.statuses("onnxsim") | broken.statuses("onnxsim") == {"0.4.33": "OK", "0.4.36": "NG"}
    assert "Node (/Reshape_65) Op (Reshape)" in broken.cells[0]["message"]
    assert done.cells[0]["reference"] == "the framework's own output"

    stored = {
        x["stage"]: tool.cache / "v1" / "artefacts" / x["output"]
        for x in done.cells[0]["stages"]
        if "output" in x
    }
    detections = tensors.load(stored["run"] / tensors.FILENAME)
    assert len(np.unique(detections["dets"][0], axis=0)) == 100

    # Give the exported file to a run as expected, then change one weight of its classifier.
    np.savez(tool.folder / "in.npz", input=np.random.RandomState(0).uniform(-2, 2, (1, 3, 320, 320)))
    model = onnx.load(stored["export"] / "model.onnx")
    onnx.save(model, tool.folder / "detector.onnx")
    entry = {"path": "detector.onnx", "inputs": "in.npz"}
    ran = next(x for x in tool.run(models=[entry], **B).cells[0]["stages"] if x["stage"] == "run")
    expected = tensors.load(tool.cache / "v1" / "artefacts" / ran["output"] / tensors.FILENAME)
    np.savez(tool.folder / "expected.npz", **expected)
    entry["expected"] = "expected.npz"
    assert tool.run(models=[entry], **B).statuses() == ["OK"]

    (bias,) = [x for x in model.graph.initializer if x.name.endswith("fc_cls.bias")]
    changed = numpy_helper.to_array(bias).copy()
    changed[expected["labels"][0, 0]] += 0.02
    bias.CopyFrom(numpy_helper.from_array(changed, bias.name))
    onnx.save(model, tool.folder / "detector.onnx")
    cell = tool.run(models=[entry], **B).cells[0]
    assert (cell["status"], cell["stage"]) == ("NG", "compare")
