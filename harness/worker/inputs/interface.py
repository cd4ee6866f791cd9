"""Fit a set of inputs to a model whose transforms have renamed or halved its inputs."""

from typing import Any, Dict, Optional

from .. import tensors
from ..protocol import Task
from .declared import Graph

_FLOATS = {1: "float32", 10: "float16", 11: "float64"}


def feed(task: Task, wanted: Dict[str, Optional[str]]) -> Dict[str, Any]:
    """`wanted` has the model's inputs, each with its type if that is a float. A simplifier may drop some."""
    values = tensors.load(task.inputs["inputs"])
    return (
        fitted(values, wanted) if task.options.get("adapt") else {x: values[x] for x in wanted if x in values}
    )


def fitted(values: Dict[str, Any], wanted: Dict[str, Optional[str]]) -> Dict[str, Any]:
    renamed, spare = [x for x in wanted if x not in values], [x for x in values if x not in wanted]
    values.update(
        (new, values[old]) for new, old in zip(renamed, spare if len(spare) == len(renamed) else ())
    )
    for name in (x for x in wanted if wanted[x] and x in values):
        if getattr(values[name], "dtype", None) is not None and values[name].dtype.kind == "f":
            values[name] = values[name].astype(wanted[name])
    return {name: values[name] for name in wanted if name in values}


def wanted_by(graph: Graph) -> Dict[str, Optional[str]]:
    """The graph's inputs as `feed` takes them."""
    return {x.name: _FLOATS.get(x.element_type) for x in graph.inputs}
