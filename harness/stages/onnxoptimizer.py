"""onnxoptimizer, with its fusion and elimination passes."""

from harness.stages.base import OptionValues, PassList, Snippet
from harness.stages.simplifier import Simplifier, SkipsPasses


class Onnxoptimizer(Simplifier):
    name = "onnxoptimizer"
    packages = ("onnxoptimizer",)
    needs = ("onnx",)
    options = SkipsPasses
    pass_lists = (PassList("skipped_optimizers"),)

    def call(self, options: OptionValues) -> Snippet:
        skipped = options.get("skipped_optimizers", [])
        passes = f"[p for p in onnxoptimizer.get_fuse_and_elimination_passes() if p not in {skipped!r}]"
        return Snippet(f"model = onnxoptimizer.optimize(model, {passes})", ("onnxoptimizer",))
