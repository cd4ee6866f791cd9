"""Refuse to compare sides that differ only in packages which no stage installs, since they would all be
OK.
"""

from collections.abc import Sequence

from harness.engine.engine import Engine
from harness.errors import InputError
from harness.plan.cells import Cell, coordinates
from harness.stages import registry
from harness.words import listed


def refuse(engine: Engine, cells: Sequence[Cell], in_matrix: bool = False) -> None:
    stated = [coordinates(x) for x in dict.fromkeys(y for cell in cells for y in (cell.setup, cell.loading))]
    names = dict.fromkeys(name for labels in stated for name in labels)
    varying = [name for name in names if len({labels.get(name) for labels in stated}) > 1]
    firsts = {cell.model.name: cell for cell in reversed(cells)}
    for cell in cells if varying else ():
        versions = engine.resolve(cell)
        is_installed = not versions.stages or any(map(versions.labels_of, varying))
        if is_installed or versions.diff(engine.resolve(firsts[cell.model.name])):
            return
    if varying:
        raise InputError(
            f"no stage installs {listed(varying, 5)}, and nothing else differs, so there is "
            f"nothing to compare",
            _how_to_count(varying[0], in_matrix),
        )


def _how_to_count(package: str, in_matrix: bool) -> str:
    tools = {
        name: stage.name for stage in registry.STAGES.values() for x in stage.tools for name in x.packages
    }
    if runtime := registry.ALL_RUNTIMES.get(package):
        how = f"`runtimes: [{runtime.name}]`" if in_matrix else f"--runtime {runtime.name}"
        return f"to run the model under {package}, give {how} and the stage load"
    if package in tools:
        return f"add {tools[package]} to {'`stages`' if in_matrix else '--stages'}"
    if in_matrix:
        return f"give a `test` that uses {package}, or add it to `install` if your recipe imports it"
    return f"end the command line with a test that uses {package}, as in: -- python check.py"
