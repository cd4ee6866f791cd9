"""Polygraphy's constant folding."""

from harness.stages.base import OptionValues, Snippet
from harness.stages.simplifier import Simplifier, SkipsShapeInference


class Polygraphy(Simplifier):
    name = "polygraphy"
    packages = ("polygraphy",)
    needs = ("onnx", "onnxruntime", "onnx-graphsurgeon")
    options = SkipsShapeInference

    def call(self, options: OptionValues) -> Snippet:
        how = f"do_shape_inference={not options}, allow_onnxruntime_shape_inference=False"
        code = f"model = polygraphy.backend.onnx.fold_constants(model, {how})"
        return Snippet(code, ("polygraphy.backend.onnx",))
