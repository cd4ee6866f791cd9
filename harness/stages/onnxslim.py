"""onnxslim."""

from harness.stages.base import OptionValues, PassList, Snippet
from harness.stages.options import Many
from harness.stages.simplifier import Simplifier, SkipsConstantFolding, SkipsShapeInference
from harness.stages.transform import keywords


class OnnxslimOptions(SkipsConstantFolding, SkipsShapeInference):
    skip_optimizations: Many[str] | None = None
    """onnxslim's kinds of optimisation to leave out."""
    skip_fusion_patterns: Many[str] | None = None
    """onnxslim's fusion patterns to leave out."""


class Onnxslim(Simplifier):
    name = "onnxslim"
    packages = ("onnxslim",)
    needs = ("onnx", "onnxruntime")
    options = OnnxslimOptions
    pass_lists = (
        PassList("skip_fusion_patterns", "patterns"),
        PassList("skip_optimizations", "optimizations"),
    )

    def call(self, options: OptionValues) -> Snippet:
        given = {
            key: options[key] for key in ("skip_optimizations", "skip_fusion_patterns") if key in options
        }
        given |= {"no_shape_infer": True} if "skip_shape_inference" in options else {}
        if "skip_constant_folding" in options:  # 0.1.50 changed the keyword, and each ignores the other's.
            skipped = [*given.get("skip_optimizations", ()), "constant_folding"]
            given |= {"no_constant_folding": True, "skip_optimizations": skipped}
        arguments = keywords(given)
        return Snippet(f"model = onnxslim.slim(model{arguments})", ("onnxslim",))
