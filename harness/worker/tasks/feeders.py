"""Find what feeds a model's empty or constant outputs: the last tensors that still have real values."""

from typing import Any, Dict, List, Set, Tuple

import numpy as np
import onnx

from ..protocol import Task
from ..tools import model_files

_READ_ONLY_THE_SHAPE = ("Shape", "Size")


def expose(task: Task) -> None:
    """Write the model with more outputs: the feeders, or else the next `count` tensors to look at.

    `seen` has the type and the rank of each tensor that was seen to have real values, and None for the
    others.
    """
    model, seen = model_files.read(task), task.options["seen"]
    graph, sources = model.graph, _sources(model.graph)
    outputs = [value.name for value in graph.output]
    feeders, unknown = _walk_up(sources, {**dict.fromkeys(outputs), **seen}, outputs, task.options["count"])
    task.details.update(feeders=feeders, unknown=unknown, takes_values=bool(sources.keys() & set(outputs)))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in unknown)
    for name in () if unknown else feeders:
        kind, rank = seen[name]
        element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        graph.output.append(onnx.helper.make_tensor_value_info(name, element, [None] * rank))
    if feeders or unknown:
        model_files.write(task, model)


def _sources(graph: Any) -> Dict[str, List[str]]:
    """For each computed tensor that depends on the inputs' values, those that its node takes."""
    varying = {value.name for value in graph.input} - {tensor.name for tensor in graph.initializer}
    found: Dict[str, List[str]] = {}
    for node in graph.node:
        taken = sorted(_taken_by(node) & varying)
        if taken and node.op_type not in _READ_ONLY_THE_SHAPE:
            found.update(dict.fromkeys(filter(None, node.output), taken))
            varying.update(filter(None, node.output))
    return found


def _taken_by(node: Any) -> Set[str]:
    inner = (x for attribute in node.attribute for x in attribute.g.node)
    with_values = node.input[:1] if node.op_type == "CastLike" else node.input
    return set(with_values).union(*map(_taken_by, inner))


def _walk_up(
    sources: Dict[str, List[str]], seen: Dict[str, Any], outputs: List[str], count: int
) -> Tuple[List[str], List[str]]:
    feeders: List[str] = []
    unknown: List[str] = []
    waiting, reached = list(outputs), set(outputs)
    for name in waiting:
        if seen.get(name):
            feeders.append(name)
        elif name in sources and len(unknown) < count:
            unknown += [] if name in seen else [name]
            waiting += [x for x in sources[name] if x not in reached]
            reached.update(sources[name])
    return feeders, unknown
