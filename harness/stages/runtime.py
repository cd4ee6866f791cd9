"""The load and run stages, which a runtime does."""

from dataclasses import dataclass

from harness.stages.base import Remedy, Role, Runtime, Snippet, Stage, Tool, Values

_READ_INPUTS = """\
inputs = os.path.join(here, "inputs.npz")
inputs = dict(numpy.load(inputs)) if os.path.exists(inputs) else {}"""


@dataclass(frozen=True)
class Load(Stage):
    name: str = "load"
    role: Role = Role.LOAD
    tools: tuple[Tool, ...] = ()
    memory_per_byte: int = 5
    by_default: bool = True

    def bypass(self, tool: Tool, options: Values) -> Remedy | None:
        lower = tool.levels(self.name, options)[:-1]
        return lower[0] if lower else None

    def where(self) -> str:
        return "by the runtime's optimiser"


@dataclass(frozen=True)
class Run(Stage):
    name: str = "run"
    role: Role = Role.RUN
    tools: tuple[Tool, ...] = ()
    memory_per_byte: int = 5
    brings: str | None = "load"
    shares_options: str | None = "load"
    by_default: bool = True

    def script(self, tool: Tool, options: Values) -> Snippet | None:
        call = tool.run_call() if isinstance(tool, Runtime) else None
        return call and Snippet(f"{_READ_INPUTS}\n{call.code}", ("numpy", *call.imports))
