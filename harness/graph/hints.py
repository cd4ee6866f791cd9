"""What looks suspicious in a graph, seen without running it. A hint never decides a cell."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import onnx
from onnx import numpy_helper

from harness.graph import reading

KINDS = {
    "if-rank": "If nodes whose branches differ in rank, which TensorRT refuses",
    "reshape-size": "Reshapes whose target cannot hold their input",
    "reshape-empty": "Reshapes that are ambiguous for an empty tensor",
    "fixed-batch": "outputs whose batch is fixed while the input's is dynamic",
}

Types = Mapping[str, onnx.ValueInfoProto]


@dataclass(frozen=True)
class GraphHint:
    kind: str
    words: str


def find_hints(model: onnx.ModelProto) -> list[GraphHint]:
    model = reading.inlined(model)  # Any function that remains is read without shapes, below.
    declared = {value.name: reading.dims_of(value) for value in model.graph.output}
    graph = reading.with_shapes(model, trust_outputs=False).graph
    bodies = [onnx.GraphProto(node=function.node) for function in model.functions]
    return [
        *(hint for top in (graph, *bodies) for hint in _in_graph(top, {}, {})),
        *_fixed_batches(graph, declared),
    ]


def _in_graph(
    graph: onnx.GraphProto, outer: Types, known: Mapping[str, onnx.TensorProto]
) -> Iterator[GraphHint]:
    types, constants = {**outer, **reading.value_types(graph)}, {**known, **reading.constants(graph)}
    for node in graph.node:
        title = f"{node.op_type} {node.name or ''.join(node.output[:1])}"
        if node.op_type == "If" and (words := _rank_mismatch(node, types)):
            yield GraphHint("if-rank", f"{title}: its branches differ in rank: {words}")
        target = constants.get(node.input[1]) if node.op_type == "Reshape" and len(node.input) > 1 else None
        if target and (target.raw_data or target.int64_data):
            allow_zero = any(x.name == "allowzero" and x.i for x in node.attribute)
            dims = (
                list(constants[node.input[0]].dims)
                if node.input[0] in constants
                else reading.dims_of(types.get(node.input[0]))
            )
            yield from _reshape(title, dims, numpy_helper.to_array(target).ravel().tolist(), allow_zero)
        for inner in reading.subgraphs(node):
            yield from _in_graph(inner, types, constants)


def _rank_mismatch(node: onnx.NodeProto, types: Types) -> str | None:
    branches = [x.g for name in ("then_branch", "else_branch") for x in node.attribute if x.name == name]
    for outputs in zip(*(branch.output for branch in branches), strict=False) if len(branches) == 2 else ():
        first, second = (
            reading.dims_of(x) if reading.dims_of(x) is not None else reading.dims_of(types.get(x.name))
            for x in outputs
        )
        if first is not None and second is not None:
            if len(first) != len(second):
                return f"{len(first)} and {len(second)}"
            continue
        # Without ranks, squeezing a tensor in one branch only still tells.
        makers = [
            x
            for branch, value in zip(branches, outputs, strict=True)
            for x in branch.node
            if value.name in x.output
        ]
        if (
            sorted(x.op_type for x in makers) == ["Identity", "Squeeze"]
            and makers[0].input[0] == makers[1].input[0]
        ):
            return "one squeezes the tensor that the other passes on"
    return None


def _reshape(
    title: str, dims: list[int | str] | None, target: list[int], allow_zero: bool
) -> Iterator[GraphHint]:
    source = "its input" if dims is None else _in_words(dims)
    if dims is not None and not allow_zero and 0 in target[len(dims) :]:
        yield GraphHint("reshape-size", f"{title}: {target} copies an axis that {source} does not have")
        return
    sizes = [x if x or allow_zero else dims[at] if dims else "?" for at, x in enumerate(target) if x != -1]
    if -1 in target and (0 in sizes or not all(isinstance(x, int) for x in sizes)):
        when = "is" if 0 in sizes else "would be, if a copied axis were 0,"
        yield GraphHint("reshape-empty", f"{title}: the -1 in {target} {when} ambiguous for {source}")
    elif dims is not None and not _can_fit(dims, sizes, has_free_axis=-1 in target):
        yield GraphHint("reshape-size", f"{title}: {target} cannot hold {source}")


def _in_words(dims: list[int | str]) -> str:
    return f"[{', '.join(str(x) if isinstance(x, int) else '?' for x in dims)}]"


def _can_fit(dims: list[int | str], sizes: list[int | str], has_free_axis: bool) -> bool:
    if not all(isinstance(x, int) for x in dims):
        return True
    have, want = (math.prod(int(x) for x in group) for group in (dims, sizes))
    return not have % want if has_free_axis else have == want


def _is_state(dims: list[int | str], inputs: list[list[int | str]]) -> bool:
    """Whether an output's first axis is no batch: it is fed back, or the batch is on another axis."""

    def alike(other: list[int | str]) -> bool:
        pairs = zip(dims, other, strict=True)
        return dims[0] == other[0] and all(a == b or isinstance(a, str) for a, b in pairs)

    batches = {x[0] for x in inputs if x and isinstance(x[0], str) and x[0] != "?"}
    same_rank = (x for x in inputs if len(x) == len(dims) > 1 and isinstance(x[0], int))
    return bool(batches.intersection(dims[1:])) or any(map(alike, same_rank))


def _fixed_batches(
    graph: onnx.GraphProto, declared: dict[str, list[int | str] | None]
) -> Iterator[GraphHint]:
    weights = {tensor.name for tensor in graph.initializer}
    dynamic = [
        x.name
        for x in graph.input
        if x.name not in weights and isinstance((reading.dims_of(x) or [0])[0], str)
    ]
    inputs = [reading.dims_of(x) or [] for x in graph.input if x.name not in weights]
    for value in graph.output if dynamic else ():
        if _is_state(declared[value.name] or reading.dims_of(value) or [], inputs):
            continue
        batches = [
            dims[0]
            for dims in (reading.dims_of(value), declared[value.name])
            if dims and isinstance(dims[0], int)
        ]
        if batches:
            yield GraphHint(
                "fixed-batch",
                f"the output {value.name} has its batch fixed at {batches[0]}, while that of "
                f"{dynamic[0]} is dynamic",
            )
