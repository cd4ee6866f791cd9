"""Read and write a model, beyond protobuf's 2 GB too."""

from typing import Any

import onnx

from ..protocol import Task

_PROTOBUF_LIMIT = 2**31 - 2**20


def read(task: Task) -> Any:
    return onnx.load(task.inputs["model"])


def write(task: Task, model: Any) -> None:
    path = task.output("model", "model.onnx")
    try:
        data = model.SerializeToString()
    except Exception:  # Too large; the class depends on protobuf's release and backend.
        data = b""
    if 0 < len(data) < _PROTOBUF_LIMIT:
        with open(path, "wb") as file:
            file.write(data)
    else:
        onnx.save(model, path, save_as_external_data=True, location="model.data")
