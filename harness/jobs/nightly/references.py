"""Keep each model's reference runtime from night to night, so that outputs cannot drift slowly."""

from collections.abc import Sequence
from dataclasses import replace

from harness.engine.references import runtime_in
from harness.plan.cells import Cell
from harness.plan.versions import Environments
from harness.results.format import CellResult, NightChange
from harness.results.nights import NightState
from harness.spec.pins import installed_pins, pin_of
from harness.spec.releases import minor
from harness.spec.setup import Setup, StagePins
from harness.stages import registry


def of_baseline(cells: Sequence[Cell], watch: NightState) -> dict[str, Cell]:
    """By model, a cell with the runtime that gave its reference outputs so far."""
    named = {pin for cell in cells for pin in cell.named_builds}
    firsts = {cell.model.name: cell for cell in reversed(cells)}
    found = {}
    for model in firsts.keys() & watch.references.keys():
        cell, info = firsts[model], watch.environments[watch.references[model]]
        pins = (pin_of(name, label, named) for name, label in info.packages.items())
        exact = StagePins(registry.LOAD.name, preferred=installed_pins(pins))
        setup = Setup(minor(info.python), runtime=runtime_in(info)[0], exact=(exact,))
        found[model] = replace(cell, setup=setup, loader=None)
    return found


def handed_on(
    cells: Sequence[CellResult], environments: Environments, watch: NightState
) -> tuple[dict[str, str], list[NightChange]]:
    """A model keeps its reference while that can run it, and then keeps the one that took over."""
    used: dict[str, list[str]] = {cell.model: [] for cell in cells}
    for cell in cells:
        if (key := cell.reference_environment) and environments[key].kind == "uv":
            used[cell.model].append(key)
    references = {model: key for model, key in watch.references.items() if model in used}
    changes = []
    for model, keys in used.items():
        if not keys or (before := references.get(model)) in keys:
            continue
        references[model] = keys[0]
        now = " ".join(runtime_in(environments[keys[0]]))
        if before and (then := " ".join(runtime_in(watch.environments[before]))) != now:
            words = f"{then} cannot run {model} any more, so {now} gives the outputs to compare with."
            changes.append(NightChange(kind="reference changed", words=words))
    return references, changes
