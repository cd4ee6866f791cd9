"""onnxconverter-common's conversion to half precision."""

import onnx.shape_inference
from onnxconverter_common.float16 import convert_float_to_float16

from ..protocol import Task
from ..tools import keywords, model_files


def float16(task: Task) -> None:
    options = keywords.accepted(convert_float_to_float16, task.options, "onnxconverter-common")
    if model_files.is_large(task) and not options.get("disable_shape_infer"):
        # The converter would infer the shapes with all the weights loaded.
        options = {**options, "disable_shape_infer": True}
        model = model_files.read_through(task, onnx.shape_inference.infer_shapes)
    else:
        model = model_files.read(task)
    model_files.write(task, convert_float_to_float16(model, **options))


def operators(task: Task) -> None:
    task.details["passes"] = {node.op_type: [node.op_type] for node in model_files.read(task).graph.node}


def nodes(task: Task) -> None:
    task.details["passes"] = {x.name: [x.name] for x in model_files.read(task).graph.node if x.name}
