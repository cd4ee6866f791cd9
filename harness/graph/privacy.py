"""Take the user's own data out of a model: its weights, its inputs, and the notes that its exporter left."""

import math
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import AttributeProto, TensorProto, numpy_helper

from harness.graph import reading

Array = np.ndarray[Any, Any]
_SHORT = 64
_NOTES = ("doc_string", "metadata_props", "training_info")
# The operands that say what an operator is to do, by their names in onnx's schemas.
_SETTINGS = {"shape", "output_shape", "axes", "starts", "ends", "steps", "pads", "split", "repeats"}
_SETTINGS |= {"scales", "sizes", "roi"}


def private_names(model: onnx.ModelProto, inputs: Collection[str]) -> set[str]:
    """The weights, these inputs, and all that is computed from their values.

    A single number is no weight, and nor is a short constant that only gives shapes, axes and the like.
    """
    settings, found = _settings(model), set(inputs)
    for name, holder in _values(model):
        size = _size(holder)
        if size > _SHORT or (size > 1 and name not in settings):
            found.add(name)
    local = {(function.domain, function.name) for function in model.functions}
    for node in (x for x in model.graph.node if x.op_type not in (*reading.READ_ONLY_THE_SHAPE, "Constant")):
        has_body = any(reading.subgraphs(node)) or (node.domain, node.op_type) in local
        if has_body or found.intersection([*node.input, *(name for name, _ in _attribute_values(node))]):
            found.update(filter(None, node.output))
    return found


def float_constants(model: onnx.ModelProto) -> set[str]:
    """With the single numbers, which may have been learnt too, as a quantiser's scales are."""
    floats = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE
    found = {name for name, x in _values(model) if isinstance(x, TensorProto) and x.data_type in floats}
    return found - _settings(model)


def make_up_weights(model: onnx.ModelProto, names: Collection[str]) -> None:
    for name, holder in (x for x in _values(model) if x[0] in names):
        if isinstance(holder, TensorProto):
            values = made_up(name, numpy_helper.to_array(holder))
            if values.dtype.kind == "f" and values.ndim > 1 and values.min(initial=0) < 0:
                values /= math.sqrt(values[0].size)  # Or a deep model would overflow.
            holder.CopyFrom(numpy_helper.from_array(values, holder.name))
        elif holder.type == AttributeProto.STRING:
            holder.s = b"made up"
        else:
            items = _items(holder)
            items[:] = made_up(name, np.array(list(items))).tolist()


def made_up_inputs(inputs: Mapping[str, Array], names: Collection[str]) -> dict[str, Array]:
    return {name: made_up(name, x) if name in names else x for name, x in inputs.items()}


def made_up(name: str, like: Array) -> Array:
    """Values of the same type and shape. Of `like`'s values they show only whether any is negative."""
    random = np.random.RandomState(zlib.crc32(name.encode()))
    if like.dtype.kind in "OSU":
        return np.array([str(n) for n in range(like.size)]).astype(like.dtype).reshape(like.shape)
    if like.dtype.kind in "iub":  # Narrow integers are quantised values. Wide ones may be indices.
        end = 100 if like.dtype.kind != "b" and like.dtype.itemsize <= 2 else 2
        return np.asarray(random.randint(0, end, like.shape)).astype(like.dtype)
    # A variance has to be positive, and onnx's 4-bit integers, of kind V, would round fractions to 0.
    low, high = (1, 4) if like.dtype.kind == "V" else (-1, 1) if (like < 0).any() else (0.5, 1)
    return np.asarray(random.uniform(low, high, like.shape)).astype(like.dtype)


def remove_notes(message: Message) -> None:
    """Exporters put stack traces there, with the paths and the lines of the user's source."""
    for field, value in message.ListFields():
        if field.name in _NOTES:
            message.ClearField(field.name)
        elif field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                remove_notes(inner)


def _values(model: onnx.ModelProto) -> Iterator[tuple[str, TensorProto | AttributeProto]]:
    """Each place that can hold learnt values, under the name of its tensor if it has one."""
    for graph in reading.all_graphs(model):
        yield from ((x.name, x) for x in graph.initializer)
        yield from ((x.values.name, part) for x in graph.sparse_initializer for part in (x.values, x.indices))
        yield from (found for node in graph.node for found in _attribute_values(node))


def _attribute_values(node: onnx.NodeProto) -> Iterator[tuple[str, TensorProto | AttributeProto]]:
    """Trees, linear models and vocabularies have their weights in attributes."""
    holds_lists = node.domain == "ai.onnx.ml" or node.op_type in (
        "Constant",
        "TfIdfVectorizer",
        "StringNormalizer",
    )
    for x in node.attribute:
        name = "".join(node.output[:1]) + ("" if node.op_type == "Constant" else f".{x.name}")
        sparse = [x.sparse_tensor] if x.HasField("sparse_tensor") else x.sparse_tensors
        tensors = (
            [x.t] if x.HasField("t") else [*x.tensors, *(y for z in sparse for y in (z.values, z.indices))]
        )
        yield from ((name, tensor) for tensor in tensors)
        is_list = holds_lists or (node.domain and x.type != AttributeProto.INTS)
        if _size(x) > _SHORT or (_items(x) and is_list):
            yield name, x


def _items(attribute: AttributeProto) -> Any:
    return attribute.floats or attribute.ints or attribute.strings


def _size(holder: TensorProto | AttributeProto) -> int:
    if isinstance(holder, AttributeProto):
        return len(holder.s or _items(holder))
    return sum(map(len, holder.string_data)) or math.prod(holder.dims)


def _settings(model: onnx.ModelProto) -> set[str]:
    """The tensors whose values reach only operands such as a Reshape's shape."""
    settings, data = set[str](), {x for function in model.functions for x in function.output}
    for graph in reversed(list(reading.all_graphs(model))):
        data.update(x.name for x in graph.output)
        for node in (x for x in reversed(graph.node) if x.op_type not in reading.READ_ONLY_THE_SHAPE):
            operands = onnx.defs.get_schema(node.op_type).inputs if onnx.defs.has(node.op_type) else []
            places = {
                at
                for at, x in enumerate(operands)
                if x.name in _SETTINGS or node.op_type == "ConstantOfShape"
            }
            passed_on = [name for at, name in enumerate(node.input) if at not in places]
            settings.update(name for at, name in enumerate(node.input) if at in places)
            for group in (x for x in (settings, data) if x.intersection(node.output)):
                group.update(passed_on)
    return settings - data
