"""Patterns that optimisers rewrite. Each takes a graph's tip, and gives the tensor that it makes of it."""

from __future__ import annotations

from typing import Any

import numpy as np
from _graph_builder import Builder
from onnx import TensorProto, helper

_ACTIVATIONS = ("Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Elu", "Softplus")


def _broadcast(g: Builder) -> tuple[int, ...]:
    """A shape that broadcasts with the tip's, and may have more axes."""
    shape, rank = g.shape, len(g.shape)
    by_channel = shape[1:2] + (1,) * (rank - 2)
    return g.pick((), (1,), shape[-1:], by_channel, (1, *by_channel), shape, (1,) * (rank + 1))


def unary(g: Builder) -> str:
    return g.node(g.pick(*_ACTIVATIONS, "Neg", "Abs", "Identity", "Erf", "Dropout"), g.tip)


def with_constants(g: Builder) -> str:
    tip, operators = (
        g.tip,
        g.pick(("Add", "Sub"), ("Mul", "Div"), ("Max", "Min"), ("Add", "Mul", "Sub", "Div")),
    )
    for _ in range(g.pick(1, 2)):
        shape = _broadcast(g)
        value = g.pick(np.zeros(shape), np.ones(shape), *g.random.uniform(-1.5, 1.5, (2, *shape)))
        tip = g.either_way(g.pick(*operators), tip, g.constant(value))
    return tip


def with_earlier(g: Builder) -> str:
    other = g.pick(*(name for name, value in g.tips if value.shape == g.shape))
    if g.maybe(0.3):
        return g.node("Concat", g.tip, other, axis=g.axis())
    return g.either_way(g.pick("Add", "Mul", "Sub", "Max"), g.tip, other)


def reciprocal(g: Builder) -> str:
    size = g.node(
        "Add", g.node("Abs", g.pick(*(x for x, value in g.tips if value.shape == g.shape))), g.positive()
    )
    size = g.node("Sqrt", size) if g.maybe(0.3) else size
    inverse = g.node("Div", g.constant(1), size) if g.maybe(0.7) else g.node("Reciprocal", size)
    return g.either_way("Mul", g.tip, inverse)


def clips(g: Builder) -> str:
    tip = g.tip
    for _ in range(g.pick(1, 2)):
        low, high = sorted(g.random.randn(2))
        ends = g.pick((low, high), (low,), (None, high), (0, 6), None)
        names = ("" if end is None else g.constant(end) for end in ends or ())
        tip = g.node("Clip", tip, *names) if ends else g.node("Relu", tip)
    return tip


def transposes(g: Builder) -> str:
    tip = g.tip
    for _ in range(g.pick(1, 2)):
        tip = g.node(
            "Transpose",
            tip,
            **({"perm": g.random.permutation(len(g.shape)).tolist()} if g.maybe(0.8) else {}),
        )
        tip = g.node(g.pick("Relu", "Neg"), tip) if g.maybe(0.3) else tip
    return tip


def reshapes(g: Builder) -> str:
    tip, shape = g.tip, g.shape
    for _ in range(g.pick(1, 2, 2)):
        sizes = g.pick(
            [0, -1], [-1, shape[-1]], [1, -1, shape[-1]], [0, -1, 2], [0, 0, -1], [-1], list(shape)
        )
        tip = g.node("Reshape", tip, g.whole(sizes))
    return tip


def squeezes(g: Builder) -> str:
    if g.maybe(0.25):
        return g.node("Flatten", g.tip, **g.some(axis=g.axis()))
    axis = g.axis()
    tip = g.node("Unsqueeze", g.tip, g.whole([axis]))
    following = g.pick(("Unsqueeze", [g.axis()]), ("Squeeze", [axis]), ("Squeeze", None), ("Identity", None))
    return g.node(following[0], tip, *([g.whole(following[1])] if following[1] else []))


def _followed(g: Builder, tip: str, *shapes: tuple[int, ...]) -> str:
    """What a product or a convolution may take in."""
    for _ in range(g.pick(0, 1, 1, 2)):
        operator = g.pick("Add", "Add", "Mul", g.pick(*_ACTIVATIONS))
        tip = (
            g.either_way(operator, tip, g.normal(*g.pick(*shapes)))
            if operator in ("Add", "Mul")
            else g.node(operator, tip)
        )
    return tip


def product(g: Builder) -> str:
    width, size = g.shape[-1], g.pick(4, 6)
    if g.maybe(0.2):
        return _followed(g, g.node("MatMul", g.normal(size, g.shape[-2]), g.tip), (width,), (size, 1), ())
    weight = g.node("Transpose", g.normal(size, width)) if g.maybe(0.2) else g.normal(width, size)
    return _followed(
        g, g.node("MatMul", g.tip, weight), (size,), (size,), (1, size), (), (*g.shape[:-1], size)
    )


def gemm(g: Builder) -> str:
    width, size = g.shape[-1], g.pick(4, 6)
    rows = g.tip if len(g.shape) == 2 else g.node("Reshape", g.tip, g.whole([-1, width]))
    how = g.some(transB=1, alpha=0.5) | g.some(beta=g.pick(1.0, 2.0), transA=0)
    weight = g.normal(size, width) if "transB" in how else g.normal(width, size)
    tip = g.node("Gemm", rows, weight, *([g.normal(size)] if g.maybe(0.7) else []), **how)
    if len(g.shape) > 2 and g.maybe():
        tip = g.node("Reshape", tip, g.whole([*g.shape[:-1], size]))
    return _followed(g, tip, (size,), (size,), (1, size), ())


def _padded(g: Builder) -> str:
    """The tip, or the tip behind a Pad."""
    if g.maybe(0.6):
        return g.tip
    border = [0, 0, *[1] * (len(g.shape) - 2)]
    pads = g.whole(border + (border if g.maybe(0.7) else [0] * len(border)))
    value = g.pick([], [0], [0], [1])
    return g.node(
        "Pad", g.tip, pads, *map(g.constant, value), **g.some(mode=g.pick("constant", "constant", "edge"))
    )


def normalised(g: Builder, source: str = "") -> str:
    parameters = (g.positive(g.shape[1]) for _ in range(4))
    return g.node("BatchNormalization", source or g.tip, *parameters, **g.some(epsilon=0.1))


def convolution(g: Builder) -> str:
    channels, axes, group = g.shape[1], len(g.shape) - 2, g.pick(1, 1, 2)
    how: dict[str, Any] = g.pick(
        {}, {"pads": [1] * 2 * axes}, {"auto_pad": "SAME_UPPER"}, {"strides": [2] * axes}
    )
    weight = g.normal(channels, channels // group, *[g.pick(1, 3)] * axes)
    bias, groups = (
        [g.normal(channels)] if g.maybe() else [],
        {"group": group} if group > 1 else g.some(group=1),
    )
    tip = g.node(g.pick("Conv", "Conv", "Conv", "ConvTranspose"), _padded(g), weight, *bias, **how, **groups)
    by_channel = (channels, *[1] * axes)
    return _followed(g, normalised(g, tip) if g.maybe(0.4) else tip, by_channel, (1, *by_channel), ())


def pooling(g: Builder) -> str:
    axes, operator = len(g.shape) - 2, g.pick("MaxPool", "AveragePool")
    how = g.some(strides=[2] * axes, pads=[g.pick(0, 0, 1)] * 2 * axes) | (
        {"ceil_mode": 1} if g.maybe(0.2) else {}
    )
    how |= g.some(count_include_pad=g.pick(0, 1)) if operator == "AveragePool" else {}
    return g.node(operator, _padded(g), kernel_shape=[g.pick(2, 3)] * axes, **how)


def slices(g: Builder) -> str:
    tip = g.tip
    for _ in range(g.pick(1, 2)):
        start, end, step = g.pick((1, 99, 1), (0, -1, 1), (0, 2**63 - 1, 1), (0, 99, 2), (-1, -99, -1))
        steps = [g.whole([step])] if step != 1 or g.maybe() else []
        tip = g.node("Slice", tip, g.whole([start]), g.whole([end]), g.whole([g.axis()]), *steps)
    return tip


def split_and_joined(g: Builder) -> str:
    axis = g.axis()
    parts = g.several("Split", [g.tip, g.whole([1, g.shape[axis] - 1])], 2, axis=axis)
    return g.node("Concat", *g.pick(parts, parts[::-1], parts[1:]), axis=axis)


def reductions(g: Builder) -> str:
    tip, operator = g.tip, g.pick("ReduceMean", "ReduceMax", "ReduceSum", "ReduceMin", "ReduceL2")
    for _ in range(g.pick(1, 2)):
        tip = g.reduce(operator, tip, g.pick([g.axis()], [-1], [-2, -1]), **g.some(keepdims=g.pick(0, 0, 1)))
    return tip


def softmax(g: Builder) -> str:
    tip = g.node(g.pick("Softmax", "Softmax", "LogSoftmax"), g.tip, **g.some(axis=g.axis()))
    return g.node("Log", tip) if g.maybe(0.2) else tip


def layer_norm(g: Builder) -> str:
    axes, size = g.pick([-1], [-1], [g.axis()]), g.shape[-1]
    centred = g.node("Sub", g.tip, g.reduce("ReduceMean", g.tip, axes)) if g.maybe(0.7) else g.tip
    variance = g.reduce("ReduceMean", g.node("Pow", centred, g.constant(2)), axes)
    tip = g.node("Div", centred, g.node("Sqrt", g.node("Add", variance, g.constant(g.pick(1e-3, 0.1)))))
    tip = g.either_way("Mul", tip, g.positive(*g.pick((size,), (size,), _broadcast(g))))
    return g.either_way("Add", tip, g.normal(size)) if g.maybe(0.7) else tip


def gates(g: Builder) -> str:
    if g.maybe():
        inner = g.node("Mul", g.tip, g.constant(1.702)) if g.maybe() else g.tip
        return g.either_way("Mul", g.tip, g.node(g.pick("Sigmoid", "HardSigmoid"), inner))
    error = g.node("Erf", g.node("Div", g.tip, g.constant(g.pick(2**0.5, 2**0.5, 2))))
    return g.node("Mul", g.either_way("Mul", g.tip, g.node("Add", error, g.constant(1))), g.constant(0.5))


def casts(g: Builder) -> str:
    kinds = TensorProto.INT32, TensorProto.BOOL, TensorProto.DOUBLE, TensorProto.FLOAT
    return g.node("Cast", g.node("Cast", g.tip, to=g.pick(*kinds)), to=TensorProto.FLOAT)


def in_float16(g: Builder) -> str:
    g.has_float16 = True
    tip = g.node("Cast", g.tip, to=TensorProto.FLOAT16)
    tip = g.either_way(g.pick("Add", "Mul"), tip, g.constant(g.random.uniform(0.5, 2, g.shape[-1:]), "f2"))
    return g.node("Cast", g.node("Relu", tip) if g.maybe() else tip, to=TensorProto.FLOAT)


def quantised(g: Builder) -> str:
    def fake(source: str) -> str:
        kind, zero = g.pick(("u1", 128), ("i1", 0))
        steps = g.constant(g.pick(0.03, 0.05)), g.constant(zero, kind)
        return g.node("DequantizeLinear", g.node("QuantizeLinear", source, *steps), *steps)

    def weight(*shape: int) -> str:
        steps = g.constant(g.random.randint(-100, 100, shape), "i1")
        return g.node("DequantizeLinear", steps, g.constant(0.005), g.constant(0, "i1"))

    tip, channels = fake(g.tip), g.shape[1]
    if len(g.shape) == 4 and g.maybe(0.6):
        tip = g.node(
            "Conv", tip, weight(channels, channels, 1, 1), *([g.normal(channels)] if g.maybe() else [])
        )
    else:
        tip = (
            g.node("MatMul", tip, weight(g.shape[-1], 4))
            if g.maybe()
            else g.node(g.pick("Relu", "Transpose"), tip)
        )
    return fake(tip)


def selection(g: Builder) -> str:
    if g.maybe(0.7):
        mask = g.node(g.pick("Greater", "Less"), g.tip, g.normal(*_broadcast(g)))
    else:
        mask = g.constant(g.random.uniform(size=_broadcast(g)) < g.pick(0.5, 1), "?")
    mask = g.node("Not", mask) if g.maybe(0.3) else mask
    return g.node("Where", mask, *[g.tip, g.normal(*_broadcast(g))][:: g.pick(1, -1)])


def gathered(g: Builder) -> str:
    return g.node("Gather", g.tip, g.constant(g.pick(0, -1, [0, 1], [1], [-1, 0]), "i8"), axis=g.axis())


def repeated(g: Builder) -> str:
    if g.maybe():
        return g.node("Tile", g.tip, g.whole([g.pick(1, 1, 2) for _ in g.shape]))
    return g.node(
        "Expand", g.tip, g.whole(g.pick([1], [1, *g.shape], [2, *[1] * len(g.shape)], list(g.shape)))
    )


def in_a_function(g: Builder) -> str:
    """A function of the model's own, with constants to fold."""
    name, opsets = g.name("Block"), [helper.make_opsetid("", g.opset)]
    nodes = [g.inner_constant(x) for x in "ab"]
    nodes += [helper.make_node(g.pick("Add", "Mul"), ["a", "b"], ["both"])]
    nodes += [helper.make_node(g.pick("Add", "Mul"), ["source", "both"], ["result"])]
    g.functions.append(helper.make_function("local", name, ["source"], ["result"], nodes, opsets))
    return g.node(name, g.tip, domain="local")


ALL = (
    *(unary, with_constants, with_constants, with_earlier, reciprocal, clips, transposes, reshapes, squeezes),
    *(product, product, gemm, convolution, convolution, normalised, pooling, slices, split_and_joined),
    *(reductions, softmax, layer_norm, gates, casts, in_float16, quantised, selection, gathered, repeated),
    in_a_function,
)
