"""Keep a cell's unpinned packages where another cell had them."""

from collections.abc import Iterable
from dataclasses import replace

from harness.analysis.drift import Environments
from harness.plan.cells import Cell
from harness.results.format import CellResult
from harness.spec.pins import Pin, as_version
from harness.spec.setup import Hold


def resolved(result: CellResult, environments: Environments) -> dict[str, dict[str, str]]:
    """By stage, each package's label. An image's packages are not ours to choose."""
    infos = {stage: environments[key] for stage, key in result.environments.items() if key in environments}
    return {stage: info.packages for stage, info in infos.items() if info.kind != "image"}


def as_pin(package: str, label: str, known: Iterable[Pin]) -> Pin | None:
    """A wheel's label becomes a pin again only if the wheel is among `known`."""
    if as_version(label):
        return Pin(package, label.partition("+")[0])
    return next((pin for pin in known if (pin.package, pin.label) == (package, label)), None)


def holds_of(versions: dict[str, dict[str, str]], known: Iterable[Pin] = ()) -> tuple[Hold, ...]:
    known = list(known)
    pins = (
        (stage, as_pin(x, label, known))
        for stage, packages in versions.items()
        for x, label in packages.items()
    )
    return tuple(Hold(stage, pin) for stage, pin in pins if pin)


def with_holds(cell: Cell, holds: tuple[Hold, ...]) -> Cell:
    """Firm holds that the cell has stay, and win."""
    setups = [
        x and replace(x, holds=(*holds, *(hold for hold in x.holds if hold.firm)))
        for x in (cell.setup, cell.loader)
    ]
    return replace(cell, setup=setups[0] or cell.setup, loader=setups[1], slot="")


def held_like(cell: Cell, other: CellResult, environments: Environments) -> Cell:
    return with_holds(cell, holds_of(resolved(other, environments)))
