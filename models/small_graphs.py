"""Graphs of a few nodes that show the faults of whole detectors, and need only onnx."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MEMORY_GB = 0.2
MODELS = {
    "reshape_chain": {"graph": "reshape_chain"},
    "resize_dynamic": {"graph": "resize_dynamic"},
    "resize_constant": {"graph": "resize_constant"},
    "if_rank_mismatch": {"graph": "if_rank_mismatch"},
    "reshape_empty": {"graph": "reshape_empty"},
}


def _floats(name: str, shape: list[Any] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _integers(name: str, values: list[int]) -> onnx.TensorProto:
    return numpy_helper.from_array(np.array(values, np.int64), name)


def reshape_chain() -> onnx.GraphProto:
    """As in a box head: the 0 in the second shape copies a dimension that only the first Reshape made."""
    nodes = [
        helper.make_node("Reshape", ["deltas", "per_image"], ["batched"], "/Reshape_1"),
        helper.make_node("Reshape", ["batched", "per_box"], ["grouped"], "/Reshape_2"),
        helper.make_node("Tanh", ["grouped"], ["boxes"], "/Tanh"),
    ]
    shapes = [_integers("per_image", [1, 6, 20]), _integers("per_box", [0, -1, 8])]
    return helper.make_graph(
        nodes, "chain", [_floats("deltas", [6, 20])], [_floats("boxes", [None] * 3)], shapes
    )


def _resize(before: list[onnx.NodeProto], constants: list[onnx.TensorProto]) -> onnx.GraphProto:
    how: dict[str, Any] = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    resize = helper.make_node("Resize", ["input", "none", "none", "sizes"], ["output"], "/Resize", **how)
    ends = [_floats("input", ["batch", 3, 64, 64])], [_floats("output", ["batch", 3, 32, 32])]
    nothing = numpy_helper.from_array(np.zeros(0, np.float32), "none")
    return helper.make_graph([*before, resize], "resize", *ends, [nothing, *constants])


def resize_dynamic() -> onnx.GraphProto:
    """The output's batch and channels are taken from the input."""
    sizes = [
        helper.make_node("Shape", ["input"], ["shape"], "/Shape"),
        helper.make_node("Gather", ["shape", "first_two"], ["leading"], "/Gather"),
        helper.make_node("Concat", ["leading", "area"], ["sizes"], "/Concat", axis=0),
    ]
    return _resize(sizes, [_integers("first_two", [0, 1]), _integers("area", [32, 32])])


def resize_constant() -> onnx.GraphProto:
    """The output declares a dynamic batch, but its sizes are constants."""
    return _resize([], [_integers("sizes", [1, 3, 32, 32])])


def if_rank_mismatch() -> onnx.GraphProto:
    """An If that squeezes in one branch only."""

    def branch(operator: str, shape: list[Any], **attributes: Any) -> onnx.GraphProto:
        node = helper.make_node(operator, ["scores"], [f"{operator}_out"], **attributes)
        return helper.make_graph([node], operator, [], [_floats(node.output[0], shape)])

    branches: dict[str, Any] = {
        "then_branch": branch("Squeeze", ["n"], axes=[1]),
        "else_branch": branch("Identity", ["n", 1]),
    }
    inputs = [_floats("scores", ["n", 1]), helper.make_tensor_value_info("squeeze", TensorProto.BOOL, [])]
    choice = helper.make_node("If", ["squeeze"], ["output"], "/If", **branches)
    return helper.make_graph([choice], "choice", inputs, [_floats("output", None)])


def reshape_empty() -> onnx.GraphProto:
    """No detections: the -1 cannot be worked out from zero elements."""
    nodes = [
        helper.make_node("Slice", ["deltas", "zero", "zero", "zero"], ["kept"], "/Slice"),
        helper.make_node("Reshape", ["kept", "per_box"], ["output"], "/Reshape"),
    ]
    ends = [_floats("deltas", ["n", 12])], [_floats("output", [None, None])]
    return helper.make_graph(nodes, "empty", *ends, [_integers("zero", [0]), _integers("per_box", [0, -1])])


def export(path: str, graph: str) -> None:
    build: Callable[[], onnx.GraphProto] = globals()[graph]
    onnx.save(helper.make_model(build(), ir_version=6, opset_imports=[helper.make_opsetid("", 11)]), path)
