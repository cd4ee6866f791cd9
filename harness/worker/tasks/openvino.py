"""OpenVINO, on the processor."""

import functools
import re
import sys
from typing import Any, Callable, Dict

# With this, OpenVINO takes its stand-in that sends nothing, even in an environment that has the package.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import numpy as np  # noqa: E402
import openvino  # noqa: E402

from .. import tensors  # noqa: E402
from ..inputs import declared, interface  # noqa: E402
from ..protocol import StageFailed, Task, Untestable  # noqa: E402

if not hasattr(openvino, "Core"):  # Before 2023.1.
    import openvino.runtime as openvino

_PLACE = re.compile(r"Exception from|Check '.*' failed at \S+$|FrontEnd API failed with \w+:?$")
_LACKS = re.compile(
    r"(?:No conversion rule found for operations|does not support the following ONNX operations): ([^\n]+)"
)


def load(task: Task) -> None:
    open_session(task)


def run(task: Task) -> None:
    session = open_session(task)
    results = runner(task, session)()
    outputs = declared.Graph(task.inputs["model"]).outputs
    named = {x.name: results[port] for x, port in zip(outputs, session.outputs)}
    tensors.save(task.output("outputs", tensors.FILENAME), named)


def runner(task: Task, session: Any) -> Callable[[], Any]:
    graph = declared.Graph(task.inputs["model"])
    values = interface.feed(task, interface.wanted_by(graph))
    if not all(isinstance(x, np.ndarray) for x in values.values()):
        raise Untestable("OpenVINO takes no sequences or packed types from Python; leave out run")
    request, feed = session.create_infer_request(), _feed(graph, session.inputs, values)
    return lambda: request.infer(feed)


def _feed(graph: declared.Graph, ports: Any, values: Dict[str, Any]) -> Dict[int, Any]:
    """A port may have taken the name of the tensor that follows it, but the ports keep the inputs' order."""
    names = list(values)
    if len(ports) < len(names):  # OpenVINO drops an input that nothing reads.
        read = graph.names_read()
        names = [name for name in names if name in read]
    if len(ports) != len(names):
        names = [name for port in ports for name in sorted(port.get_names() & values.keys())[:1]]
    if len(ports) != len(names):
        raise Untestable("OpenVINO's inputs cannot be matched with the model's; leave out run")
    return {at: values[name] for at, name in enumerate(names)}


def open_session(task: Task) -> Any:
    threads = {"INFERENCE_NUM_THREADS": str(task.options["threads"])} if "threads" in task.options else {}
    config = {"INFERENCE_PRECISION_HINT": "f32", **threads, **task.options.get("config", {})}
    core = _core()
    try:
        return core.compile_model(core.read_model(task.inputs["model"]), "CPU", config)
    except RuntimeError as error:
        lacking = _LACKS.search(str(error))
        if lacking:
            names = lacking.group(1).strip()
            raise StageFailed("Unsupported", f"OpenVINO has no operator {names}\n{error}", names) from None
        if any(key in str(error) for key in config) and "property" in str(error).lower():
            raise Untestable(f"this OpenVINO does not take `config`: {_cause(error)}") from None
        raise StageFailed("RuntimeError", f"{_cause(error)}\n{error}") from None


@functools.lru_cache(maxsize=None)
def _core() -> Any:
    """It has to outlive the session. Without it, 2022.1 gives int32 in place of int64."""
    return openvino.Core()


def _cause(error: BaseException) -> str:
    """OpenVINO's messages begin with the places in its source that they passed through, and end with the
    cause.
    """
    lines = [x.strip() for x in str(error).splitlines() if x.strip() and not _PLACE.match(x.strip())]
    return "RuntimeError: " + " ".join(dict.fromkeys(lines[:2] + lines[2:][-3:]))
