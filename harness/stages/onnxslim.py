"""onnxslim."""

from harness.stages.base import Snippet, Values
from harness.stages.simplifier import Simplifier, SkipsConstantFolding, SkipsShapeInference
from harness.stages.transform import keywords

_KEYWORDS = {"skip_shape_inference": "no_shape_infer", "skip_constant_folding": "no_constant_folding"}


class OnnxslimOptions(SkipsConstantFolding, SkipsShapeInference):
    pass


class Onnxslim(Simplifier):
    name = "onnxslim"
    packages = ("onnxslim",)
    needs = ("onnx", "onnxruntime")
    options = OnnxslimOptions

    def call(self, options: Values) -> Snippet:
        arguments = keywords({_KEYWORDS[key]: True for key in options})
        return Snippet(f"model = onnxslim.slim(model{arguments})", ("onnxslim",))
