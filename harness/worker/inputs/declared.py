"""Read a model's inputs and outputs without the onnx package.

Beside a runtime that does not need them, onnx and protobuf could fail to import, or be blamed for a failure.
The numbers here are those of the fields in onnx.proto.
"""

import mmap
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

Message = Dict[int, List[Any]]

NUMPY_TYPES = {1: "f4", 2: "u1", 3: "i1", 6: "i4", 7: "i8", 9: "?", 10: "f2", 11: "f8"}


class Value(NamedTuple):
    name: str
    element_type: int
    rank: Optional[int]


class Graph:
    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:  # The weights are never read.
            model = _fields(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
        self._graph = _child(model, 7)
        weights = {_name(x, 8) for x in _children(self._graph, 5)}
        self.inputs = [x for x in map(_value, _children(self._graph, 11)) if x.name not in weights]
        self.outputs = list(map(_value, _children(self._graph, 12)))

    def names_read(self) -> Set[str]:
        """The tensors that a node takes or that are outputs, in subgraphs too."""
        names, graphs = set(), [self._graph]
        for graph in graphs:
            names.update({_name(x, 1) for x in _children(graph, 12)})
            for node in _children(graph, 1):
                names.update(bytes(x).decode() for x in node.get(1, ()))
                graphs += [inner for attribute in _children(node, 5) for inner in _children(attribute, 6)]
        return names


def _value(value: Message) -> Value:
    tensor = _child(_child(value, 2), 1)
    rank = len(_child(tensor, 2).get(1, ())) if 2 in tensor else None
    return Value(_name(value, 1), tensor.get(1, [0])[-1], rank)


def _name(message: Message, number: int) -> str:
    return bytes(message.get(number, [b""])[-1]).decode()


def _children(message: Message, number: int) -> List[Message]:
    return list(map(_fields, message.get(number, ())))


def _child(message: Message, number: int) -> Message:
    return _fields(message.get(number, [b""])[-1])


def _fields(data: Any) -> Message:
    """By number, each field's values: whole numbers, or bytes."""
    found: Message = {}
    at = 0
    while at < len(data):
        key, at = _varint(data, at)
        value, at = _varint(data, at) if key & 7 in (0, 2) else (8 if key & 7 == 1 else 4, at)
        if key & 7:
            value, at = data[at : at + value], at + value
        found.setdefault(key >> 3, []).append(value)
    return found


def _varint(data: Any, at: int) -> Tuple[int, int]:
    value = shift = 0
    while data[at] & 128:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1
