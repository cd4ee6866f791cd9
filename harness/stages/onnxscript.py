"""onnxscript's optimiser."""

from pydantic import NonNegativeInt

from harness.stages.keywords import Function
from harness.stages.options import Section
from harness.stages.transform import Transform


class OnnxscriptOptions(Section):
    num_iterations: NonNegativeInt | None = None
    onnx_shape_inference: bool | None = None
    stop_if_no_change: bool | None = None
    input_size_limit: NonNegativeInt | None = None
    output_size_limit: NonNegativeInt | None = None
    inline: bool | None = None


class Optimizer(Function):
    name = "onnxscript"
    packages = ("onnxscript",)
    needs = ("onnx",)
    options = OnnxscriptOptions
    code = "model = onnxscript.optimizer.optimize(model{})"
    imports = ("onnxscript.optimizer",)


OPTIMIZE = Transform("onnxscript_optimize", tools=(Optimizer(),))
