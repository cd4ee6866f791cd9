"""The load and run stages, which a runtime does."""

from harness.stages.base import OptionValues, Remedy, Runtime, Snippet, Stage, Tool

_READ_INPUTS = """\
inputs = os.path.join(here, "inputs.npz")
inputs = dict(numpy.load(inputs)) if os.path.exists(inputs) else {}"""


class Load(Stage):
    def bypass(self, tool: Tool, options: OptionValues) -> Remedy | None:
        lower = tool.levels(self.name, options)[:-1]
        return lower[0] if lower else None

    def where(self) -> str:
        return "by the runtime's optimiser"


class Run(Stage):
    def script(self, tool: Tool, options: OptionValues) -> Snippet | None:
        call = tool.run_call() if isinstance(tool, Runtime) else None
        return call and Snippet(f"{_READ_INPUTS}\n{call.code}", ("numpy", *call.imports))
