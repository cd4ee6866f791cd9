"""What all the stages that take a model and give a model have in common."""

from dataclasses import dataclass, field

from harness.stages.base import LEAVING_OUT, OptionValues, Remedy, Role, Snippet, Stage, Tool
from harness.stages.options import Limits, Section


class TransformOptions(Limits):
    skip: bool | None = None
    """Leave the stage out."""


@dataclass(frozen=True)
class Transform(Stage):
    """Its tool's `call` takes a loaded model from `model`, and leaves the result there."""

    role: Role = Role.TRANSFORM
    tools: tuple[Tool, ...] = field(default=(), compare=False)
    own_options: type[Section] = TransformOptions
    memory_per_byte: int = 12

    def script(self, tool: Tool, options: OptionValues) -> Snippet:
        call = tool.call(options)
        if tool.takes_paths:
            target = 'target = os.path.join(tempfile.mkdtemp(), "model.onnx")'
            return Snippet(f"{target}\n{call.code}\npath = target", ("tempfile", *call.imports))
        saving = 'path = os.path.join(tempfile.mkdtemp(), "model.onnx")\nonnx.save(model, path)'
        return Snippet(f"model = onnx.load(path)\n{call.code}\n{saving}", ("onnx", "tempfile", *call.imports))

    def bypass(self, tool: Tool, options: OptionValues) -> Remedy:
        return Remedy(self.name, {"skip": True}, f"leave out {self.name}", LEAVING_OUT)


def keywords(options: OptionValues) -> str:
    """The options as further keyword arguments of a call."""
    return "".join(f", {key}={value!r}" for key, value in options.items())
