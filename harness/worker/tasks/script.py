"""Run a transform that the user wrote."""

import os
import runpy
import shutil
import sys

from ..protocol import Failure, Task


def transform(task: Task) -> None:
    task.runs_recipe = True
    sys.dont_write_bytecode = True  # The script's folder is an artefact, and must stay as it is.
    sys.path.append(os.path.dirname(task.inputs["script"]))
    folder, name = os.path.split(task.inputs["model"])
    shutil.copytree(folder, "source", copy_function=shutil.copyfile)
    target = task.output("model", "model.onnx")
    function = runpy.run_path(task.inputs["script"])["transform"]
    function(os.path.abspath(os.path.join("source", name)), target, **task.options)
    if not os.path.exists(target):
        raise Failure("NoModel", "transform() returned without writing the model")
