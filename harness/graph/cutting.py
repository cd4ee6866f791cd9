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
    """External data stays where it is, and the part still refers to it."""
    model = reading.read_model(path, where)
    graph = model.graph
    types = reading.value_types(reading.with_shapes(model).graph)
    producers = {name: at for at, node in enumerate(graph.node) for name in node.output}
    weights = {tensor.name: tensor for tensor in graph.initializer}
    known = [*producers, *(value.name for value in graph.input)]
    for name in (*inputs, *outputs):
        if name not in producers and name not in known:
            raise InputError(f"{where}: between: the model has no tensor {name!r}", nearest(name, known))

    ends = list(outputs) or [value.name for value in graph.output]
    needed, kept, waiting = set(ends), set(), list(ends)
    while waiting:
        name = waiting.pop()
        if name in producers and name not in inputs and producers[name] not in kept:
            kept.add(producers[name])
            taken = set(reading.inputs_of(graph.node[producers[name]])) - needed
            needed |= taken
            waiting += taken
    unused = [name for name in inputs if name not in needed]
    if unused or not kept:
        raise InputError(
            f"{where}: between: the outputs are not computed from {(unused or list(inputs) or ends)[0]!r}"
        )
    begins = [
        *inputs,
        *(x.name for x in graph.input if x.name in needed and x.name not in (*inputs, *weights)),
    ]
    for name in begins:
        if name not in types or not types[name].type.WhichOneof("value"):
            cause = f"the type of {name!r} cannot be inferred"
            raise InputError(f"{where}: between: {cause}", "cut at a tensor before it")
    return assemble(
        model,
        (graph.node[at] for at in sorted(kept)),
        (types[name] for name in begins),
        (types.get(name, onnx.ValueInfoProto(name=name)) for name in ends),
        (tensor for name, tensor in weights.items() if name in needed and name not in inputs),
    )
