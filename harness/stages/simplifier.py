"""The options and remedies that several simplifiers share."""

from harness.stages.base import OptionValues, Remedy, Tool
from harness.stages.options import Many, Section

# By option: the value that turns a part of the work off, that part, and the remedy's cost.
_SWITCHES = {
    "skip_shape_inference": (True, "shape inference", 10),
    "skip_constant_folding": (True, "constant folding", 11),
}


class SkipsShapeInference(Section):
    skip_shape_inference: bool | None = None


class SkipsConstantFolding(Section):
    skip_constant_folding: bool | None = None


class SkipsPasses(Section):
    skipped_optimizers: Many[str] | None = None
    """Passes to leave out (onnxsim, onnxoptimizer)."""


class Simplifier(Tool):
    def switches(self, stage: str, options: OptionValues) -> list[Remedy]:
        return [
            Remedy(stage, {option: value}, f"simplify without {part}", cost, shows=part)
            for option, (value, part, cost) in _SWITCHES.items()
            if option in self.options.model_fields
        ]
