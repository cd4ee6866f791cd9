"""The transforms that onnx itself does."""

from typing import Any, Callable, Iterator, List, Set

import onnx
import onnx.shape_inference
import onnx.utils
import onnx.version_converter

from ..protocol import StageFailed, Task
from ..tools import keywords, model_files


def convert_opset(task: Task) -> None:
    opset = task.options["opset"]
    if opset > onnx.defs.onnx_opset_version():
        raise keywords.lacks("onnx", f"opset {opset}")
    _apply(task, lambda model: onnx.version_converter.convert_version(model, opset))


def infer_shapes(task: Task) -> None:
    options = keywords.accepted(onnx.shape_inference.infer_shapes, task.options, "onnx")
    _apply(task, lambda model: onnx.shape_inference.infer_shapes(model, **options))


def strip_shapes(task: Task) -> None:
    model = model_files.read(task)
    for graph in _graphs(model.graph):
        del graph.value_info[:]
    model_files.write(task, model)


def cut(task: Task) -> None:
    if not hasattr(onnx.utils, "Extractor"):
        raise keywords.lacks("onnx", "utils.Extractor")
    _apply(task, lambda model: _extract(task, onnx.shape_inference.infer_shapes(model)))


def _apply(task: Task, change: Callable[[Any], Any]) -> None:
    model_files.write(task, model_files.read_through(task, change))


def _extract(task: Task, model: Any) -> Any:
    graph, inputs = model.graph, list(task.options.get("inputs", ()))
    outputs = task.options.get("outputs") or [x.name for x in graph.output]
    known = {x.name for x in graph.input} | {name for node in graph.node for name in node.output}
    typed = {x.name for x in (*graph.input, *graph.output, *graph.value_info)}
    for name in (*inputs, *outputs):
        if name not in known:
            raise StageFailed("NoTensor", f"the model has no tensor '{name}' to cut at")
        if name not in typed:
            graph.value_info.add(name=name)
    needed, weights = _needed(graph, inputs, outputs), {x.name for x in graph.initializer}
    inputs += [x.name for x in graph.input if x.name in needed - weights and x.name not in inputs]
    return onnx.utils.Extractor(model).extract_model(inputs, outputs)


def _needed(graph: Any, inputs: List[str], outputs: List[str]) -> Set[str]:
    needed = set(outputs)
    for node in reversed(graph.node):
        if needed.difference(inputs).intersection(node.output):
            inner = (x for a in node.attribute if a.HasField("g") for g in _graphs(a.g) for x in g.node)
            needed.update(name for x in (node, *inner) for name in x.input)
    return needed


def _graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for attribute in (x for node in graph.node for x in node.attribute if x.HasField("g")):
        yield from _graphs(attribute.g)
