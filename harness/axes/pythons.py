"""The minor versions of Python."""

from collections.abc import Sequence

from harness.axes.base import Build, BuildSources
from harness.plan.versions import PYTHON


class Pythons:
    def between(self, package: str, ends: Sequence[str], sources: BuildSources) -> list[Build] | None:
        """They run from the good end to the bad, since an older Python that fails was fixed by nobody."""
        if package != PYTHON:
            return None
        good, bad = (int(label.split(".")[1]) for label in ends)
        step = 1 if good < bad else -1
        return list(map(Build, [ends[0], *(f"3.{x}" for x in range(good + step, bad, step)), ends[1]]))
