"""Run a transform that the user wrote."""

import os
import runpy
import sys

from ..protocol import StageFailed, Task


def transform(task: Task) -> None:
    task.runs_recipe = True
    sys.dont_write_bytecode = True  # The script's folder is an artefact, and must stay as it is.
    sys.path.append(os.path.dirname(task.inputs["script"]))
    source = task.copy_of("model")
    target = task.output("model", "model.onnx")
    function = runpy.run_path(task.inputs["script"])["transform"]
    function(source, target, **task.options)
    if not os.path.exists(target):
        raise StageFailed("NoModel", "transform() returned without writing the model")
