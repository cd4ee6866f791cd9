"""The transforms that onnx itself does."""

from typing import ClassVar

from pydantic import PositiveInt

from harness.stages.base import OptionValues, Snippet
from harness.stages.keywords import Function
from harness.stages.options import Many, Section
from harness.stages.transform import Transform


class OpsetOptions(Section):
    opset: PositiveInt | None = None
    """The opset to convert to."""


class InferenceOptions(Section):
    check_type: bool | None = None
    strict_mode: bool | None = None
    data_prop: bool | None = None


class CutOptions(Section):
    inputs: Many[str] | None = None
    """Tensors at which the part begins; default: the model's inputs."""
    outputs: Many[str] | None = None
    """Tensors at which the part ends; default: the model's outputs."""


class _Onnx(Function):
    name = "onnx_tools"
    packages: ClassVar[tuple[str, ...]] = ("onnx",)


class Converter(_Onnx):
    options = OpsetOptions
    required = ("opset",)

    def call(self, options: OptionValues) -> Snippet:
        code = f"model = onnx.version_converter.convert_version(model, {options['opset']})"
        return Snippet(code, ("onnx.version_converter",))


class Inference(_Onnx):
    options = InferenceOptions
    code = "model = onnx.shape_inference.infer_shapes(model{})"


class Stripper(_Onnx):
    code = "del model.graph.value_info[:]"


class Extractor(_Onnx):
    options = CutOptions
    required = ("inputs", "outputs")

    def call(self, options: OptionValues) -> Snippet:
        inputs, outputs = (
            repr(options[key]) if options.get(key) else f"[x.name for x in model.graph.{key[:-1]}]"
            for key in ("inputs", "outputs")
        )
        extractor = "onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))"
        return Snippet(f"model = {extractor}.extract_model({inputs}, {outputs})", ("onnx.utils",))


CONVERT_OPSET = Transform("convert_opset", tools=(Converter(),))
INFER_SHAPES = Transform("infer_shapes", tools=(Inference(),))
STRIP_SHAPES = Transform("strip_shapes", tools=(Stripper(),))
CUT = Transform("cut", tools=(Extractor(),), cuts=True)
