"""OpenVINO, on the processor."""

import re
import sys
from typing import Any, Callable

# With this, OpenVINO takes its stand-in that sends nothing, even in an environment that has the package.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import numpy as np  # noqa: E402
import onnx  # noqa: E402, F401
import openvino  # noqa: E402

from .. import interface, tensors  # noqa: E402
from ..protocol import Failure, Task, Untestable  # noqa: E402

if not hasattr(openvino, "Core"):  # Before 2023.1.
    import openvino.runtime as openvino

_LACKS = re.compile(
    r"(?:No conversion rule found for operations|does not support the following ONNX operations): ([^\n]+)"
)


def load(task: Task) -> None:
    open_session(task)


def run(task: Task) -> None:
    session = open_session(task)
    results = runner(task, session)()
    outputs = interface.declared(task.inputs["model"])[1]
    named = {x.name: results[port] for x, port in zip(outputs, session.outputs)}
    tensors.save(task.output("outputs", tensors.FILENAME), named)


def runner(task: Task, session: Any) -> Callable[[], Any]:
    values = interface.feed(task, interface.declared(task.inputs["model"])[0])
    if not all(isinstance(x, np.ndarray) for x in values.values()):
        raise Untestable("OpenVINO takes no sequences or packed types from Python; leave out run")
    # A port may have taken the name of the tensor that follows it, but it keeps its place.
    in_order = len(session.inputs) == len(values)
    feed = {
        at: x if in_order else values[name]
        for at, (port, x) in enumerate(zip(session.inputs, values.values()))
        for name in ([""] if in_order else port.get_names() & values.keys())
    }
    request = session.create_infer_request()
    return lambda: request.infer(feed)


def open_session(task: Task) -> Any:
    threads = {"INFERENCE_NUM_THREADS": str(task.options["threads"])} if "threads" in task.options else {}
    config = {"INFERENCE_PRECISION_HINT": "f32", **threads, **task.options.get("config", {})}
    core = openvino.Core()
    try:
        return core.compile_model(core.read_model(task.inputs["model"]), "CPU", config)
    except RuntimeError as error:
        lacking = _LACKS.search(str(error))
        if lacking:
            names = lacking.group(1).strip()
            raise Failure("Unsupported", f"OpenVINO has no operator {names}\n{error}", names) from None
        if any(key in str(error) for key in config) and "property" in str(error).lower():
            raise Untestable(f"this OpenVINO does not take `config`: {_cause(error)}") from None
        raise Failure("RuntimeError", f"{_cause(error)}\n{error}") from None


def _cause(error: BaseException) -> str:
    """OpenVINO's messages begin with the places in its source that they passed through."""
    lines = [x.strip() for x in str(error).splitlines() if x.strip() and not x.startswith("Exception from")]
    return "RuntimeError: " + " ".join(lines[:3])
