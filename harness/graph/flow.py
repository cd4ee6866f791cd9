"""How values flow through a graph: which tensors depend on the inputs, on which others, and their sizes."""

import copy
import math
from collections.abc import Container, Mapping, Sequence

import onnx
from onnx import helper

from harness.graph import reading
from harness.graph.cutting import Cutter
from harness.graph.privacy import Array

_BYTES = 4


class Flow:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.model, graph = model, model.graph
        self._cutter = cutter = Cutter(model)
        self._producer, self._taken, self._types = cutter.producer, cutter.taken, cutter.inferred
        self.outputs = [x.name for x in graph.output]
        varying = {x.name for x in graph.input} - {x.name for x in graph.initializer}
        self.places: dict[str, int] = {}
        """In order, the tensors that depend on the inputs' values, each with its node's number."""
        for at, node in enumerate(graph.node):
            if node.op_type not in reading.READ_ONLY_THE_SHAPE and varying.intersection(self._taken[at]):
                self.places |= dict.fromkeys(filter(None, node.output), at)
                varying.update(node.output)

    def node_of(self, name: str) -> onnx.NodeProto:
        return self._cutter.nodes[self._producer[name]]

    def type_of(self, name: str) -> str:
        """Empty if it cannot be inferred."""
        constant = self._cutter.constants.get(name)
        number = constant.data_type if constant else self._element_type(name)
        return onnx.TensorProto.DataType.Name(number).lower() if number else ""

    def _element_type(self, name: str) -> int:
        return self._types[name].type.tensor_type.elem_type if name in self._types else 0

    def upstream(self, name: str, stops: Container[str]) -> tuple[list[str], list[str]]:
        """Going up from a tensor: the computed ones that lie on the way, and the `stops` that end it."""
        between, reached, waiting = dict[str, None](), dict[str, None](), [name]
        while waiting:
            for other in self._taken[self._producer[waiting.pop()]]:
                if other in stops:
                    reached[other] = None
                elif other in self._producer and other not in between:
                    between[other] = None
                    waiting.append(other)
        return list(between), list(reached)

    def sizes(self, inputs: Mapping[str, Array]) -> dict[str, int]:
        """About how many bytes each tensor has. One of unknown shape counts as its node's largest input."""
        light = onnx.ModelProto()
        light.CopyFrom(self._cutter.with_shapes)
        del light.graph.value_info[:]
        for value in (x for x in light.graph.input if x.name in inputs):
            sized = helper.make_tensor_type_proto(value.type.tensor_type.elem_type, inputs[value.name].shape)
            value.type.CopyFrom(sized)
        types = reading.value_types(reading.with_shapes(light, trust_outputs=False).graph)
        found = {name: x.size * _BYTES for name, x in inputs.items()}
        for name, at in self.places.items():
            dims = reading.dims_of(types.get(name))
            known = [x for x in dims or () if isinstance(x, int)]
            largest = max(found.get(x, 0) for x in self._taken[at])
            found[name] = math.prod(known) * _BYTES if known == dims else largest
        return found

    def with_outputs(self, names: Sequence[str]) -> bytes:
        """The model's file, in which these tensors are outputs too."""
        outputs, count = self.model.graph.output, len(self.outputs)
        outputs.extend(self._untyped(name) for name in names if name not in self.outputs)
        try:
            return bytes(self.model.SerializeToString())
        finally:
            del outputs[count:]

    def computing(self, name: str, values: Mapping[str, Array]) -> tuple[bytes, dict[str, Array]]:
        """The file and the inputs of a model that computes one tensor from the nearest of these values."""
        graph, (between, reached) = self.model.graph, self.upstream(name, values)
        places = sorted({self._producer[x] for x in (name, *between)})
        needed = {x for at in places for x in self._taken[at]}
        feed = {
            x: values[x].astype(helper.tensor_dtype_to_np_dtype(kind))
            if (kind := self._element_type(x))
            else values[x]
            for x in reached
        }
        model = self._cutter.assemble(
            [graph.node[at] for at in places],
            [
                helper.make_tensor_value_info(x, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
                for x, array in feed.items()
            ],
            [self._untyped(name)],
            [x for x in graph.initializer if x.name in needed and x.name not in feed],
        )
        return model.SerializeToString(), feed

    def given(self, name: str, value: Array) -> tuple["Flow", dict[str, Array]]:
        """The model in which this tensor is an input's copy, without the nodes that only computed it."""
        graph, source = self.model.graph, f"{name}_given"
        needed, nodes = set(self.outputs), []
        for at, node in reversed(list(enumerate(graph.node))):
            if name in node.output:
                nodes.append(helper.make_node("Identity", [source], [name]))
            if needed.intersection(node.output) - {name}:
                nodes.append(copy.deepcopy(node))
                nodes[-1].output[:] = [f"{x}_unused" if x == name else x for x in node.output]
                needed.update(self._taken[at])
        kind = self._element_type(name) or helper.np_dtype_to_tensor_dtype(value.dtype)
        inputs = [*graph.input, helper.make_tensor_value_info(source, kind, value.shape)]
        model = self._cutter.assemble(reversed(nodes), inputs, graph.output, graph.initializer)
        return Flow(model), {source: value.astype(helper.tensor_dtype_to_np_dtype(kind))}

    def _untyped(self, name: str) -> onnx.ValueInfoProto:
        """It has no shape, since one that we infer may differ from the runtime's."""
        kind = self._element_type(name)
        return helper.make_tensor_value_info(name, kind, None) if kind else onnx.ValueInfoProto(name=name)
