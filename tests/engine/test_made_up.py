"""A failure on inputs that we chose is a verdict only if something else runs on them."""

import graphs
import numpy as np
import onnx
import pytest
from graphs import PINS, node, value
from helpers import night
from onnx import helper

INT64 = onnx.TensorProto.INT64


def strip():
    """Like a text recogniser, it declares its height free but takes only 40 to 79."""
    nodes = [node("MaxPool", ["x"], ["low"], kernel_shape=[40, 1], strides=[40, 1])]
    nodes.append(node("Squeeze", ["low", "axis"], ["y"]))
    return graphs.build(nodes, [value("x", ["n", 3, "h", "w"])], [value("y", None)], axis=[2])


def stateful():
    """The batch is axis 0 of the input and axis 1 of the state, and only one rate is taken."""
    nodes = [
        node("Equal", ["rate", "wanted"], ["known"]),
        node("Where", ["known", "nought", "beyond"], ["layer"]),
        node("Gather", ["state", "layer"], ["last"]),
        node("Concat", ["x", "last"], ["y"], axis=1),
    ]
    inputs = [value("x", [None, None]), value("state", [2, None, 8]), value("rate", [], INT64)]
    return graphs.build(nodes, inputs, [value("y", None)], wanted=16000, nought=0, beyond=9)


def reshape(target):
    return graphs.build(
        [node("Reshape", ["x", "to"], ["y"])], [value("x", ["n", 6])], [value("y", None)], to=target
    )


def shaped():
    inputs = [value("x", [2, 6]), value("to", [2], INT64)]
    return graphs.build([node("Reshape", ["x", "to"], ["y"])], inputs, [value("y", [3, 4])])


def coupled():
    inputs = [value("a", ["rows", 2]), value("b", ["lines", 2])]
    return graphs.build([node("Concat", ["a", "b"], ["y"], axis=1)], inputs, [value("y", None)])


def channels():
    ends = [value("x", ["batch", "features", "length"])], [value("y", None)]
    return graphs.build([node("Conv", ["x", "w"], ["y"])], *ends, w=graphs.numbers(2, 80, 3))


def optional():
    tensors = helper.make_sequence_type_proto(helper.make_tensor_type_proto(1, [3]))
    given = helper.make_value_info("x", helper.make_optional_type_proto(tensors))
    nodes = [node("OptionalGetElement", ["x"], ["y"])]
    return graphs.build(nodes, [given], [helper.make_value_info("y", tensors)], 16, 8)


def run(tool, packages=PINS, **models):
    entries = [graphs.save(tool.folder, name, model) for name, model in models.items()]
    return {cell["model"]: cell for cell in tool.run(models=entries, packages=packages).cells}


def test_healthy_models_get_inputs_that_they_take(tool):
    cells = run(tool, **{x.__name__: x() for x in (strip, stateful, shaped, coupled, channels, optional)})
    assert {name: cell["message"] for name, cell in cells.items() if cell["status"] != "OK"} == {}
    heights = {shape["shapes"]["x"][2] for shape in cells["strip"]["shapes"]}
    assert len(heights) == 2
    assert "so it was given x 1×3×64×64" in cells["strip"]["notes"][0]


def test_where_nothing_runs_the_cell_is_na_and_a_frozen_axis_is_still_ng(tool):
    cells = run(tool, odd=reshape([1009, 6]), traced=reshape([4, 6]))
    assert (cells["odd"]["status"], cells["odd"]["stage"]) == ("N/A", "run")
    assert '`shapes: [{"x": [1, 6]}]`' in cells["odd"]["message"]
    assert [(x["shapes"]["x"], x["status"]) for x in cells["traced"]["shapes"]] == [
        ([4, 6], "OK"),
        ([8, 6], "NG"),
    ]
    assert "nor with the dimension n set to any of 2, 3, 5, 6, 12" in cells["traced"]["notes"][1]


def test_stated_sizes_are_judged_as_they_are(tool):
    entry = graphs.save(tool.folder, "strip", strip()) | {"shapes": [{"x": [1, 3, 224, 224]}]}
    assert tool.run(models=[entry], packages=PINS).statuses() == ["NG"]


def test_a_failure_counts_if_an_earlier_night_ran_on_the_same_inputs(tool):
    matrix = {
        "models": [graphs.save(tool.folder, "m", reshape([-1, 3]))],
        "packages": PINS,
        "stages": ["run"],
    }
    assert night(tool, **matrix).statuses() == ["OK"]
    graphs.save(tool.folder, "m", reshape([1009, 6]))
    broken = night(tool, **matrix)
    assert (broken.code, broken.statuses()) == (1, ["NG"])


@pytest.mark.parametrize(
    ("domain", "operator", "statuses"),
    [("org.example", "Mine", ["N/A", "N/A"]), ("com.microsoft", "QuickGelu", ["NG", "OK"])],
)
def test_an_operator_that_no_runtime_has_is_na(tool, domain, operator, statuses):
    model = graphs.build([node(operator, ["x"], ["y"], domain=domain)], [value("x", [3])], [value("y", [3])])
    model.opset_import.append(helper.make_opsetid(domain, 1))
    entry = graphs.save(tool.folder, "m", model, {"x": np.ones(3)})
    done = tool.run(models=[entry], packages=PINS | {"onnxruntime": ["1.12.1", "1.20.1"]})
    assert done.statuses() == statuses
    assert operator in done.cells[0]["message"]


def test_a_real_fault_in_a_quantised_model_is_still_ng(tool):
    model = onnx.load(tool.folder / graphs.padded_pool(tool.folder)["path"])
    model.graph.node[-1].CopyFrom(node("DequantizeLinear", ["steps", "scale"], ["weights"]))
    model.graph.node.append(node("Mul", ["pooled", "weights"], ["y"]))
    constants = {"steps": np.int8([3, 4]), "scale": np.float32(0.5)}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()
    )
    (cell,) = run(tool, quantised=model).values()
    assert cell["status"] == "NG"
    assert "where int8 allows 25%" in cell["message"]
