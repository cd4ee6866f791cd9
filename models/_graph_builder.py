"""A graph that grows at its tip, whose value is known after each pattern."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

T = TypeVar("T")
Array = NDArray[Any]
_SHAPES = ((1, 4, 6, 6), (2, 4, 5, 7), (2, 2, 4, 4), (3, 4, 8), (1, 5, 6), (4, 6), (6, 4))
_MOST_ELEMENTS, _MOST_AXES = 4096, 5


def run(model: onnx.ModelProto, x: Array) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return list(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x}))


class Builder:
    def __init__(self, random: np.random.RandomState) -> None:
        self.random, self.opset = random, int(random.choice([13, 14, 17, 18, 19]))
        self.x = random.randn(*self.pick(*_SHAPES)).astype("f4")
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.functions: list[onnx.FunctionProto] = []
        self.tips: list[tuple[str, Array]] = [("x", self.x)]
        """Each pattern's result, which is always float32."""
        self.has_float16, self._names = False, 0

    @property
    def tip(self) -> str:
        return self.tips[-1][0]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tips[-1][1].shape

    def pick(self, *choices: T) -> T:
        return choices[self.random.randint(len(choices))]

    def maybe(self, chance: float = 0.5) -> bool:
        return bool(self.random.rand() < chance)

    def some(self, **attributes: Any) -> dict[str, Any]:
        """Each of the attributes or none, so that defaults occur too."""
        return {name: value for name, value in attributes.items() if self.maybe()}

    def axis(self) -> int:
        """As often negative as not."""
        return int(self.random.randint(-len(self.shape), len(self.shape)))

    def name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}_{self._names}"

    def constant(self, value: Any, kind: str = "f4") -> str:
        tensor = numpy_helper.from_array(np.asarray(value, kind), self.name("c"))
        if self.maybe(0.2):
            self.nodes.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
        else:
            self.weights.append(tensor)
        return str(tensor.name)

    def inner_constant(self, name: str) -> onnx.NodeProto:
        """For a branch or a function. Exporters seldom write `value_float`, so most are tensors."""
        value = self.random.uniform(0.5, 2)
        if self.maybe(0.05):
            return helper.make_node("Constant", [], [name], value_float=value)
        return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(value, "f4")))

    def whole(self, value: int | Sequence[int]) -> str:
        return self.constant(value, "i8")

    def normal(self, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape) * 0.7)

    def positive(self, *shape: int) -> str:
        return self.constant(self.random.uniform(0.5, 1.5, shape))

    def several(self, operator: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        name = self.name(operator)
        outputs = [f"{name}_out{number or ''}" for number in range(count)]
        self.nodes.append(helper.make_node(operator, inputs, outputs, name, **attributes))
        return outputs

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.several(operator, inputs, 1, **attributes)[0]

    def either_way(self, operator: str, one: str, other: str) -> str:
        return self.node(operator, *((one, other) if self.maybe(0.6) else (other, one)))

    def reduce(self, operator: str, source: str, axes: Sequence[int], **attributes: Any) -> str:
        if self.opset >= 18 or operator == "ReduceSum":
            return self.node(operator, source, self.whole(axes), **attributes)
        return self.node(operator, source, axes=axes, **attributes)

    def attempt(self, pattern: Callable[[Builder], str]) -> None:
        """Add the pattern, unless it does not fit the tip."""
        sizes, had_float16 = [len(x) for x in (self.nodes, self.weights, self.functions)], self.has_float16
        try:
            name = pattern(self)
            (value,) = run(self._model(self.x.shape, [onnx.ValueInfoProto(name=name)]), self.x)
            assert value.dtype == np.float32
            assert 0 < value.size <= _MOST_ELEMENTS
            assert 0 < value.ndim <= _MOST_AXES
            self.tips.append((name, value))
        except Exception:
            del self.nodes[sizes[0] :], self.weights[sizes[1] :], self.functions[sizes[2] :]
            self.has_float16 = had_float16

    def finished(self) -> onnx.ModelProto:
        """Some have dynamic axes, an inner tensor as a second output, or recorded shapes."""
        free = self.pick((), (), (0,), (0, 2, 3))
        dims = [f"d{axis}" if axis in free else size for axis, size in enumerate(self.x.shape)]
        ends = dict([self.tips[-1], *([self.pick(*self.tips[1:])] if self.maybe(0.2) else [])])
        outputs = [
            helper.make_tensor_value_info(x, TensorProto.FLOAT, [None] * y.ndim) for x, y in ends.items()
        ]
        model = self._model(dims, outputs)
        return onnx.shape_inference.infer_shapes(model) if self.maybe(0.3) else model

    def _model(self, dims: Sequence[int | str], outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
        source = helper.make_tensor_value_info("x", TensorProto.FLOAT, dims)
        graph = helper.make_graph(self.nodes, "generated", [source], outputs, self.weights)
        opsets = [
            helper.make_opsetid("", self.opset),
            *([helper.make_opsetid("local", 1)] if self.functions else []),
        ]
        version = 9 if self.opset > 18 else 8
        return helper.make_model(graph, ir_version=version, opset_imports=opsets, functions=self.functions)
