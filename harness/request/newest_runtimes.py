"""The matrix for a model that is run without one."""

import sys
from dataclasses import replace

from harness.plan.axes import Catalogue
from harness.spec.matrix import Matrix
from harness.spec.pins import AxisValue, Choice, ReleasePin

_RUNTIME, _HOW_MANY = "onnxruntime", 3


def newest_series(catalogue: Catalogue, package: str, python: str, count: int) -> list[str]:
    """The last release of each of the newest minor series that have a wheel for the Python, oldest first."""
    usable = (x.version for x in catalogue.releases(package) if x.regular and x.runs_on(python))
    return list({tuple(x.split(".")[:2]): x for x in usable if "+" not in x}.values())[-count:]


def under_newest_runtimes(matrix: Matrix, catalogue: Catalogue) -> Matrix:
    versions = newest_series(catalogue, _RUNTIME, "{}.{}".format(*sys.version_info), _HOW_MANY)
    values: list[AxisValue] = [ReleasePin(_RUNTIME, version, where=matrix.source) for version in versions]
    return replace(matrix, axes={_RUNTIME: tuple(values or [Choice(_RUNTIME, "latest", matrix.source)])})
