"""Cut a valid model out of a graph: the part between some tensors, or any subset of its nodes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness.errors import InputError, nearest
from harness.graph import privacy, reading
from harness.graph.privacy import Array

_CONSTANT_SIZE = 64


@dataclass(frozen=True)
class Choices:
    exact_outputs: bool = False
    """Declare the new outputs' sizes, and not only their ranks."""
    vague_inputs: bool = False
    """Declare only the inferred shape of a new input: some faults need an unknown rank."""
    frozen_shapes: bool = True
    """Make constants of computed shapes and indices, as constant folding would."""
    recorded_shapes: bool = False
    """Keep what the model's `value_info` says of the tensors, which may be the fault."""
    as_inputs: frozenset[str] = frozenset()
    """Weights that become inputs, so that the model's file is small."""


@dataclass
class _Part:
    nodes: list[onnx.NodeProto]
    inputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    weights: list[onnx.TensorProto] = field(default_factory=list)
    feed: dict[str, Array] = field(default_factory=dict)

    def add_input(
        self,
        name: str,
        value: Array,
        dims: list[int | str] | None,
        declared: onnx.ValueInfoProto | None = None,
    ) -> None:
        if dims is None and value.ndim:
            # A valid model declares its inputs' ranks, so a Reshape to a shape that is an input hides it.
            parts = {f"{name}:values": value.ravel(), f"{name}:shape": np.array(value.shape, np.int64)}
            self.nodes.insert(0, helper.make_node("Reshape", list(parts), [name]))
            self.inputs += [_info(part, array.dtype, [None]) for part, array in parts.items()]
            self.feed |= parts
        else:
            sizes = [x if isinstance(x, int) else None for x in dims or ()]
            self.inputs.append(declared or _info(name, value.dtype, sizes))
            self.feed[name] = value


@dataclass
class Cutter:
    model: onnx.ModelProto
    values: dict[str, Array] = field(default_factory=dict)
    shapes: dict[str, tuple[str, list[int]]] = field(default_factory=dict)
    """Each tensor's numpy type and shape, as seen in a run."""

    def __post_init__(self) -> None:
        graph = self.model.graph
        self.nodes: list[onnx.NodeProto] = list(graph.node)
        self.constants = reading.constants(graph)
        self.producer = {name: at for at, node in enumerate(self.nodes) for name in node.output if name}
        self._declared: dict[str, onnx.ValueInfoProto] = {
            value.name: value for value in (*graph.input, *graph.output)
        }
        self._recorded: dict[str, onnx.ValueInfoProto] = {value.name: value for value in graph.value_info}
        self.with_shapes = reading.with_shapes(self.model)
        self.inferred = reading.value_types(self.with_shapes.graph)
        self.taken = [reading.inputs_of(node) for node in self.nodes]
        self._consumers: dict[str, list[int]] = {}
        for at, names in enumerate(self.taken):
            for name in names:
                self._consumers.setdefault(name, []).append(at)

    def around(self, centres: Collection[int], up: int, down: int = 0) -> list[int]:
        found, above, below = set(centres), set(centres), set(centres)
        while above and (up := up - 1) >= 0:
            above = {self.producer[x] for at in above for x in self.taken[at] if x in self.producer} - found
            found |= above
        while below and (down := down - 1) >= 0:
            below = {
                x for at in below for name in self.nodes[at].output for x in self._consumers.get(name, ())
            } - found
            found |= below
        return sorted(found)

    def between(self, inputs: Sequence[str], outputs: Sequence[str], where: str) -> onnx.ModelProto:
        """By default it begins and ends where the model does. It refers to external data where that lies."""
        graph, types = self.model.graph, self.inferred
        known = [*self.producer, *(value.name for value in graph.input)]
        for name in (x for x in (*inputs, *outputs) if x not in known):
            raise InputError(f"{where}: the model has no tensor {name!r}", nearest(name, known))
        ends = list(outputs) or [value.name for value in graph.output]
        needed, kept = set(ends), []
        for at in reversed(range(len(self.nodes))):
            if any(name in needed and name not in inputs for name in self.nodes[at].output):
                kept.append(self.nodes[at])
                needed.update(self.taken[at])
        if (unused := [name for name in inputs if name not in needed]) or not kept:
            raise InputError(f"{where}: the outputs are not computed from {(unused or inputs or ends)[0]!r}")

        needed -= set(inputs)
        weights = [tensor for tensor in graph.initializer if tensor.name in needed]
        needed -= {tensor.name for tensor in weights}
        begins = [*inputs, *(x.name for x in graph.input if x.name in needed)]
        for name in (x for x in begins if x not in types or not types[x].type.WhichOneof("value")):
            raise InputError(f"{where}: the type of {name!r} cannot be inferred", "cut at a tensor before it")
        finishes = (types.get(name, onnx.ValueInfoProto(name=name)) for name in ends)
        return self.assemble(reversed(kept), (types[name] for name in begins), finishes, weights)

    def exposing(self, kept: Collection[int]) -> onnx.ModelProto:
        """A model of these nodes in which every tensor is an output. They must include their ancestors."""
        nodes = [self.nodes[at] for at in sorted(kept)]
        outputs = (onnx.ValueInfoProto(name=name) for node in nodes for name in node.output if name)
        return self.assemble(nodes, self.model.graph.input, outputs, self.model.graph.initializer)

    def subset(
        self, kept: Collection[int], choices: Choices
    ) -> tuple[onnx.ModelProto, dict[str, Array]] | None:
        """The model and its inputs; None if it would be cut at a tensor of which too little is known."""
        part = _Part([self.nodes[at] for at in sorted(kept)])
        made = dict.fromkeys(name for node in part.nodes for name in node.output if name)
        taken = dict.fromkeys(name for at in sorted(kept) for name in self.taken[at])
        if not all(self._supply(part, name, choices) for name in taken if name not in made):
            return None
        outputs = [
            self._output(name, choices) for name in made if name not in taken or name in self._declared
        ]
        if any(x is None for x in outputs):
            return None
        model = self.assemble(part.nodes, part.inputs, filter(None, outputs), part.weights)
        inner = (x for x in made if x in taken and x in self._recorded and x not in self._declared)
        model.graph.value_info.extend(self._recorded[x] for x in inner if choices.recorded_shapes)
        return model, part.feed

    def assemble(
        self,
        nodes: Iterable[onnx.NodeProto],
        inputs: Iterable[onnx.ValueInfoProto],
        outputs: Iterable[onnx.ValueInfoProto],
        initializers: Iterable[onnx.TensorProto],
    ) -> onnx.ModelProto:
        """A model of these parts, with the opsets and functions of the whole."""
        whole, graph = self.model, helper.make_graph([*nodes], "part", [*inputs], [*outputs], [*initializers])
        model = onnx.ModelProto(
            ir_version=max(whole.ir_version, 4), graph=graph, opset_import=whole.opset_import
        )
        called = {(node.domain, node.op_type) for inner in reading.graphs(graph) for node in inner.node}
        if any((function.domain, function.name) in called for function in whole.functions):
            model.functions.extend(whole.functions)
        return model

    def _supply(self, part: _Part, name: str, choices: Choices) -> bool:
        """Give the part a tensor that none of its nodes makes, as a weight or as an input."""
        constant = self.constants.get(name)
        if constant and name not in choices.as_inputs:
            part.weights.append(onnx.TensorProto())
            part.weights[-1].CopyFrom(constant)
            part.weights[-1].name = name
            return True
        value = self._value(name)
        if value is None:
            return False
        cut = name in self.producer and not constant
        frozen = choices.frozen_shapes and cut and value.dtype.kind in "iub" and value.size <= _CONSTANT_SIZE
        if name not in choices.as_inputs and (constant or frozen):
            part.weights.append(numpy_helper.from_array(value, name))
        elif cut and choices.vague_inputs:
            part.add_input(name, value, reading.dims_of(self.inferred.get(name)))
        else:
            part.add_input(
                name, value, list(value.shape), None if cut or constant else self._declared.get(name)
            )
        return True

    def _value(self, name: str) -> Array | None:
        """A constant's values, or those that were seen in a run, or else made-up ones."""
        if name in self.constants:
            return numpy_helper.to_array(self.constants[name])
        if name in self.values:
            return self.values[name]
        known = self._known(name)
        return privacy.made_up(name, np.full(known[1], -1).astype(known[0])) if known else None

    def _known(self, name: str) -> tuple[str, list[int]] | None:
        if name in self.shapes:
            return self.shapes[name]
        inferred = self.inferred.get(name)
        if (
            not inferred
            or (dims := reading.dims_of(inferred)) is None
            or not inferred.type.tensor_type.elem_type
        ):
            return None
        dtype = helper.tensor_dtype_to_np_dtype(inferred.type.tensor_type.elem_type)
        return dtype.name, [x if isinstance(x, int) else 1 for x in dims]

    def _output(self, name: str, choices: Choices) -> onnx.ValueInfoProto | None:
        if name in self._declared:
            return self._declared[name]
        if choices.recorded_shapes and name in self._recorded:
            return self._recorded[name]
        known = self._known(name)
        if not known:  # A runtime's own operator has no shape inference here, but the runtime has it.
            return onnx.ValueInfoProto(name=name) if self.nodes[self.producer[name]].domain else None
        return _info(name, np.dtype(known[0]), known[1] if choices.exact_outputs else [None] * len(known[1]))


def _info(name: str, dtype: np.dtype[Any], shape: list[Any]) -> onnx.ValueInfoProto:
    element = onnx.TensorProto.STRING if dtype.kind in "OU" else helper.np_dtype_to_tensor_dtype(dtype)
    return helper.make_tensor_value_info(name, element, shape)
