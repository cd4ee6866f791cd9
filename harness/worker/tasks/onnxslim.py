"""onnxslim."""

import onnxruntime  # noqa: F401  Without it onnxslim leaves constants unfolded, and says nothing.
import onnxslim

from .. import model_files
from ..protocol import Failure, Task


def simplify(task: Task) -> None:
    options = {}
    if task.options.get("skip_shape_inference"):
        options["no_shape_infer"] = True
    if task.options.get("skip_constant_folding"):
        options["no_constant_folding"] = True
    model = onnxslim.slim(model_files.read(task), **options)
    if model is None:
        raise Failure("NoModel", "onnxslim returned no model")
    model_files.write(task, model)
