"""The matrix for a model that is run without one."""

from dataclasses import replace

from harness.plan.axes import Catalogue
from harness.spec.matrix import Matrix
from harness.spec.pins import AxisValue, Choice, ReleasePin
from harness.spec.releases import OWN_PYTHON
from harness.stages.onnxruntime import ONNXRUNTIME

_HOW_MANY = 3


def newest_series(catalogue: Catalogue, package: str, python: str, count: int) -> list[str]:
    """The last release of each of the newest minor series that have a wheel for the Python, oldest first."""
    usable = (x.version for x in catalogue.releases(package) if x.regular and x.runs_on(python))
    return list({tuple(x.split(".")[:2]): x for x in usable if "+" not in x}.values())[-count:]


def under_newest_runtimes(matrix: Matrix, catalogue: Catalogue) -> Matrix:
    def axis(package: str) -> tuple[AxisValue, ...]:
        versions = newest_series(catalogue, package, OWN_PYTHON, _HOW_MANY)
        pins = tuple(ReleasePin(package, version, where=matrix.source) for version in versions)
        return pins or (Choice(package, "latest", matrix.source),)

    packages = (runtime.packages[0] for runtime in matrix.runtimes or [ONNXRUNTIME])
    return replace(matrix, axes={package: axis(package) for package in packages})
