"""A graph's nodes with their neighbours, their descriptions, and fingerprints that ignore names."""

import hashlib
import math
import re
from collections.abc import Collection, Hashable
from typing import Any

import onnx
from onnx import numpy_helper

from harness.graph import reading

_SHOWN_VALUES, _SHOWN_FLOATS = 8, 4


def _fingerprint(tensor: onnx.TensorProto) -> Hashable:
    """External data counts by the hash that `fingerprint_external_data` left, if it was called."""
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        return tensor.data_type, tuple(tensor.dims), tensor.doc_string
    data = tensor.raw_data
    if not data:
        array = numpy_helper.to_array(tensor)
        data = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
    return tensor.data_type, tuple(tensor.dims), hashlib.sha256(data).hexdigest()


def _stated(node: onnx.NodeProto) -> list[onnx.AttributeProto]:
    """The attributes but those with their default values, which some tools write down and others do not."""
    known = (
        onnx.defs.get_schema(node.op_type).attributes
        if not node.domain and onnx.defs.has(node.op_type)
        else {}
    )
    read = onnx.helper.get_attribute_value
    defaults = {name: read(x.default_value) for name, x in known.items() if x.default_value.type}
    return [
        x for x in node.attribute if x.ref_attr_name or x.name not in defaults or read(x) != defaults[x.name]
    ]


def _attributes(node: onnx.NodeProto) -> tuple[tuple[str, int], ...]:
    def value(attribute: onnx.AttributeProto) -> Hashable:
        if attribute.HasField("g"):
            inner = attribute.g
            own = [
                *(x.name for x in (*inner.input, *inner.initializer)),
                *(y for x in inner.node for y in x.output),
            ]
            places = {name: at for at, name in enumerate(own)}
            nodes = tuple((x.op_type, _attributes(x), tuple(map(places.get, x.input))) for x in inner.node)
            return (
                nodes,
                tuple(map(_fingerprint, inner.initializer)),
                tuple(places.get(x.name) for x in inner.output),
            )
        return _fingerprint(attribute.t) if attribute.HasField("t") else attribute.SerializeToString()

    return tuple(sorted((attribute.name, hash(value(attribute))) for attribute in _stated(node)))


class View:
    """Constant nodes count as constants, not as nodes."""

    def __init__(self, model: onnx.ModelProto) -> None:
        graph = self._graph = model.graph
        self._constants = reading.constants(graph)
        self._types = reading.value_types(reading.with_shapes(model).graph)
        self._recorded = reading.value_types(graph)
        self.nodes = {
            at: x for at, x in enumerate(graph.node) if x.output and x.output[0] not in self._constants
        }
        self._producer = {
            name: (at, slot) for at, node in self.nodes.items() for slot, name in enumerate(node.output)
        }
        self._inputs = [x.name for x in graph.input if x.name not in self._constants]
        self._outputs = [x.name for x in graph.output]
        # An optional input that is left out keeps its place.
        self._taken = {
            at: [*x.input, *reading.inputs_of(x)[sum(map(bool, x.input)) :]] for at, x in self.nodes.items()
        }
        self.attributes = {at: _attributes(node) for at, node in self.nodes.items()}
        self.sources = {at: [self._source(name) for name in names] for at, names in self._taken.items()}
        self._children: dict[int, list[int]] = {at: [] for at in self.nodes}
        self.upstream: dict[int, int] = {}
        self.downstream: dict[int, int] = {}
        self._hash_surroundings()

    def _hash_surroundings(self) -> None:
        """Give each node a hash of all that lies above it, and one of all that lies below."""
        for at in self.nodes:
            above = tuple((self.upstream.get(x[1]), x[2]) if x[0] == "node" else x for x in self.sources[at])
            self.upstream[at] = hash((self.local(at), above))
            for parent in self.parents(at):
                self._children[parent].append(at)
        for at in reversed(self.nodes):
            below = tuple(sorted(self.downstream.get(child, 0) for child in self._children[at]))
            ends = tuple(self._outputs.index(name) for name in self.nodes[at].output if name in self._outputs)
            self.downstream[at] = hash((self.local(at), below, ends))

    def _source(self, name: str) -> tuple[Any, ...]:
        if name in self._producer:
            return "node", *self._producer[name]
        if name in self._constants:
            return "constant", _fingerprint(self._constants[name])
        return "input", self._inputs.index(name) if name in self._inputs else name

    def local(self, at: int) -> Hashable:
        constants = tuple(x if x[0] == "constant" else None for x in self.sources[at])
        return self.nodes[at].op_type, self.attributes[at], constants

    def graph_ends(self, at: int) -> tuple[Any, ...]:
        """Which of the graph's inputs and outputs the node touches."""
        outputs = (self._outputs.index(name) for name in self.nodes[at].output if name in self._outputs)
        return *(x for x in self.sources[at] if x[0] == "input"), *outputs

    def parents(self, at: int) -> list[int]:
        return [x[1] for x in self.sources[at] if x[0] == "node"]

    def children(self, at: int) -> list[int]:
        return self._children[at]

    def find(self, names: Collection[str]) -> list[int]:
        return [
            at for at, node in self.nodes.items() if any(x and x in names for x in (node.name, *node.output))
        ]

    def distances(self, centres: list[int], up: int, down: int) -> dict[int, int]:
        """The distance of each node around the centres, the nearest first."""
        found, above, below = dict.fromkeys(centres, 0), centres, centres
        for distance in range(max(up, down)):
            above = [x for at in above for x in self.parents(at) if x not in found] if distance < up else []
            below = (
                [x for at in below for x in self.children(at) if x not in found] if distance < down else []
            )
            found |= dict.fromkeys([*above, *below], distance + 1)
        return found

    def value(self, name: str) -> str:
        """A small constant's values, or else the tensor's shape."""
        if name in self._constants:
            tensor = self._constants[name]
            is_whole = "INT" in onnx.TensorProto.DataType.Name(tensor.data_type)
            if (
                math.prod(tensor.dims) <= (_SHOWN_VALUES if is_whole else _SHOWN_FLOATS)
                and tensor.data_location != onnx.TensorProto.EXTERNAL
            ):
                return "constant " + re.sub(
                    r"\d+\.\d{5,}",
                    lambda x: f"{float(x[0]):.4g}",
                    str(numpy_helper.to_array(tensor).tolist()),
                )
            return "weights " + "×".join(map(str, tensor.dims))
        dims = reading.dims_of(self._types.get(name))
        shown = ["?" if str(dim).startswith("unk__") else str(dim) for dim in dims or ()]
        return "shape unknown" if dims is None else f"shape {'×'.join(shown)}" if dims else "scalar"

    def recorded_rank(self, name: str) -> int | None:
        dims = reading.dims_of(self._recorded.get(name))
        return None if dims is None else len(dims)

    def title(self, at: int) -> str:
        node = self.nodes[at]
        return f"{node.op_type} {node.name or node.output[0]}"

    def describe(self, at: int) -> str:
        return f"{self.title(at)} ({', '.join(self.value(name) for name in self.nodes[at].input if name)})"

    def successors_in_words(self, at: int) -> str:
        children = list(dict.fromkeys(self.children(at)))
        return ", in front of " + " and ".join(map(self.describe, children[:2])) if children else ""

    def origins(self, at: int) -> list[str]:
        def origin(name: str) -> str:
            source = f"from {self.title(self._producer[name][0])}" if name in self._producer else name
            return self.value(name) if name in self._constants else f"{source} ({self.value(name)})"

        return [origin(name) for name in self._taken[at]]

    def settings(self, at: int) -> dict[str, str]:
        """Each attribute's value in words. A long list gets only its length."""

        def shown(attribute: onnx.AttributeProto) -> str:
            value = onnx.helper.get_attribute_value(attribute)
            if isinstance(value, list):
                is_short = len(value) <= _SHOWN_VALUES and (attribute.ints or attribute.floats or not value)
                return f"[{', '.join(f'{x:g}' for x in value)}]" if is_short else f"a list of {len(value)}"
            if isinstance(value, bytes):
                return value.decode(errors="replace")[:40]
            return (
                f"{value:g}"
                if isinstance(value, int | float)
                else "a tensor"
                if attribute.HasField("t")
                else "a graph"
            )

        return {x.name: shown(x) for x in _stated(self.nodes[at])}

    def ends(self) -> tuple[str, str]:
        """The graph's inputs and outputs. Symbols may be renamed too, so they show as unknown."""
        declared = {x.name: x for x in (*self._graph.input, *self._graph.output)}

        def side(names: list[str]) -> str:
            return ", ".join(map(end, names))

        def end(name: str) -> str:
            dims = (str(x) if isinstance(x, int) else "?" for x in reading.dims_of(declared[name]) or ())
            return f"{name} {reading.type_name(declared[name])}[{', '.join(dims)}]"

        return side(self._inputs), side(self._outputs)
