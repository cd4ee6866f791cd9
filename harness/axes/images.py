"""Container images, which have only the order in which the user lists them."""

from collections.abc import Sequence

from harness.axes.base import Build, BuildSources
from harness.spec.pins import ImagePin


class Images:
    def between(self, package: str, ends: Sequence[str], sources: BuildSources) -> list[Build] | None:
        listed = [pin for pin in sources.pins if pin.package == package]
        if not any(isinstance(pin, ImagePin) and pin.label in ends for pin in listed):
            return None
        return list(map(Build, dict.fromkeys([*(pin.label for pin in listed), *ends])))
