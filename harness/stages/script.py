"""A transform that the user wrote."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.stages.base import OptionValues, Snippet, Tool
from harness.stages.transform import Transform, keywords


@dataclass(frozen=True)
class Script(Tool):
    file: Path
    requirements: tuple[str, ...]
    declared: OptionValues
    """The script's own options, with their defaults."""

    name = "script"
    packages = ("onnx",)
    takes_paths = True

    def own_options(self, given: OptionValues) -> dict[str, Any]:
        return {key: given.get(key, default) for key, default in self.declared.items()}

    def requires(self, options: OptionValues) -> tuple[str, ...]:
        return self.requirements

    def call(self, options: OptionValues) -> Snippet:
        function = f'runpy.run_path(os.path.join(here, {self.file.name!r}))["transform"]'
        return Snippet(f"{function}(path, target{keywords(options)})", ("runpy",))


def stage(script: Script, sources: tuple[Path, ...]) -> Transform:
    """It may rename the model's inputs and outputs."""
    return Transform(
        script.file.stem, tools=(script,), action="transform", sources=sources, changes_interface=True
    )
