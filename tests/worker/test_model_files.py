"""Models that protobuf cannot hold. The limit is lowered, and onnx's functions are held to it."""

import graphs
import numpy as np
import onnx
import pytest
from graphs import node, value

from harness.worker.protocol import Task
from harness.worker.tasks import onnx_tools
from harness.worker.tools import model_files

LIMIT = 20_000
WEIGHTS = graphs.numbers(100, 100)


@pytest.mark.parametrize(
    ("action", "options"),
    [("infer_shapes", {"strict_mode": True}), ("convert_opset", {"opset": 17}), ("cut", {"outputs": ["h"]})],
)
def test_onnx_gets_a_large_model_without_its_weights(tmp_path, monkeypatch, action, options):
    def limited(function):
        def call(model, *more, **named):
            assert model.ByteSize() < LIMIT
            made = function(model, *more, **named)
            for tensor in made.graph.initializer if action == "convert_opset" else ():  # As onnx 1.17 does.
                tensor.ClearField("data_location"), tensor.ClearField("external_data")
            return made

        return call

    monkeypatch.setattr(model_files, "_PROTOBUF_LIMIT", LIMIT)
    for module, name in ((onnx.shape_inference, "infer_shapes"), (onnx.version_converter, "convert_version")):
        monkeypatch.setattr(module, name, limited(getattr(module, name)))
    nodes = [
        node("Reshape", ["x", "to"], ["r"]),
        node("MatMul", ["r", "w"], ["h"]),
        node("Neg", ["h"], ["y"]),
    ]
    model = graphs.build(nodes, [value("x", [200])], [value("y", [2, 100])], to=[2, 100], w=WEIGHTS)
    (path := tmp_path / "given" / "model.onnx").parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)

    getattr(onnx_tools, action)(Task(str(tmp_path), {"inputs": {"model": str(path)}, "options": options}))
    made = onnx.load(tmp_path / "out" / "model" / "model.onnx").graph
    assert np.array_equal(
        *(onnx.numpy_helper.to_array(x) for x in made.initializer if x.name == "w"), WEIGHTS
    )
    assert value("h", [2, 100]) in (*made.value_info, *made.output)
