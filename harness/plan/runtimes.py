"""Which runtimes a matrix's columns have, and in which releases."""

from collections.abc import Collection
from typing import NamedTuple

from harness.plan.axes import AxisPoint
from harness.spec.matrix import Matrix
from harness.stages import registry
from harness.stages.base import Role
from harness.stages.onnxruntime import ONNXRUNTIME

AxisPoints = dict[str, list[AxisPoint]]


class RuntimeChoice(NamedTuple):
    package: str
    points: dict[str, AxisPoint]
    """The runtime's own release, and onnxruntime's where another runtime's cell needs that too."""


def packages(matrix: Matrix) -> set[str]:
    """The packages whose axes add up and do not multiply, since a cell has one runtime."""
    return {*registry.RUNTIMES, *(package for runtime in matrix.runtimes for package in runtime.packages)}


def choices(matrix: Matrix, axes: AxisPoints, frozen: Collection[str]) -> list[RuntimeChoice]:
    if not matrix.runtimes:
        stated = [
            RuntimeChoice(name, {name: point})
            for name in axes
            if name in registry.RUNTIMES
            for point in axes[name]
        ]
        present = [name for name in frozen if name in registry.RUNTIMES]
        chosen = list(filter(registry.is_onnxruntime, present)) or present[:1] or ["onnxruntime"]
        found = stated or [RuntimeChoice(name, {}) for name in chosen]
    else:
        found = [x for runtime in matrix.runtimes for x in _of(runtime.packages, axes, frozen)]
    return [x for choice in found for x in _with_onnxruntime(choice, matrix, axes.get("onnxruntime", []))]


def _of(names: tuple[str, ...], axes: AxisPoints, frozen: Collection[str]) -> list[RuntimeChoice]:
    stated = [RuntimeChoice(name, {name: point}) for name in axes if name in names for point in axes[name]]
    return stated or [RuntimeChoice(next((name for name in names if name in frozen), names[0]), {})]


def _with_onnxruntime(choice: RuntimeChoice, matrix: Matrix, points: list[AxisPoint]) -> list[RuntimeChoice]:
    """onnxruntime may quantise the model that another runtime loads, and gives the reference for it."""
    stages = [stage for model in matrix.models for stage in model.stages or matrix.stages]
    transforms = any(x.role is Role.TRANSFORM and "onnxruntime" in x.tools[0].packages for x in stages)
    is_only_place = bool(matrix.runtimes) and (len(points) == 1 or ONNXRUNTIME not in matrix.runtimes)
    if registry.is_onnxruntime(choice.package) or not points or not (transforms or is_only_place):
        return [choice]
    return [RuntimeChoice(choice.package, choice.points | {"onnxruntime": point}) for point in points]
