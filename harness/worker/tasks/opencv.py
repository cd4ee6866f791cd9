"""OpenCV's DNN module."""

import re
from typing import Any, Callable

import cv2
import numpy as np

from .. import tensors
from ..inputs import declared, interface
from ..protocol import StageFailed, Task, Untestable

_LACKS = re.compile(
    r"""Can't create layer "[^"]*" of type "([^"]+)"|"""
    r"""[Uu]n(?:supported|known) (?:operations?|layer type):? '?(\w+)"""
)


def load(task: Task) -> None:
    open_session(task)


def run(task: Task) -> None:
    forward = runner(task, open_session(task))
    try:
        results = forward()
    except cv2.error as error:
        raise _failure(error) from None
    outputs = declared.Graph(task.inputs["model"]).outputs
    named = {x.name: _as_declared(result, x) for x, result in zip(outputs, results)}
    tensors.save(task.output("outputs", tensors.FILENAME), named)


def runner(task: Task, net: Any) -> Callable[[], Any]:
    graph = declared.Graph(task.inputs["model"])
    values, names = interface.feed(task, interface.wanted_by(graph)), [x.name for x in graph.outputs]
    if not all(isinstance(x, np.ndarray) and x.dtype.kind not in "Uc" for x in values.values()):
        raise Untestable("OpenCV takes only tensors of real numbers; leave out run")

    def forward() -> Any:
        for name, value in values.items():
            # Python's binding would take the last of three axes for an image's channels.
            net.setInput(cv2.Mat(value, wrap_channels=False) if hasattr(cv2, "Mat") else value, name)
        return net.forward(names)

    return forward


def open_session(task: Task) -> Any:
    if "threads" in task.options:
        cv2.setNumThreads(task.options["threads"])
    try:
        return cv2.dnn.readNetFromONNX(task.inputs["model"])
    except cv2.error as error:
        raise _failure(error) from None


def _failure(error: BaseException) -> StageFailed:
    """OpenCV spreads the cause over several lines, after the place in its source."""
    lacking = _LACKS.search(str(error))
    if lacking:
        name = lacking.group(1) or lacking.group(2)
        return StageFailed("Unsupported", f"OpenCV has no operator {name}\n{error}", name)
    words = re.sub(r"OpenCV\(\S+\) \S*?(\w+)\.\w+:\d+: error:", r"in \1:", str(error))
    words = re.sub(r" in function '[^']*'", "", re.sub(r"\s*\n[>\s]*", " ", words))
    return StageFailed("error", "error: " + words.strip())


def _as_declared(result: Any, output: declared.Value) -> Any:
    """OpenCV 4 has no tensor with fewer than two axes, and computes most types as float32."""
    array = np.asarray(result)
    if output.rank in (0, 1) and array.ndim == 2 and min(array.shape) <= 1:
        array = array.reshape(-1 if output.rank or array.size != 1 else ())
    converted = array.astype(declared.NUMPY_TYPES.get(output.element_type, array.dtype))
    return converted if converted.dtype.kind == "f" or np.array_equal(converted, array) else array
