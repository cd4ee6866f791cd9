"""onnx's own checker."""

import os

import onnx

from ..protocol import Task


def check(task: Task) -> None:
    path = task.inputs["model"]
    if len(os.listdir(os.path.dirname(path))) == 1:
        onnx.checker.check_model(onnx.load(path), full_check=True)
        return
    # External data is checked by path only, and given a path some releases write the inferred
    # shapes back into the file. So check a copy.
    onnx.checker.check_model(task.copy_of("model"), full_check=True)
