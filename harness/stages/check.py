"""The check stage, which runs onnx's own checker."""

from harness.stages.base import OptionValues, Role, Snippet, Stage, Tool


class Checker(Tool):
    name = "check"
    packages = ("onnx",)

    def call(self, options: OptionValues) -> Snippet:
        return Snippet("onnx.checker.check_model(onnx.load(path), full_check=True)", ("onnx",))


CHECK = Stage("check", Role.CHECK, (Checker(),), memory_per_byte=4)
