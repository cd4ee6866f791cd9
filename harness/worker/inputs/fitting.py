"""Fit the user's values to what a model declares: their mistake must not become an NG."""

import re
from typing import Any, List

import numpy as np
import onnx

from ..protocol import BadInput, Untestable
from ..tensors import Arrays, Packed
from . import axes, feeds


def check_shapes(declared: List[Any], shapes: axes.Shapes, key: str) -> None:
    by_name = {value.name: value for value in declared}
    for name, shape in shapes.items():
        if name not in by_name:
            raise BadInput(f"{key}: the model has no input {name!r}; it has {', '.join(by_name)}")
        dims = axes.dims(by_name[name])
        if dims is not None and (
            len(dims) != len(shape)
            or any(isinstance(dim, int) and dim != size for dim, size in zip(dims, shape))
        ):
            raise BadInput(f"{key}: {name} is given as {shape}, but the model declares {dims}")


def inputs(declared: List[Any], given: Arrays, key: str = "inputs") -> Arrays:
    given = _with_lists(declared, {name: value for name, value in given.items() if value is not None})
    sequences = [value.name for value in declared if feeds.is_sequence(value.type)]
    check_shapes(declared, axes.shapes_of({x: v for x, v in given.items() if x not in sequences}), key)
    fitted = {}
    for value in declared:
        if value.name in given:
            fitted[value.name] = _converted(given[value.name], value, key)
        elif not value.type.HasField("optional_type"):
            raise BadInput(f"{key}: there is no array for the input {value.name!r}")
    return fitted


def example(declared: List[Any], given: Arrays) -> Arrays:
    """An exporter drops inputs that are not used, but the recipe's function still takes them."""
    names = {value.name for value in declared}
    try:
        return {**given, **inputs(declared, {x: value for x, value in given.items() if x in names})}
    except BadInput as error:
        raise Untestable(f"the recipe's example {error}") from None


def expected(graph: Any, given: Arrays, finished: bool, key: str) -> Arrays:
    """The values in the outputs' own types. An export that is not `finished` may be what is wrong."""
    outputs = {value.name: value for value in graph.output}
    fitted = {}
    for name, array in _with_lists(list(graph.output), given).items():
        output = outputs.get(name)
        if output is None and finished and name.partition("[")[0] not in outputs:
            raise BadInput(f"{key}: the model has no output {name!r}; it has {', '.join(outputs)}")
        if output is None or array is None:
            fitted[name] = [] if array is None else array
        elif _holds_maps(output.type):
            fitted.update(_maps(graph, name, np.asarray(array), key))
        else:
            fitted[name] = _converted(array, output, key) if finished else _if_plain(array, output)
    return fitted


def _holds_maps(declared: Any) -> bool:
    return bool(declared.HasField("sequence_type") and declared.sequence_type.elem_type.HasField("map_type"))


def _with_lists(declared: List[Any], given: Arrays) -> Arrays:
    """A sequence is stored as one array with its items along the first axis, or as `x[0]`, `x[1]`…"""
    found = dict(given)
    for value in declared:
        name = value.name
        if not feeds.is_sequence(value.type) or _holds_maps(value.type):
            continue
        items = [key for key in found if re.fullmatch(re.escape(name) + r"\[\d+\]", key)]
        in_order = [f"{name}[{number}]" for number in range(len(items))]
        if items and set(items) == set(in_order):
            found[name] = [found.pop(key) for key in in_order]
        elif isinstance(found.get(name), np.ndarray) and found[name].ndim:
            found[name] = [np.asarray(item) for item in found[name]]
    return found


def _maps(graph: Any, name: str, matrix: Any, key: str) -> Arrays:
    """A matrix with a row for each map, and a column for each of the ZipMap's labels."""
    makers = {node.output[0]: node for node in graph.node if node.output}
    node = makers.get(name)
    while node is not None and node.op_type == "Identity":
        node = makers.get(node.input[0])
    listed = [x for x in (node.attribute if node else ()) if x.name.startswith("classlabels")]
    labels = [label for x in listed for label in (*x.ints, *(text.decode() for text in x.strings))]
    if matrix.ndim != 2 or matrix.shape[1] != len(labels) or matrix.dtype.kind not in "fiu":
        raise BadInput(
            f"{key}: {name} is a sequence of maps, so it needs a row for each map and a column for each of "
            f"the labels {labels[:20]}; found the shape {list(matrix.shape)}"
        )
    return {
        f"{name}[{number}][{label}]": np.float64(item)
        for number, row in enumerate(matrix)
        for label, item in zip(labels, row)
    }


def _if_plain(array: Any, output: Any) -> Any:
    """Convert only the types that numpy lacks, so that any other change of type still shows."""
    if isinstance(array, list):
        return [_if_plain(item, output) for item in array]
    element_type = feeds.tensor_type(output.type).elem_type
    wanted = feeds.NUMPY_TYPES.get(element_type)
    by_default = array.dtype.name in ("float64", "int64")
    if not wanted or (by_default and np.dtype(wanted).kind.replace("u", "i") == array.dtype.kind):
        try:
            return _converted(array, output, "")
        except BadInput:
            return array
    return array


def _converted(array: Any, value: Any, key: str) -> Any:
    if isinstance(array, list):
        return [_converted(item, value, key) for item in array]
    element_type = feeds.tensor_type(value.type).elem_type
    if not element_type:
        return array
    if _holds_raw_bits(array, element_type):
        return Packed(element_type, list(array.shape), array.tobytes())
    if array.dtype.kind in "OS":
        texts = [x.decode(errors="replace") if isinstance(x, bytes) else x for x in array.flat]
        array = np.array(texts).reshape(array.shape)
    try:
        with np.errstate(all="ignore"):
            made = feeds.convert(array, element_type)
    except (ValueError, TypeError):
        raise BadInput(f"{key}: {value.name} cannot be converted from {array.dtype}") from None
    if isinstance(made, np.ndarray) and made.dtype.kind in "iub" and (made != array).any():
        raise BadInput(f"{key}: {value.name} is {array.dtype}, and does not fit {made.dtype}")
    return made


def _holds_raw_bits(array: Any, element_type: int) -> bool:
    """numpy saves bfloat16 and float8 as bytes without a type, and older onnx as unsigned integers."""
    name = onnx.TensorProto.DataType.Name(element_type)
    size = 2 if name == "BFLOAT16" else 1 if name.startswith("FLOAT8") else 0
    return bool(array.dtype.itemsize == size and re.fullmatch(r"(void|uint)\d+", array.dtype.name))
