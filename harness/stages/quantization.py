"""onnxruntime's two quantisers."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from harness.stages.base import OptionValues, PassList, Snippet
from harness.stages.keywords import Function
from harness.stages.onnxruntime import ONNXRUNTIME
from harness.stages.options import Many, Scalar, Section
from harness.stages.transform import Transform
from harness.worker.tools.keywords import QUANTISER_ENUMS

QuantType = Literal["QInt8", "QUInt8", "QFLOAT8E4M3FN", "QInt16", "QUInt16", "QInt4", "QUInt4"]
_READER = """\
class Reader(onnxruntime.quantization.CalibrationDataReader):
    samples = iter([dict(numpy.load(os.path.join(here, "inputs.npz")))])

    def get_next(self):
        return next(self.samples, None)
"""


class DynamicOptions(Section):
    op_types_to_quantize: Many[str] | None = None
    per_channel: bool | None = None
    reduce_range: bool | None = None
    weight_type: QuantType | None = None
    nodes_to_quantize: Many[str] | None = None
    nodes_to_exclude: Many[str] | None = None
    optimize_model: bool | None = None
    use_external_data_format: bool | None = None
    extra_options: dict[str, Annotated[Scalar | list[str], Field(union_mode="left_to_right")]] | None = None


class StaticOptions(DynamicOptions):
    quant_format: Literal["QOperator", "QDQ"] | None = None
    activation_type: QuantType | None = None
    calibrate_method: Literal["MinMax", "Entropy", "Percentile", "Distribution"] | None = None
    calibration_providers: Many[str] | None = None


class Dynamic(Function):
    name = "quantization"
    packages = ONNXRUNTIME.packages
    needs = ("onnx",)
    options: ClassVar[type[Section]] = DynamicOptions
    variables = ONNXRUNTIME.variables
    takes_paths = True
    pass_lists = (
        PassList("op_types_to_quantize", "operators", of_model=True, keeps=True),
        PassList("nodes_to_exclude", "nodes", of_model=True),
    )
    code = "onnxruntime.quantization.quantize_dynamic(path, target{})"

    def call(self, options: OptionValues) -> Snippet:
        def written(key: str, value: object) -> str:
            enum = QUANTISER_ENUMS.get(key)
            return f"onnxruntime.quantization.{enum}.{value}" if enum else repr(value)

        arguments = "".join(f", {key}={written(key, value)}" for key, value in options.items())
        return Snippet(self.code.format(arguments), ("numpy", "onnxruntime.quantization"))


class Static(Dynamic):
    options = StaticOptions
    code = _READER + "\nonnxruntime.quantization.quantize_static(path, target, Reader(){})"


DYNAMIC = Transform("quantize_dynamic", tools=(Dynamic(),), precision="int8")
STATIC = Transform("quantize_static", tools=(Static(),), precision="int8", calibrates=True)
