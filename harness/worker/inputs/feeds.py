"""Make up seeded, sensible values for a model's inputs.

Indices stay inside the table that they index, masks are ones, a switch gets the value that it is compared
with, and what feeds a root, a logarithm or a division is positive.
"""

import re
import zlib
from typing import Any, Dict, List, Optional

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from ..protocol import Untestable
from ..tensors import Packed

NUMPY_TYPES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 8: "str",
    9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 14: "complex64",
    15: "complex128",
}  # fmt: skip
_PASS_THROUGH = ("Cast", "Reshape", "Squeeze", "Unsqueeze", "Identity", "Flatten", "Transpose")
_NEED_POSITIVE = ("Log", "Sqrt", "Pow", "Div", "Reciprocal", "Mod", "Resize", "Upsample")
_STYLES = ("shape", "counting", "0", "2")
_TAKE_INDICES = ("Gather", "GatherElements", "ScatterElements", "GatherND", "ScatterND")


def inputs_of(graph: Any) -> List[Any]:
    constants = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in constants]


def tensor_type(declared: Any) -> Any:
    """The type of the tensors in a value, be it one, a sequence of them or an optional one."""
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return tensor_type(getattr(declared, kind).elem_type)
    return declared.tensor_type


def is_sequence(declared: Any) -> bool:
    optional = declared.HasField("optional_type")
    return bool((declared.optional_type.elem_type if optional else declared).HasField("sequence_type"))


def constants(graph: Any) -> Dict[str, Any]:
    found = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            found[node.output[0]] = node.attribute[0].t
    return found


def styles_for(graph: Any) -> List[str]:
    """The other styles of values that are worth a try. They differ in what integer inputs get.

    In all of them, a few floats on their own are 1, which is a valid scale or count.
    """
    types = [tensor_type(value.type).elem_type for value in inputs_of(graph)]
    return (
        list(_STYLES) if any(kind in (TensorProto.INT32, TensorProto.INT64) for kind in types) else ["shape"]
    )


def convert(array: Any, element_type: int) -> Any:
    if element_type in NUMPY_TYPES:
        return array.astype(NUMPY_TYPES[element_type])
    dtype = onnx.helper.tensor_dtype_to_np_dtype(element_type)
    packed = numpy_helper.from_array(array.astype(dtype)).raw_data
    return Packed(element_type, list(array.shape), packed)


def make(graph: Any, value: Any, shape: List[int], example: Optional[Any] = None, style: str = "") -> Any:
    """A value for the graph input `value`, like `example` if there is one."""
    element_type = tensor_type(value.type).elem_type
    if not element_type:
        raise Untestable(
            f"no value can be made up for the input {value.name}, which is not a tensor; "
            "leave out the run and compare stages"
        )
    # RandomState, unlike Generator, promises the same numbers in every numpy release.
    random = np.random.RandomState(zlib.crc32(value.name.encode()))
    if example is not None and example.size:
        array = random.choice(example.ravel(), shape)
    elif style and element_type in (TensorProto.INT32, TensorProto.INT64):
        array = np.resize(_in_style(graph, value.name, int(np.prod(shape)), style), shape)
    elif style and element_type == TensorProto.FLOAT and np.prod(shape) <= 4 and len(shape) < 2:
        array = np.ones(shape)
    else:
        array = _numbers(graph, value.name, element_type, shape, random)
    made = convert(np.asarray(array), element_type)
    return [made, made] if is_sequence(value.type) else made


def _in_style(graph: Any, name: str, size: int, style: str) -> List[int]:
    """Integers for an input that holds a shape, the sizes of parts, axes or a count."""
    if style != "shape":
        return list(range(max(size, 1))) if style == "counting" else [int(style)]
    declared = {x.name: x.type.tensor_type.shape.dim for x in (*graph.value_info, *graph.output)}
    for node, at in _uses(graph, name):
        if node.op_type == "Slice":  # Its inputs after the data: starts, ends, axes and steps.
            return list(range(size)) if at == 3 else [int(at != 1)]
        made = [[dim.dim_value or -1 for dim in declared.get(output, ())] for output in node.output]
        if node.op_type == "Split" and all(made):
            axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 0)
            return [max(dims[axis], 0) for dims in made]
        if 0 < size <= len(made[0]) and made[0][-size:].count(-1) < 2:
            return made[0][-size:]
    return [1] * (size - 1) + [-1]


def _numbers(graph: Any, name: str, element_type: int, shape: List[int], random: Any) -> Any:
    type_name = TensorProto.DataType.Name(element_type)
    uses = _uses(graph, name)
    size = int(np.prod(shape))
    if type_name == "STRING":
        return random.choice(["onnx", "matrix", "version", "release"], shape)
    if "mask" in name.lower():
        return np.ones(shape)
    if type_name == "BOOL":
        return random.randint(0, 2, shape) if size > 1 else np.ones(shape)
    if "INT" not in type_name:
        # A few numbers on their own are mostly scales or thresholds.
        positive = size <= 4 or any(node.op_type in _NEED_POSITIVE for node, _ in uses)
        return random.uniform(0.5 if positive or "E8M0" in type_name else -1, 1, shape)
    return _integers(graph, name, type_name, shape, random)


def _integers(graph: Any, name: str, type_name: str, shape: List[int], random: Any) -> Any:
    uses, size = _uses(graph, name), int(np.prod(shape))
    limits = [_extent(graph, node) for node, at in uses if node.op_type in _TAKE_INDICES and at == 1]
    if re.search("type_id|segment", name.lower()):
        return np.zeros(shape)
    if "position" in name.lower() and shape:
        return np.broadcast_to(np.arange(shape[-1]) % min([*limits, 1 << 30]), shape)
    awaited = _compared_with(graph, uses) if size == 1 and not limits else None
    if awaited is not None:  # A switch, such as a sample rate.
        return np.full(shape, awaited)
    if limits:
        return random.randint(0, min(limits), shape)
    if type_name == "UINT8" and not any(node.op_type in _NEED_POSITIVE for node, _ in uses):
        return random.randint(0, 256, shape)
    # Counts, shapes and divisors all accept 1.
    return np.ones(shape) if size <= 4 or type_name.endswith("INT2") else random.randint(1, 4, shape)


def _compared_with(graph: Any, uses: List[Any]) -> Optional[int]:
    known = constants(graph)
    others = (known.get(node.input[1 - at]) for node, at in uses if node.op_type == "Equal")
    found = [x for x in others if x is not None and np.prod(x.dims) == 1 and not x.external_data]
    return int(numpy_helper.to_array(found[0]).ravel()[0]) if found else None


def _uses(graph: Any, name: str) -> List[Any]:
    """Each (node, input position) that takes the values of `name`, through changes of form."""
    names, uses = {name}, []
    for node in graph.node:
        for at, taken in enumerate(node.input):
            if taken in names:
                uses.append((node, at))
                if at == 0 and node.op_type in _PASS_THROUGH:
                    names.add(node.output[0])
    return uses


def _extent(graph: Any, node: Any) -> int:
    """How many indices `node` surely accepts."""
    shapes: Dict[str, List[int]] = {t.name: list(t.dims) for t in graph.initializer}
    for value in [*graph.input, *graph.value_info]:
        shapes.setdefault(value.name, [dim.dim_value for dim in value.type.tensor_type.shape.dim])
    for other in graph.node:
        if other.op_type == "Constant" and other.attribute:
            shapes[other.output[0]] = list(other.attribute[0].t.dims)
        elif other.op_type == "DequantizeLinear" and other.input[0] in shapes:
            shapes[other.output[0]] = shapes[other.input[0]]
    dims = shapes.get(node.input[0]) or [1]
    axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 0)
    fits = not node.op_type.endswith("ND") and -len(dims) <= axis < len(dims)
    return max(dims[axis] if fits else min(dims), 1)
