"""Cut the part between some tensors out of a model."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import onnx

from harness.errors import InputError, nearest
from harness.graph import reading


def assemble(
    like: onnx.ModelProto,
    nodes: Iterable[onnx.NodeProto],
    inputs: Iterable[onnx.ValueInfoProto],
    outputs: Iterable[onnx.ValueInfoProto],
    initializers: Iterable[onnx.TensorProto],
) -> onnx.ModelProto:
    """A model of these parts, with the opsets and functions of `like`."""
    graph = onnx.helper.make_graph(list(nodes), "part", list(inputs), list(outputs), list(initializers))
    model = onnx.ModelProto(ir_version=max(like.ir_version, 4), graph=graph, opset_import=like.opset_import)
    called = {(node.domain, node.op_type) for inner in reading.graphs(graph) for node in inner.node}
    if any((function.domain, function.name) in called for function in like.functions):
        model.functions.extend(like.functions)
    return model


def cut_between(path: Path, inputs: Sequence[str], outputs: Sequence[str], where: str) -> onnx.ModelProto:
    """The part of the model between these tensors. It refers to external data where that lies."""
    model, where = reading.read_model(path, where), f"{where}: between"
    graph = model.graph
    _check_names(graph, [*inputs, *outputs], where)
    ends = list(outputs) or [value.name for value in graph.output]
    kept, needed = _computing(graph, inputs, ends)
    if (unused := [name for name in inputs if name not in needed]) or not kept:
        raise InputError(
            f"{where}: the outputs are not computed from {(unused or list(inputs) or ends)[0]!r}"
        )

    needed -= set(inputs)
    weights = [tensor for tensor in graph.initializer if tensor.name in needed]
    needed -= {tensor.name for tensor in weights}
    types = reading.value_types(reading.with_shapes(model).graph)
    begins = [
        _typed(name, types, where) for name in (*inputs, *(x.name for x in graph.input if x.name in needed))
    ]
    finishes = (types.get(name, onnx.ValueInfoProto(name=name)) for name in ends)
    return assemble(model, (graph.node[at] for at in sorted(kept)), begins, finishes, weights)


def _check_names(graph: onnx.GraphProto, names: Sequence[str], where: str) -> None:
    known = [*(name for node in graph.node for name in node.output), *(value.name for value in graph.input)]
    for name in names:
        if name not in known:
            raise InputError(f"{where}: the model has no tensor {name!r}", nearest(name, known))


def _computing(
    graph: onnx.GraphProto, inputs: Sequence[str], ends: Sequence[str]
) -> tuple[set[int], set[str]]:
    """The nodes and the tensors that it takes to compute `ends` when `inputs` are given."""
    producers = {name: at for at, node in enumerate(graph.node) for name in node.output}
    needed, kept, waiting = set(ends), set(), list(ends)
    while waiting:
        name = waiting.pop()
        if name in producers and name not in inputs and producers[name] not in kept:
            kept.add(producers[name])
            taken = set(reading.inputs_of(graph.node[producers[name]])) - needed
            needed |= taken
            waiting += taken
    return kept, needed


def _typed(name: str, types: dict[str, onnx.ValueInfoProto], where: str) -> onnx.ValueInfoProto:
    if name not in types or not types[name].type.WhichOneof("value"):
        raise InputError(f"{where}: the type of {name!r} cannot be inferred", "cut at a tensor before it")
    return types[name]
