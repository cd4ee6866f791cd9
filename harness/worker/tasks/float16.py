"""onnxconverter-common's conversion to half precision."""

from onnxconverter_common.float16 import convert_float_to_float16

from ..protocol import Task
from ..tools import keywords, model_files


def float16(task: Task) -> None:
    options = keywords.accepted(convert_float_to_float16, task.options, "onnxconverter-common")
    model_files.write(task, convert_float_to_float16(model_files.read(task), **options))


def operators(task: Task) -> None:
    task.details["passes"] = {node.op_type: [node.op_type] for node in model_files.read(task).graph.node}
