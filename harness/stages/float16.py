"""onnxconverter-common's conversion to half precision."""

from typing import Annotated

from pydantic import Field

from harness.stages.base import PassList
from harness.stages.keywords import Function
from harness.stages.options import Many, Positive, Section
from harness.stages.transform import Transform


class Float16Options(Section):
    min_positive_val: Positive | None = None
    max_finite_val: Positive | None = None
    keep_io_types: Annotated[bool | list[str], Field(union_mode="left_to_right")] | None = None
    disable_shape_infer: bool | None = None
    op_block_list: Many[str] | None = None
    node_block_list: Many[str] | None = None
    check_fp16_ready: bool | None = None


class Float16Converter(Function):
    name = "float16"
    packages = ("onnxconverter-common",)
    needs = ("onnx", "packaging")  # Some releases import packaging without declaring it.
    options = Float16Options
    pass_lists = (
        PassList("op_block_list", "operators", of_model=True),
        PassList("node_block_list", "nodes", of_model=True),
    )
    code = "model = onnxconverter_common.float16.convert_float_to_float16(model{})"
    imports = ("onnxconverter_common.float16",)


FLOAT16 = Transform("float16", tools=(Float16Converter(),), precision="float16", changes_interface=True)
