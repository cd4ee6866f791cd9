"""Patterns that the export of an R-CNN has."""

from __future__ import annotations

import numpy as np
import onnx
from _graph_builder import Builder
from onnx import TensorProto, helper


def _size(g: Builder, axis: int) -> str:
    """One of the tip's sizes as a scalar, as tracing writes it."""
    return g.node("Gather", g.node("Shape", g.tip), g.whole(axis), **g.some(axis=0))


def computed_shape(g: Builder) -> str:
    sizes = [_size(g, axis) for axis in g.pick((0,), (0, 1), (-1,), (0, -1))]
    if g.maybe(0.3):
        sizes = [g.node("Mul", sizes[0], g.whole(1) if len(sizes) < 2 else sizes[1])]
    parts = [g.node("Unsqueeze", size, g.whole([0])) for size in sizes]
    parts.insert(g.pick(len(parts), 0, 1), g.whole([-1]))
    return g.node("Reshape", g.tip, g.node("Concat", *parts, axis=0))


def filled(g: Builder) -> str:
    value = onnx.numpy_helper.from_array(np.array([g.pick(0, 1, 0.5)], "f4"))
    same = g.node("ConstantOfShape", g.node("Shape", g.tip), **g.some(value=value))
    return (
        g.either_way(g.pick("Add", "Mul"), g.tip, same)
        if g.maybe(0.7)
        else g.node("Concat", g.tip, same, axis=g.axis())
    )


def with_empty_tensor(g: Builder) -> str:
    axis = g.axis()
    empty = g.node("Slice", g.tip, g.whole([0]), g.whole([0]), g.whole([axis]))
    empty = g.node(g.pick("Relu", "Neg"), empty) if g.maybe() else empty
    return g.node("Concat", *[g.tip, empty][:: g.pick(1, -1)], axis=axis)


def branches(g: Builder) -> str:
    def branch() -> onnx.GraphProto:
        name, other = g.name("branch"), g.name("inner")
        if g.maybe(0.25):
            value = onnx.numpy_helper.from_array(g.random.randn(*g.shape).astype("f4"))
            nodes = [helper.make_node("Constant", [], [name], value=value)]
        elif g.maybe():
            nodes = [helper.make_node(g.pick("Relu", "Neg", "Identity"), [g.tip], [name])]
        else:
            nodes = [g.inner_constant(other)]
            nodes.append(helper.make_node(g.pick("Add", "Mul"), [g.tip, other], [name]))
        result = helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * len(g.shape))
        return helper.make_graph(nodes, name, [], [result])

    if g.maybe(0.4):
        condition = g.constant(g.maybe(), "?")
    elif g.maybe():
        condition = g.node("Equal", _size(g, g.axis()), g.whole(g.pick(1, 4)))
    else:
        condition = g.node("Greater", g.node("ReduceSum", g.tip, keepdims=0), g.constant(0))
    tip = g.node("If", condition, then_branch=branch(), else_branch=branch())
    return g.node("Add", tip, g.tip) if g.maybe() else tip


def resized(g: Builder) -> str:
    how = g.some(mode=g.pick("nearest", "linear"))
    how |= g.some(coordinate_transformation_mode=g.pick("asymmetric", "align_corners", "pytorch_half_pixel"))
    if g.maybe():
        return g.node("Resize", g.tip, "", g.constant([1, 1, *[g.pick(1, 2, 2)] * (len(g.shape) - 2)]), **how)
    leading = g.node("Slice", g.node("Shape", g.tip), g.whole([0]), g.whole([2]))
    sizes = g.node("Concat", leading, g.whole([g.pick(3, 8) for _ in g.shape[2:]]), axis=0)
    return g.node("Resize", g.tip, "", "", sizes, **how)


def top(g: Builder) -> str:
    """Only the values, since tied ones may have either index."""
    axis = g.axis()
    count = g.whole([g.pick(1, 2, g.shape[axis])])
    return g.several("TopK", [g.tip, count], 2, axis=axis, **g.some(largest=g.pick(0, 1)))[0]


def aligned_regions(g: Builder) -> str:
    corners = np.sort(g.random.uniform(0, 4, (3, 2, 2)), axis=1).reshape(3, 4)
    how = g.some(spatial_scale=0.5, sampling_ratio=2)
    return g.node(
        "RoiAlign", g.tip, g.constant(corners), g.whole([0, 0, 0]), output_height=2, output_width=2, **how
    )


def suppressed(g: Builder) -> str:
    """Boxes that do not overlap much, chosen by scores of which no two are alike."""
    count = min(g.tips[-1][1].size, 6)
    scores = g.node("Slice", g.node("Reshape", g.tip, g.whole([-1])), g.whole([0]), g.whole([count]))
    scores = g.node("Add", scores, g.normal(count))
    starts = g.random.uniform(0, 6, (1, count, 2))
    boxes = g.constant(np.concatenate([starts, starts + 3], axis=2))
    limits = g.whole([4]), g.constant([0.3]), *([g.constant([-0.5])] if g.maybe() else [])
    kept = g.node("NonMaxSuppression", boxes, g.node("Reshape", scores, g.whole([1, 1, -1])), *limits)
    return g.node("Gather", scores, g.node("Gather", kept, g.whole(2), axis=1))


def above_a_threshold(g: Builder) -> str:
    flat = g.node("Reshape", g.tip, g.whole([-1]))
    places = g.node("NonZero", g.node("Greater", flat, g.constant(0.3)))
    return g.node("Gather", flat, g.node("Squeeze", places, g.whole([0])))


ALL = (
    *(computed_shape, computed_shape, filled, with_empty_tensor, branches, resized, top),
    *(aligned_regions, suppressed, above_a_threshold),
)
