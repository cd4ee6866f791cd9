"""The check stage, which runs onnx's own checker."""

from harness.stages.base import Role, Snippet, Stage, Tool, Values


class Checker(Tool):
    name = "check"
    packages = ("onnx",)

    def call(self, options: Values) -> Snippet:
        return Snippet("onnx.checker.check_model(onnx.load(path), full_check=True)", ("onnx",))


CHECK = Stage("check", Role.CHECK, (Checker(),), memory_per_byte=4)
