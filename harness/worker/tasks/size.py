"""Count a model's nodes."""

from collections import Counter
from typing import Any, Iterator

import onnx

from ..protocol import Task


def count(task: Task) -> None:
    model = onnx.load(task.inputs["model"], load_external_data=False)
    bodies = [model.graph, *model.functions]
    task.details["operators"] = Counter(operator for body in bodies for operator in _operators(body))


def _operators(body: Any) -> Iterator[str]:
    for node in body.node:
        yield node.op_type
        for graph in (x for attribute in node.attribute for x in (attribute.g, *attribute.graphs)):
            yield from _operators(graph)
