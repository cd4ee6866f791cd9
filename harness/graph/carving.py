"""Make a valid model of any subset of a graph's nodes, fed with what flowed into them."""

import math
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness.graph import cutting, reading

_CONSTANT_SIZE = 64
Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Choices:
    exact_outputs: bool = False
    """Declare the new outputs' sizes, and not only their ranks."""
    vague_inputs: bool = False
    """Tell no more of a cut tensor's shape than inference knew: some faults need an unknown rank."""
    frozen_shapes: bool = True
    """Make constants of computed shapes and indices, as constant folding would."""
    invented: frozenset[str] = frozenset()
    """Weights and inputs that get made-up values."""
    as_inputs: frozenset[str] = frozenset()
    """Weights that become inputs, so that the model's file is small."""


@dataclass
class Carver:
    model: onnx.ModelProto
    values: dict[str, Array] = field(default_factory=dict)
    shapes: dict[str, tuple[str, list[int]]] = field(default_factory=dict)
    """Each tensor's numpy type and shape, as seen in a run."""

    def __post_init__(self) -> None:
        graph = self.model.graph
        self.nodes = list(graph.node)
        self.constants = reading.constants(graph)
        self.producer = {name: at for at, node in enumerate(self.nodes) for name in node.output if name}
        self._declared: dict[str, onnx.ValueInfoProto] = {
            value.name: value for value in (*graph.input, *graph.output)
        }
        self._inferred = reading.value_types(reading.with_shapes(self.model).graph)
        self._taken = [reading.inputs_of(node) for node in self.nodes]
        self._consumers: dict[str, list[int]] = {}
        for at, names in enumerate(self._taken):
            for name in names:
                self._consumers.setdefault(name, []).append(at)

    def around(self, centres: Collection[int], up: int, down: int = 0) -> list[int]:
        found, above, below = set(centres), set(centres), set(centres)
        while above and (up := up - 1) >= 0:
            above = {self.producer[x] for at in above for x in self._taken[at] if x in self.producer} - found
            found |= above
        while below and (down := down - 1) >= 0:
            below = {
                x for at in below for name in self.nodes[at].output for x in self._consumers.get(name, ())
            } - found
            found |= below
        return sorted(found)

    def exposing(self, kept: Collection[int]) -> onnx.ModelProto:
        """These nodes, which must include their ancestors, with every tensor an output."""
        nodes = [self.nodes[at] for at in sorted(kept)]
        outputs = (onnx.ValueInfoProto(name=name) for node in nodes for name in node.output if name)
        return cutting.assemble(
            self.model, nodes, self.model.graph.input, outputs, self.model.graph.initializer
        )

    def carve(
        self, kept: Collection[int], choices: Choices
    ) -> tuple[onnx.ModelProto, dict[str, Array]] | None:
        """The model and its inputs; None if it would be cut at a tensor of which too little is known."""
        nodes = [self.nodes[at] for at in sorted(kept)]
        made = dict.fromkeys(name for node in nodes for name in node.output if name)
        taken = dict.fromkeys(name for at in sorted(kept) for name in self._taken[at])
        inputs, weights, feed = [], [], dict[str, Array]()
        for name in (name for name in taken if name not in made):
            constant = self.constants.get(name)
            if constant and name not in choices.invented | choices.as_inputs:
                weights.append(onnx.TensorProto())
                weights[-1].CopyFrom(constant)
                weights[-1].name = name
                continue
            value = self._value(name, choices)
            if value is None:
                return None
            cut = name in self.producer and not constant
            frozen = (
                choices.frozen_shapes and cut and value.dtype.kind in "iub" and value.size <= _CONSTANT_SIZE
            )
            dims = (
                reading.dims_of(self._inferred.get(name))
                if cut and choices.vague_inputs
                else list(value.shape)
            )
            if name not in choices.as_inputs and (constant or frozen):
                weights.append(numpy_helper.from_array(value, name))
            elif dims is None and value.ndim:
                # A valid model declares its inputs' ranks, so a Reshape to a shape that is an input hides it.
                parts = {f"{name}:values": value.ravel(), f"{name}:shape": np.array(value.shape, np.int64)}
                nodes.insert(0, helper.make_node("Reshape", list(parts), [name]))
                inputs += [_info(part, array.dtype, [None]) for part, array in parts.items()]
                feed |= parts
            else:
                feed[name] = value
                original = None if cut or constant else self._declared.get(name)
                inputs.append(
                    original
                    or _info(name, value.dtype, [x if isinstance(x, int) else None for x in dims or ()])
                )
        ends = [name for name in made if name not in taken or name in self._declared]
        outputs = [self._output(name, choices) for name in ends]
        if not all(outputs):
            return None
        return cutting.assemble(self.model, nodes, inputs, filter(None, outputs), weights), feed

    def _value(self, name: str, choices: Choices) -> Array | None:
        value = (
            numpy_helper.to_array(self.constants[name]) if name in self.constants else self.values.get(name)
        )
        if value is not None and name not in choices.invented:
            return value
        known = (value.dtype.name, list(value.shape)) if value is not None else self._known(name)
        if not known:
            return None
        random = np.random.RandomState(zlib.crc32(name.encode()))
        low = 0.5 if value is not None and value.size and value.min() >= 0 else -1.0  # As a variance must be.
        return np.asarray(random.uniform(low, 1, known[1])).astype(known[0])

    def _known(self, name: str) -> tuple[str, list[int]] | None:
        if name in self.shapes:
            return self.shapes[name]
        inferred = self._inferred.get(name)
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
        known = self._known(name)
        if not known:
            return None
        return _info(name, np.dtype(known[0]), known[1] if choices.exact_outputs else [None] * len(known[1]))

    def floats(self, kept: Collection[int]) -> Mapping[str, int]:
        """The weights and inputs of these nodes that may be the user's own, each with its bytes in the
        file.
        """
        made = {name for at in kept for name in self.nodes[at].output}
        found = {}
        for name in (name for at in kept for name in self._taken[at] if name not in made):
            constant = self.constants.get(name)
            if constant and "FLOAT" in onnx.TensorProto.DataType.Name(constant.data_type).replace(
                "DOUBLE", "FLOAT"
            ):
                found[name] = 4 * math.prod(constant.dims)
            elif name in self.values and self.values[name].dtype.kind == "f":
                found[name] = 0
        return found


def _info(name: str, dtype: np.dtype[Any], shape: list[Any]) -> onnx.ValueInfoProto:
    element = onnx.TensorProto.STRING if dtype.kind in "OU" else helper.np_dtype_to_tensor_dtype(dtype)
    return helper.make_tensor_value_info(name, element, shape)
