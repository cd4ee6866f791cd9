"""The export stage, which runs a recipe."""

from pydantic import ConfigDict

from harness.stages.base import Role, Stage, Tool
from harness.stages.options import Limits


class ExportOptions(Limits):
    """Beside the limits, the recipe's own options, such as opset, size, dynamic and checkpoint."""

    model_config = ConfigDict(extra="allow")


class Exporter(Tool):
    name = "export"
    packages = ("onnx",)
    shown_with = ("torch",)


EXPORT = Stage("export", Role.SOURCE, (Exporter(),), ExportOptions, by_default=True)
