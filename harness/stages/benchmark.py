"""The benchmark stage, which sets a cell's speed and size against a baseline's, and what it measures."""

import re
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from harness.stages.base import OptionValues, Role, Stage, Tool
from harness.stages.options import Section

Factor = Annotated[float, Field(gt=1, allow_inf_nan=False)]


@dataclass(frozen=True)
class Metric:
    name: str
    """Its key in a cell's `metrics`."""
    title: str
    unit: str
    worse: str
    """What a worse cell is. It is also the option that says by what factor."""
    floor: float
    """A smaller difference is ignored, whatever its ratio."""
    sampled: bool = True
    """Whether it varies from one process to the next."""

    def amount(self, value: float) -> str:
        if value >= 100 or not self.unit:
            digits = f"{value:.0f}"
        else:
            digits = f"{value:.2f}" if self.unit == "MB" and value < 1 else f"{value:.3g}"
        return f"{digits} {self.unit}".strip()


LATENCY = Metric("latency_ms", "latency", "ms", "slower", 0.02)
LOAD_TIME = Metric("load_ms", "load time", "ms", "slower", 50)
MEMORY = Metric("peak_memory_mb", "peak memory", "MB", "larger", 16)
FILE_SIZE = Metric("file_mb", "file size", "MB", "larger", 1, sampled=False)
NODES = Metric("nodes", "node count", "", "larger", 2, sampled=False)
METRICS = {metric.name: metric for metric in (LATENCY, LOAD_TIME, MEMORY, FILE_SIZE, NODES)}

WHOLE_COMMAND_FLOOR_MS = 50
"""The floor of a test's latency where no `figure` is given, and starting Python is a part of it."""


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


class BenchmarkOptions(Section):
    threads: Annotated[int, Field(ge=1, le=4096)] | None = None
    """How many threads a run may use; the default is 1."""
    slower: Factor | None = None
    """A latency or a load time that is this many times the baseline's is NG; the default is 1.10."""
    larger: Factor | None = None
    """The same for peak memory, file size and the number of nodes; the default is 1.25."""
    figure: Annotated[str, AfterValidator(_compiles)] | None = None
    """For a test: a regular expression that picks a time from its output."""


class Timer(Tool):
    name = "benchmark"
    options = BenchmarkOptions
    defaults: ClassVar[OptionValues] = {"threads": 1, "slower": 1.10, "larger": 1.25}


class Benchmark(Stage):
    def script(self, tool: Tool, options: OptionValues) -> None:
        """A slowdown takes two environments, so it has a reproducer of its own."""


BENCHMARK = Benchmark("benchmark", Role.BENCHMARK, (Timer(),), brings="run")
