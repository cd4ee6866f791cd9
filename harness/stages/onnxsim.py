"""onnxsim, also published as onnx-simplifier."""

from typing import ClassVar

from harness.stages.base import OptionValues, PassList, Remedy, Snippet
from harness.stages.simplifier import Simplifier, SkipsConstantFolding, SkipsPasses, SkipsShapeInference
from harness.stages.transform import keywords


class OnnxsimOptions(SkipsPasses, SkipsConstantFolding, SkipsShapeInference):
    perform_optimization: bool | None = None
    """false leaves out every pass (onnxsim)."""


class Onnxsim(Simplifier):
    name = "onnxsim"
    packages = ("onnxsim", "onnx-simplifier")
    needs = ("onnx", "onnxruntime")
    options = OnnxsimOptions
    defaults: ClassVar[OptionValues] = {"perform_optimization": True}
    pass_lists = (PassList("skipped_optimizers"),)

    def call(self, options: OptionValues) -> Snippet:
        return Snippet(f"model, _ = onnxsim.simplify(model{keywords(options)})", ("onnxsim",))

    def switches(self, stage: str, options: OptionValues) -> list[Remedy]:
        no_pass = Remedy(stage, {"perform_optimization": False}, "simplify without any of its passes", 12)
        return [*super().switches(stage, options), no_pass]
