"""Read and write a model, beyond protobuf's 2 GB too."""

import os
from typing import Any, Callable

import numpy as np
import onnx
from onnx import external_data_helper

from ..protocol import Task

_PROTOBUF_LIMIT = 2**31 - 2**20
_SMALL_TENSOR = 4096


def read(task: Task) -> Any:
    return onnx.load(task.inputs["model"])


def is_large(task: Task) -> bool:
    """Whether the loaded model could not be serialised, which onnx's compiled functions do first."""
    found = os.walk(os.path.dirname(task.inputs["model"]))
    return (
        sum(os.path.getsize(os.path.join(at, x)) for at, _, names in found for x in names) > _PROTOBUF_LIMIT
    )


def read_through(task: Task, change: Callable[[Any], Any]) -> Any:
    """The model after a change that needs no large weight's values. A large model loads those afterwards."""
    if not is_large(task):
        return change(read(task))
    model = onnx.load(task.inputs["model"], load_external_data=False)
    left_out = {}
    for tensor in external_data_helper._get_all_tensors(model):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        if tensor.name and tensor.name not in left_out and np.prod(tensor.dims) > _SMALL_TENSOR:
            left_out[tensor.name] = tensor.SerializeToString()
        else:  # It may be a shape or an axis.
            _load(task, tensor)
    model = change(model)
    # They are found by name, since the version converter of onnx 1.17 forgets where their data lies.
    for tensor in external_data_helper._get_all_tensors(model):
        if tensor.name in left_out and not tensor.raw_data and np.prod(tensor.dims) > _SMALL_TENSOR:
            tensor.ParseFromString(left_out[tensor.name])
            _load(task, tensor)
    return model


def _load(task: Task, tensor: Any) -> None:
    external_data_helper.load_external_data_for_tensor(tensor, os.path.dirname(task.inputs["model"]))
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]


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
