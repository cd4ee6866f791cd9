"""Polygraphy's constant folding, as in `polygraphy surgeon sanitize --fold-constants`."""

# Polygraphy imports these two lazily, and would report their absence as its own error.
import onnx_graphsurgeon  # noqa: F401
import onnxruntime  # noqa: F401
from polygraphy.backend.onnx import fold_constants

from .. import model_files
from ..protocol import Task


def simplify(task: Task) -> None:
    infer = not task.options.get("skip_shape_inference")
    model_files.write(task, fold_constants(model_files.read(task), do_shape_inference=infer))
