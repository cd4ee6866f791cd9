"""Make a freeze file from another machine fit this one."""

from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

from harness.plan.axes import Lookup
from harness.spec import pins
from harness.spec.freeze import Freeze, FreezeEntry
from harness.spec.pins import InstalledPin, LocatedPin, ReleasePin
from harness.spec.releases import minor, platforms, pythons_for
from harness.stages import registry
from harness.words import listed

_FEWEST_RELEASES = 5  # A package with fewer may only hold the name of one of conda's programs.


def entries_here(freeze: Freeze, python: str, lookup: Lookup, installs_all: bool) -> dict[str, FreezeEntry]:
    """`installs_all` says that the file's packages are installed, and do not only constrain."""
    entries = freeze.for_python(python)
    unknown = [
        x
        for x, entry in entries.items()
        if installs_all and entry.from_conda and not _is_on_index(entry, lookup)
    ]
    if names := [*freeze.not_python, *unknown]:
        lookup.notes.append(
            f"left out conda's packages that are not the index's Python packages: {listed(names, 60)}"
        )
    return {
        name: replace(entry, pin=_pin_here(entry.pin, entry, python, lookup)) if entry.pin else entry
        for name, entry in entries.items()
        if name not in unknown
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


def _is_on_index(entry: FreezeEntry, lookup: Lookup) -> bool:
    """Whether the index's package of that name is conda's. A stranger's would not have conda's version."""
    if entry.pin:
        return entry.package in registry.UNDER_TEST or bool(
            lookup.catalogue.release(entry.package, entry.pin.version)
        )
    releases = [x for x in lookup.catalogue.last_seen(entry.package) if x.wheels and not x.from_source]
    return len(releases) >= _FEWEST_RELEASES and any(
        x.version in SpecifierSet(entry.specifier) for x in releases
    )


def _pin_here(pin: InstalledPin, entry: FreezeEntry, python: str, lookup: Lookup) -> InstalledPin:
    """The index's release stands for a file from elsewhere only if the hashes show that it has that file."""
    if (
        isinstance(pin, LocatedPin)
        and not pin.is_source
        and platforms().isdisjoint(x.platform for x in parse_wheel_filename(pin.filename)[3])
    ):
        release = lookup.catalogue.release(pin.package, pin.version)
        if release and (
            release.has_any_of([pin.sha256]) or pin.location.startswith("https://files.pythonhosted.org/")
        ):
            return ReleasePin(pin.package, release.version, where=pin.where)
    if isinstance(pin, LocatedPin) or pin.is_public:
        return pin
    release = lookup.catalogue.release(pin.package, pin.version)
    if release and (release.has_any_of(pin.hashes) or not release.hashes):
        return pin
    fitting = [x for x in entry.files if minor(python) in pythons_for(pins.wheel_filename(x[0]))]
    sdists = [x for x in entry.files if x[0] and not pins.wheel_filename(x[0]).endswith(".whl")]
    for location, sha256 in (*fitting, *sdists)[:1]:
        if pins.is_url(location) or Path(pin.index, location).is_file():
            return pins.located_pin(pin.package, f"{location}#sha256={sha256}", Path(pin.index), pin.where)
    return pin
