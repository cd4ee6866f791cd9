"""A model whose outputs are empty or constant is judged by what feeds them."""

import graphs
import numpy as np
import onnx
import pytest
from graphs import build, node, value

PACKAGES = {"numpy": "1.26.4", "onnxruntime": ["1.18.1", "1.19.0", "1.21.0"]}


@pytest.fixture
def detector(tool):
    """A score threshold that nothing reaches, behind the two nodes that onnxruntime 1.19.0 fuses wrongly."""
    graphs.padded_pool(tool.folder)
    model = onnx.load(tool.folder / "pool.onnx")
    graph = model.graph
    constants = {"flat": np.array([-1]), "least": np.float32(50)}
    graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in constants.items())
    graph.node.append(node("Reshape", ["y", "flat"], ["scores"]))
    graph.node.append(node("Greater", ["scores", "least"], ["kept"]))
    graph.node.append(node("Compress", ["scores", "kept"], ["found"], axis=0))
    graph.output[0].CopyFrom(value("found", [None]))
    onnx.save(model, tool.folder / "detector.onnx")
    return "detector.onnx"


def test_a_detector_that_finds_nothing_is_ng_under_the_broken_release_alone(tool, detector):
    done = tool.run(models=[detector], packages=PACKAGES)
    assert done.statuses() == ["OK", "NG", "OK"]
    assert "what feeds them was compared: scores" in done.words


def test_its_explanation_names_the_pass_and_the_node(tool, detector):
    ends = "--good", "onnxruntime==1.18.1", "--bad", "onnxruntime==1.19.0"
    done = tool("bisect", detector, *ends, *graphs.with_flags(onnxruntime=None), "--explain")
    (explanation,) = done.results["explanations"]
    assert explanation["culprits"] == ["Pad_Fusion"]
    assert explanation["node"]["operator"] == "AveragePool"
    assert any(
        "pads went from [0, 0, 0, 0] to [1, 1, 1, 1]" in x for x in explanation["difference"]["changes"]
    )


def test_without_anything_to_compare_it_is_not_ok_unless_only_shapes_count(tool):
    never = [node("Greater", ["x", "least"], ["y"])]
    blind = build(never, [value("x", [8])], [value("y", [8], onnx.TensorProto.BOOL)], least=np.float32(50))
    sizes = build(
        [node("Shape", ["x"], ["y"])], [value("x", [3, 3])], [value("y", [2], onnx.TensorProto.INT64)]
    )
    models = [graphs.save(tool.folder, "blind", blind), graphs.save(tool.folder, "sizes", sizes)]
    done = tool.run(models=models, packages=graphs.PINS)
    assert done.statuses() == ["N/A", "OK"]
    assert "nothing was compared" in done.cells[0]["message"]


def test_a_tensor_that_an_optimiser_drops_once_it_is_an_output_raises_no_alarm(tool):
    """onnxruntime 1.20.1 fuses the Transpose and the Cast into the MatMul, and never computes `cast`."""
    nodes = [
        node("Transpose", ["x"], ["turned"]),
        node("Cast", ["turned"], ["cast"], to=onnx.TensorProto.FLOAT),
        node("MatMul", ["zeros", "cast"], ["y"]),
    ]
    model = build(nodes, [value("x", [3, 4])], [value("y", [2, 3])], zeros=np.zeros((2, 4), "f4"))
    done = tool.run(models=[graphs.save(tool.folder, "dropped", model)], packages=graphs.PINS)
    assert done.statuses() == ["N/A"]
    assert "what feeds them cannot be compared" in done.cells[0]["message"]
