"""Open a user's model file, and walk a graph."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import SimpleNamespace
from typing import Any

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from harness.errors import InputError

READ_ONLY_THE_SHAPE = ("Shape", "Size")
_SMALL_TENSOR = 4096


def read_model(path: Path, where: str = "") -> onnx.ModelProto:
    """The model without its external data."""
    place = f"{where}: {path.name}" if where else str(path)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{place}: cannot be read: {error.strerror}") from None
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{place} is a Git LFS pointer, not a model", "run `git lfs pull`")
    model = onnx.ModelProto()
    try:
        model.ParseFromString(data)
    except (DecodeError, ValueError):
        raise InputError(f"{place} is truncated, or not an ONNX model: it does not parse") from None
    # A file that is cut between two fields still parses; the opsets come after the graph.
    if not model.HasField("graph") or not (model.opset_import or 0 < model.ir_version < 3):
        lacking = "opset" if model.HasField("graph") else "graph"
        raise InputError(f"{place} is truncated, or not an ONNX model: it has no {lacking}")
    return model


def external_files(model: onnx.ModelProto, path: Path, where: str) -> dict[str, Path]:
    """The model's data files by their relative names, checked to be whole and inside its folder."""
    # A download cache links the model and its data into one other folder.
    homes = path.parent.resolve(), path.resolve().parent
    found: dict[str, Path] = {}
    for tensor in tensors(model):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        about = {entry.key: entry.value for entry in tensor.external_data}
        name = about.get("location", "")
        place = f"{where}: {path.name}: the external data {name!r}"
        file = Path(os.path.realpath(path.parent / name.replace("\0", "")))
        forms = PurePosixPath(name), PureWindowsPath(name)
        if any(x.anchor or ".." in x.parts for x in forms) or not any(map(file.is_relative_to, homes)):
            raise InputError(f"{place} points outside the model's folder", "keep the data beside the model")
        if not file.is_file():
            raise InputError(f"{place} is missing")
        numbers = [about.get("offset", "0"), about.get("length", "0")]
        if not all(map(str.isdigit, numbers)) or sum(map(int, numbers)) > file.stat().st_size:
            raise InputError(f"{place} is truncated: the tensor {tensor.name} does not fit in it")
        found[PurePosixPath(name).as_posix()] = file
    return found


def fingerprint_external_data(model: onnx.ModelProto, path: Path) -> None:
    """Read each external tensor in turn: a small one into the model, of a large one only the hash."""
    found = external_files(model, path, str(path.parent))
    for tensor in (x for x in tensors(model) if x.data_location == onnx.TensorProto.EXTERNAL):
        about = {entry.key: entry.value for entry in tensor.external_data}
        with found[PurePosixPath(about["location"]).as_posix()].open("rb") as file:
            file.seek(int(about.get("offset", 0)))
            data = file.read(int(about.get("length", -1)))
        if len(data) > _SMALL_TENSOR:
            tensor.doc_string = hashlib.sha256(data).hexdigest()
        else:
            tensor.raw_data, tensor.data_location = data, onnx.TensorProto.DEFAULT


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph and all inside it."""
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from graphs(inner)


def all_graphs(model: onnx.ModelProto) -> Iterator[Any]:
    """With its functions' bodies. The nodes are the model's own, not copies."""
    yield from graphs(model.graph)
    for function in model.functions:
        body: Any = SimpleNamespace(node=function.node, initializer=(), sparse_initializer=(), output=())
        yield from graphs(body)


def tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    for graph in all_graphs(model):
        yield from graph.initializer
        sparse = list(graph.sparse_initializer)
        for attribute in (attribute for node in graph.node for attribute in node.attribute):
            yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
            sparse += (
                [attribute.sparse_tensor] if attribute.HasField("sparse_tensor") else attribute.sparse_tensors
            )
        yield from (part for tensor in sparse for part in (tensor.values, tensor.indices))


def inputs_of(node: onnx.NodeProto) -> list[str]:
    """The node's inputs, with the tensors that its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own |= {name for inner in graph.node for name in inner.output}
        taken = [
            *(name for inner in graph.node for name in inputs_of(inner)),
            *(x.name for x in graph.output),
        ]
        names += [name for name in taken if name not in own]
    return names


def with_shapes(model: onnx.ModelProto, trust_outputs: bool = True) -> onnx.ModelProto:
    """A copy with inferred shapes and without the values of large weights, which inference does not need."""
    light = onnx.ModelProto()
    light.CopyFrom(model)
    for tensor in light.graph.initializer:
        if len(tensor.raw_data) > _SMALL_TENSOR:
            tensor.ClearField("raw_data")
    for value in () if trust_outputs else light.graph.output:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    try:
        return onnx.shape_inference.infer_shapes(light, data_prop=True)
    except Exception:  # The models looked at here are often broken, and then have what they declare.
        return light


def value_types(graph: onnx.GraphProto) -> dict[str, onnx.ValueInfoProto]:
    return {value.name: value for value in (*graph.value_info, *graph.output, *graph.input)}


def dims_of(value: onnx.ValueInfoProto | None) -> list[int | str] | None:
    if value is None or not value.type.tensor_type.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or "?"
        for dim in value.type.tensor_type.shape.dim
    ]


def type_name(value: onnx.ValueInfoProto) -> str:
    number, kinds = value.type.tensor_type.elem_type, onnx.TensorProto.DataType
    return kinds.Name(number).lower() if number in kinds.values() else f"type {number}"


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with its functions' bodies in place of their calls, where onnx can do that."""
    if model.functions:
        with contextlib.suppress(Exception):
            return onnx.inliner.inline_local_functions(model)
    return model


def constants(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    """Initializers, and the values of Constant nodes."""
    found = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute and node.output:
            attribute = node.attribute[0]
            if attribute.HasField("t"):
                found[node.output[0]] = attribute.t
            elif attribute.name == "value_ints":
                found[node.output[0]] = onnx.helper.make_tensor("", 7, [len(attribute.ints)], attribute.ints)
    return found
