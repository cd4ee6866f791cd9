"""onnxoptimizer, with its fusion and elimination passes."""

from harness.stages.base import PassList, Snippet, Values
from harness.stages.simplifier import Simplifier, SkipsPasses


class Onnxoptimizer(Simplifier):
    name = "onnxoptimizer"
    packages = ("onnxoptimizer",)
    needs = ("onnx",)
    options = SkipsPasses
    pass_lists = (PassList("skipped_optimizers"),)

    def call(self, options: Values) -> Snippet:
        skipped = options.get("skipped_optimizers", [])
        passes = f"[p for p in onnxoptimizer.get_fuse_and_elimination_passes() if p not in {skipped!r}]"
        return Snippet(f"model = onnxoptimizer.optimize(model, {passes})", ("onnxoptimizer",))
