"""Make a freeze file from another machine fit this one."""

import functools
from dataclasses import replace

from packaging import tags
from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

from harness.plan.axes import Lookup
from harness.spec.freeze import Entry, Freeze
from harness.spec.pins import Pin
from harness.spec.releases import minor


def entries_here(freeze: Freeze, python: str, lookup: Lookup) -> dict[str, Entry]:
    return {
        name: replace(entry, pin=_for_this_platform(entry.pin, lookup)) if entry.pin else entry
        for name, entry in freeze.for_python(python).items()
    }


def other_python(freeze: Freeze, python: str) -> list[str]:
    """A note if the file points to another Python than the default, which the cells then have."""
    for hint in freeze.python_hints:
        allowed = SpecifierSet(hint.specifier)
        fitting = [f"3.{n}" for n in range(6, 30) if f"3.{n}.0" in allowed or f"3.{n}.99" in allowed]
        if fitting and minor(python) not in fitting:
            nearest = min(fitting, key=lambda x: abs(int(x[2:]) - int(minor(python)[2:])))
            return [
                f"{hint.where}: {hint.words}, but the cells have Python {python}; add "
                f'`python: "{nearest}"` to the matrix, or --python {nearest} to the command'
            ]
    return []


@functools.cache
def _platforms() -> frozenset[str]:
    return frozenset({"any", *tags.platform_tags()})


def _for_this_platform(pin: Pin, lookup: Lookup) -> Pin:
    if not pin.wheel or any(tag.platform in _platforms() for tag in parse_wheel_filename(pin.filename)[3]):
        return pin
    release = lookup.catalogue.release(pin.package, pin.version.partition("+")[0])
    if not release:
        return pin
    lookup.notes.append(
        f"{pin.where}: {pin.filename} is for another platform; replaced by the index's "
        f"{pin.package} {release.version}"
    )
    return Pin(pin.package, release.version, where=pin.where)
