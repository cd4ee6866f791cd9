"""onnx's own checker."""

import os
import shutil

import onnx

from ..protocol import Task


def check(task: Task) -> None:
    path = task.inputs["model"]
    folder = os.path.dirname(path)
    if len(os.listdir(folder)) == 1:
        onnx.checker.check_model(onnx.load(path), full_check=True)
        return
    # External data is checked by path only, and given a path some releases write the inferred
    # shapes back into the file. So check a copy.
    shutil.copytree(folder, "copy", copy_function=shutil.copyfile)
    onnx.checker.check_model(os.path.join("copy", os.path.basename(path)), full_check=True)
