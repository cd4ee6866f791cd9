"""What the rest of the harness knows of a stage, and of the tool that does it."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from harness.stages.options import Limits, Section

OptionValues = Mapping[str, Any]
"""The options of one stage, by name."""


class Product(enum.Enum):
    """What one stage hands to a later one. Each is made from those before it."""

    MODEL = enum.auto()
    SESSION = enum.auto()
    OUTPUTS = enum.auto()
    VERDICT = enum.auto()


class Role(enum.Enum):
    """What a stage needs and what it makes. A cell's stages run in the order of their roles."""

    SOURCE = 0, None, Product.MODEL
    TRANSFORM = 1, Product.MODEL, Product.MODEL
    CHECK = 2, Product.MODEL, Product.VERDICT
    LOAD = 3, Product.MODEL, Product.SESSION
    RUN = 4, Product.SESSION, Product.OUTPUTS
    COMPARE = 5, Product.OUTPUTS, Product.VERDICT
    TEST = 6, Product.MODEL, Product.VERDICT
    BENCHMARK = 7, Product.OUTPUTS, Product.VERDICT

    def __init__(self, order: int, needs: Product | None, makes: Product) -> None:
        self.order, self.needs, self.makes = order, needs, makes

    @property
    def makes_model(self) -> bool:
        return self.makes is Product.MODEL


@dataclass(frozen=True)
class Snippet:
    """Python that does what a stage does. It finds the model's file in `path`."""

    code: str
    imports: tuple[str, ...] = ()


@dataclass(frozen=True)
class Remedy:
    """Options of one stage that may avoid a failure."""

    stage: str
    options: dict[str, Any]
    words: str
    cost: int
    """How much the remedy gives up, from 0 to `LEAVING_OUT`. Workarounds are listed cheapest first."""
    shows: str = ""
    """What the remedy shows to be the cause if it works, as in "constant folding"."""
    inserts: "Stage | None" = None
    """A transform to put before the stage."""


SKIPPING_A_PASS, LEAVING_OUT = 0, 100


@dataclass(frozen=True)
class PassList:
    """An option that takes names to leave out, and the worker's action that lists the names."""

    option: str
    action: str = "passes"
    of_model: bool = False
    """Whether the names come from the model that the stage gets."""
    keeps: bool = False
    """Whether the option takes the names to keep, in place of those to leave out."""


class Tool:
    """A package that does a stage's work. Its worker task is the file `worker/tasks/NAME.py`."""

    name: ClassVar[str]
    packages: ClassVar[tuple[str, ...]] = ()
    """The names under which it is published, the usual one first."""
    needs: ClassVar[tuple[str, ...]] = ()
    """The packages that must be installed beside it, whether or not it declares them."""
    excludes: ClassVar[tuple[str, ...]] = ()
    """The packages that it declares, and that are never installed."""
    required: ClassVar[tuple[str, ...]] = ()
    """Options of which at least one must be given."""
    takes_paths: ClassVar[bool] = False
    """For a transform: whether its `call` reads the file `path` and writes the file `target`."""
    shown_with: ClassVar[tuple[str, ...]] = ()
    """Other packages whose versions a cell shows, if they are installed."""
    options: ClassVar[type[Section]] = Section
    defaults: ClassVar[OptionValues] = {}
    """The defaults that are not false or empty."""
    variables: ClassVar[tuple[str, ...]] = ()
    """How the names begin of the environment variables that its compiled code reads."""
    pass_lists: ClassVar[tuple[PassList, ...]] = ()

    def own_options(self, given: OptionValues) -> dict[str, Any]:
        """The options that this tool takes. Defaults are left out, so that equal steps have one key."""
        return {
            key: value
            for key, value in given.items()
            if key in self.options.model_fields
            and (value != self.defaults[key] if key in self.defaults else value)
        }

    def requires(self, options: OptionValues) -> tuple[str, ...]:
        """The requirements that must be installed beside it under these options."""
        return self.needs

    def call(self, options: OptionValues) -> Snippet:
        """The tool's call under these options, as a user would write it."""
        raise NotImplementedError

    def switches(self, stage: str, options: OptionValues) -> list[Remedy]:
        """Remedies that each turn off one part of the tool's work."""
        return []

    def levels(self, stage: str, options: OptionValues) -> list[Remedy]:
        """Remedies that lower the tool's level of effort, from the lowest level to the one in use."""
        return []


class Runtime(Tool):
    """A tool that loads a model and runs it."""

    builds_engine: ClassVar[bool] = False
    """Whether load builds a file for the shapes to be tried, which run then takes in place of the model."""
    run_reports_load: ClassVar[bool] = False
    """Whether its run begins just as its load does and then calls `Task.loaded`, so one process does both."""
    reports_own_version: ClassVar[bool] = True
    """Whether the imported module has the version of the installed package."""
    shows_optimised_graph: ClassVar[bool] = False
    by_request: ClassVar[bool] = False
    """Whether it is used only where `runtimes` names it. Otherwise its package on an axis is enough."""

    def needs_gpu(self, options: OptionValues) -> bool:
        return False

    def rounds_to(self, options: OptionValues) -> str:
        """The precision that these options let it compute float32 in, if that is a lower one."""
        # TF32 has float16's ten bits of mantissa.
        return "float16" if options.get("precision") in ("fp16", "tf32") else ""

    def package_options(self, package: str) -> dict[str, Any]:
        """What the worker has to know about the name under which the tool was installed."""
        return {}

    def run_call(self) -> Snippet | None:
        """Python that turns `inputs` into the list `outputs`, with their names in `names`.

        The word OUTPUT_NAMES in it is replaced by the list of the outputs that the model declares, and
        OUTPUT_TYPES by their numpy types and ranks.
        """
        return None

    def timed_call(self, options: OptionValues, threads: int) -> Snippet | None:
        """Python that loads the model, and defines `run()`, which runs it once on `inputs`."""
        return None


@dataclass(frozen=True)
class Stage:
    """One part of a cell's pipeline. The engine runs a stage by its role, and never by its name."""

    name: str
    role: Role
    tools: tuple[Tool, ...] = field(compare=False)
    """The tools that can do it. The first is the default."""
    own_options: type[Section] = Limits
    """The options that it has whichever tool does it."""
    memory_per_byte: int = 0
    """How many bytes of memory a step is expected to take for each byte of its inputs."""
    brings: str | None = None
    """The stage that has to run before it, and is added if it is not listed."""
    shares_options: str | None = None
    """The stage under whose name its tool's options are given, if that is another."""
    by_default: bool = False
    optional_tool: bool = False
    """Whether it runs only in cells whose versions name one of its tools."""

    repeats: str = ""
    """For a transform that a chain has several times: the name of the first."""
    action: str = ""
    """The worker's function, if that does not have the stage's name."""
    sources: tuple[Path, ...] = ()
    """For the user's own transform: its file, then those that it imports."""
    precision: str = ""
    """What a lossy transform rounds to."""
    calibrates: bool = False
    """Whether it is given the model's inputs."""
    cuts: bool = False
    changes_interface: bool = False
    """Whether it may rename the model's inputs and outputs, or change their floating-point type."""

    def options_in(self, given: Mapping[str, OptionValues]) -> dict[str, Any]:
        """A repeated transform has the first one's options and its own, but is left out by itself."""
        first = {key: value for key, value in given.get(self.repeats, {}).items() if key != "skip"}
        return {**first, **given.get(self.name, {})}

    def tool(self, package: str) -> Tool:
        return next((tool for tool in self.tools if package in tool.packages), self.tools[0])

    def script(self, tool: Tool, options: OptionValues) -> Snippet | None:
        """The stage's lines of a reproducer, or None if the tool has none."""
        return tool.call(options)

    def bypass(self, tool: Tool, options: OptionValues) -> Remedy | None:
        """The remedy that turns off all that the stage does to the model, if it does anything."""
        return None

    def where(self) -> str:
        """Ends the sentence "The damage is done …"."""
        return f"in {self.name}"
