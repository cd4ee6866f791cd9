"""Polygraphy's constant folding, as in `polygraphy surgeon sanitize --fold-constants`."""

import inspect

# Polygraphy imports these two lazily, and would report their absence as its own error.
import onnx_graphsurgeon  # noqa: F401
import onnxruntime  # noqa: F401
from polygraphy.backend.onnx import FoldConstants

from ..protocol import Task
from ..tools import model_files


def simplify(task: Task) -> None:
    options = {"do_shape_inference": not task.options.get("skip_shape_inference")}
    # onnxruntime's symbolic inference, the default where it is offered, takes many minutes on a detector.
    if "allow_onnxruntime_shape_inference" in inspect.signature(FoldConstants.__init__).parameters:
        options["allow_onnxruntime_shape_inference"] = False
    model_files.write(task, FoldConstants(model_files.read(task), **options)())
