"""Make the inputs for a finished model file."""

import onnx

from .. import cases
from ..protocol import Task


def prepare(task: Task) -> None:
    cases.write(task, onnx.load(task.inputs["model"], load_external_data=False).graph)
