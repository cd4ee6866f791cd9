"""Every axis."""

from collections.abc import Sequence

from harness.axes.base import Axis, Build, BuildSources
from harness.axes.commits import Commits
from harness.axes.images import Images
from harness.axes.pythons import Pythons
from harness.axes.releases import Releases

AXES: tuple[Axis, ...] = (Pythons(), Images(), Commits(), Releases())
"""The first one that has the two ends is searched."""


def builds(package: str, ends: Sequence[str], sources: BuildSources) -> Sequence[Build] | None:
    """None where nothing lies between the ends, as between two model files, or a package and its lack."""
    return next(filter(None, (axis.between(package, ends, sources) for axis in AXES)), None)
