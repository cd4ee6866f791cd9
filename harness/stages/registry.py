"""Every stage and every tool. A new transform, simplifier or runtime is one entry here."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from harness.stages import (
    check,
    compare,
    export,
    float16,
    onnx_tools,
    onnxoptimizer,
    onnxscript,
    onnxsim,
    onnxslim,
    opencv,
    openvino,
    polygraphy,
    quantization,
    tensorrt,
)
from harness.stages.base import Role, Runtime, Stage, Tool
from harness.stages.benchmark import BENCHMARK as BENCHMARK
from harness.stages.onnxruntime import ONNXRUNTIME
from harness.stages.runtime import Load, Run
from harness.stages.transform import Transform
from harness.stages.user_test import TEST as TEST

_SIMPLIFIERS = (
    onnxsim.Onnxsim(),
    onnxslim.Onnxslim(),
    onnxoptimizer.Onnxoptimizer(),
    polygraphy.Polygraphy(),
)
_RUNTIMES = (
    ONNXRUNTIME,
    tensorrt.Tensorrt(),
    openvino.Openvino(),
    opencv.Opencv(),
)

EXPORT, CHECK, COMPARE = export.EXPORT, check.CHECK, compare.COMPARE
SIMPLIFY = Transform(
    "simplify", tools=(*_SIMPLIFIERS, *onnxscript.OPTIMIZE.tools), by_default=True, optional_tool=True
)
LOAD = Load("load", Role.LOAD, _RUNTIMES, memory_per_byte=5, by_default=True)
RUN = Run(
    "run", Role.RUN, _RUNTIMES, memory_per_byte=5, brings="load", shares_options="load", by_default=True
)
_TRANSFORMS = (
    SIMPLIFY,
    quantization.DYNAMIC,
    quantization.STATIC,
    float16.FLOAT16,
    onnxscript.OPTIMIZE,
    onnx_tools.CONVERT_OPSET,
    onnx_tools.INFER_SHAPES,
    onnx_tools.STRIP_SHAPES,
    onnx_tools.CUT,
)
SHAPE_REMEDIES = onnx_tools.STRIP_SHAPES, onnx_tools.INFER_SHAPES

STAGES = {stage.name: stage for stage in (EXPORT, *_TRANSFORMS, CHECK, LOAD, RUN, COMPARE, TEST, BENCHMARK)}
DEFAULT_STAGES = tuple(stage for stage in STAGES.values() if stage.by_default)

SIMPLIFIERS: dict[str, Tool] = {package: tool for tool in _SIMPLIFIERS for package in tool.packages}
"""The packages that simplify just by being named."""
ALL_SIMPLIFIERS = tuple(package for tool in SIMPLIFY.tools for package in tool.packages)
RUNTIME_NAMES = {tool.name: tool for tool in _RUNTIMES}
ALL_RUNTIMES: dict[str, Runtime] = {package: tool for tool in _RUNTIMES for package in tool.packages}
RUNTIMES = {package: tool for package, tool in ALL_RUNTIMES.items() if not tool.by_request}
"""The packages that make their tool a runtime of the matrix just by being named."""
SIMPLIFY_IF_LISTED = (*onnxslim.Onnxslim.packages, *onnxoptimizer.Onnxoptimizer.packages)
"""A freeze file often has these only as dependencies, so they run only where `stages` lists simplify."""
UNDER_TEST = frozenset({"onnx", *SIMPLIFIERS, *RUNTIMES})


def is_onnxsim(package: str) -> bool:
    return package in onnxsim.Onnxsim.packages


def is_onnxruntime(package: str) -> bool:
    return package in ONNXRUNTIME.packages


def chain(listed: Iterable[Stage]) -> tuple[Stage, ...]:
    """The stages in the order in which they run, with those that they bring. Only a transform can repeat."""
    wanted: list[Stage] = []
    for stage in listed:
        if stage not in wanted:
            wanted.append(stage)
        elif stage.role is Role.TRANSFORM:
            number = 2 + sum(x.repeats == stage.name for x in wanted)
            action = stage.action or stage.name
            wanted.append(replace(stage, name=f"{stage.name}_{number}", repeats=stage.name, action=action))
    for stage in wanted:
        if stage.brings and STAGES[stage.brings] not in wanted:
            wanted.append(STAGES[stage.brings])
    return tuple(sorted(wanted, key=lambda stage: stage.role.order))


def role_of(name: str) -> Role:
    """The role of a stage that stored results name. One that this release lacks is taken for a transform."""
    return STAGES[name].role if name in STAGES else Role.TRANSFORM


def leading_to(end: str, names: Sequence[str]) -> tuple[str, ...]:
    """Of a cell's stages, `end` and those whose products it depends on. The cell need not have `end`."""
    return _leading_to(end, tuple(dict.fromkeys(names)))


@functools.cache
def _leading_to(end: str, names: tuple[str, ...]) -> tuple[str, ...]:
    last = role_of(end)
    earlier = names[: names.index(end)] if end in names else names
    # Products are numbered in the order in which they are made from each other.
    needed = last.needs.value if last.needs else 0
    timed = TEST.name if last is Role.BENCHMARK else None
    return (*(x for x in earlier if role_of(x).makes.value <= needed or x == timed), *[end] * (end in names))


def is_optional(name: str) -> bool:
    """Whether some cells of a model may have the named stage while others do not."""
    first = STAGES.get(name) or STAGES.get(name.rpartition("_")[0])
    return bool(first and first.optional_tool)


def environment_of(name: str) -> str | None:
    """The stage whose environment the named one runs in. Compare and benchmark have none of their own."""
    return {Role.RUN: LOAD.name, Role.COMPARE: None, Role.BENCHMARK: None}.get(role_of(name), name)
