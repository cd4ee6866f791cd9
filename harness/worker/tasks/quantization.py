"""onnxruntime's quantisers."""

from typing import Any, Dict, List

import onnx
from onnxruntime import quantization

from .. import tensors
from ..inputs import declared, interface
from ..protocol import Task, Untestable
from ..tools import keywords
from ..tools.keywords import QUANTISER_ENUMS


def quantize_dynamic(task: Task) -> None:
    _quantize(task, "quantize_dynamic")


def quantize_static(task: Task) -> None:
    wanted = interface.wanted_by(declared.Graph(task.inputs["model"]))
    paths = [path for name, path in task.inputs.items() if name.startswith("calibration")]
    samples = [interface.fitted(tensors.load(path), wanted) for path in paths]
    if not samples or any(len(sample) < len(wanted) for sample in samples):
        raise Untestable("there are no inputs to calibrate this model on; give it `inputs`")
    waiting = iter(samples)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Any:
            return next(waiting, None)

    _quantize(task, "quantize_static", Reader())


def _quantize(task: Task, name: str, *more: Any) -> None:
    function = getattr(quantization, name, None)
    if not function:
        raise keywords.lacks("onnxruntime", name)
    options = keywords.accepted(function, task.options, "onnxruntime")
    for key in QUANTISER_ENUMS.keys() & options.keys():
        options[key] = getattr(getattr(quantization, QUANTISER_ENUMS[key], None), options[key], None)
        if options[key] is None:
            raise keywords.lacks("onnxruntime", f"{key} {task.options[key]}")
    # The quantiser writes beside its input, so it gets a copy.
    function(task.copy_of("model"), task.output("model", "model.onnx"), *more, **options)


def operators(task: Task) -> None:
    """The operator types that the stage would quantise. The dynamic quantiser turns Gemm into MatMul."""
    present = {node.op_type for node in _nodes(task)} | {"MatMul"}
    task.details["passes"] = {name: [name] for name in sorted(present & _quantisable(task))}


def nodes(task: Task) -> None:
    kinds = _quantisable(task) | {"Gemm"}
    found: Dict[str, List[str]] = {
        x.name: [x.name, *[x.name + "_MatMul"] * (x.op_type == "Gemm")]
        for x in _nodes(task)
        if x.name and x.op_type in kinds
    }
    task.details["passes"] = found


def _nodes(task: Task) -> Any:
    return onnx.load(task.inputs["model"], load_external_data=False).graph.node


def _quantisable(task: Task) -> Any:
    from onnxruntime.quantization import registry

    if task.options["action"] == "quantize_dynamic":
        return set(registry.IntegerOpsRegistry)
    return {*registry.QLinearOpsRegistry, *getattr(registry, "QDQRegistry", ())}
