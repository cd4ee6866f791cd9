"""Command lines that repeat what a job did."""

import datetime
import json
import shlex

from harness.plan import needs
from harness.plan.cells import Cell
from harness.plan.versions import Versions, installed_in
from harness.results.format import CellResult
from harness.spec.matrix import Matrix
from harness.spec.pins import SKIP, Choice, ReleasePin, as_version, required_name
from harness.spec.text import shown
from harness.stages import registry
from harness.stages.base import Stage


def model_arguments(cell: Cell) -> list[str] | None:
    """The arguments for the cell's model, stages, options and date; None if they need a matrix file."""
    model, setup = cell.model, cell.setup
    added = {
        required_name(x): x for x in (*setup.install, *(x for stage in setup.exact for x in stage.extras))
    }
    installs = added and (cell.slot or added.keys() & needs.own_packages(cell))
    beyond_flags = model.shapes, model.between, model.test, setup.isolated, setup.interpreter, cell.loader
    if (
        installs
        or any(beyond_flags)
        or not model.source
        or setup.simplifier not in (None, *registry.SIMPLIFIERS)
    ):
        return None
    words = [model.source]
    for flag, paths in (("--inputs", model.inputs), ("--expected", model.expected)):
        words += [word for path in paths for word in (flag, shown(path))]
    if _needs_stages_flag(cell):
        words += ["--stages", ",".join(map(listed_as, cell.stages))]
    words += ["--runtime", cell.runtime.name] if cell.runtime.by_request else []
    words += [word for option in options(cell) for word in ("--option", option)]
    pinned = {pin.package for pin in (*setup.pins, *setup.searched)} | set(
        map(required_name, setup.constraints)
    )
    words += [word for name, text in added.items() if name not in pinned for word in ("--with", text)]
    words += [word for text in setup.constraints for word in ("--with", text)]
    return words + (["--as-of", str(setup.as_of)] if setup.as_of else [])


def options(cell: Cell) -> list[str]:
    """As `--option` takes them."""
    named = {*registry.STAGES, *(stage.name for stage in cell.stages)}
    return [
        f"{stage}.{key}={value if isinstance(value, str) else json.dumps(value, default=str)}"
        for stage, values in cell.model.options.items()
        if stage in named
        for key, value in values.items()
    ]


def listed_as(stage: Stage) -> str:
    return shown(stage.sources[0]) if stage.sources else stage.repeats or stage.name


def _needs_stages_flag(cell: Cell) -> bool:
    """Without the flag, a command has the default stages, and simplifies if a simplifier is pinned."""
    automatic = {registry.EXPORT, registry.SIMPLIFY}
    if set(cell.asked) - automatic != set(registry.DEFAULT_STAGES) - automatic:
        return True
    simplifier = cell.setup.simplifier
    return bool(simplifier and (registry.SIMPLIFY not in cell.asked or not cell.setup.pin(simplifier)))


def line(*words: str) -> str:
    return shlex.join(["onnx-matrix", *words])


def lasting_flags(matrix: Matrix, cell: Cell, today: datetime.date) -> list[str]:
    """The flags with which `--cell` finds the cell, and its dependencies, after further releases."""
    axes = (matrix.axes, *(x.axes for x in matrix.environments))
    moving = {x.package for own in axes for values in own.values() for x in values if isinstance(x, Choice)}
    stated = (*cell.setup.pins, *cell.loading.pins)
    pins = [pin for pin in stated if isinstance(pin, ReleasePin) and pin.package in moving]
    day = matrix.as_of
    if not day and (newest := [pin for pin in pins if pin.floating]):
        day, pins = today, newest
    releases = dict.fromkeys(map(str, pins))
    return [*(word for pin in releases for word in ("--with", pin)), *(["--as-of", str(day)] if day else [])]


def explain_command(cell: Cell, result: CellResult, versions: Versions) -> str:
    """The command that explains a cell which stands in no matrix file, with the versions that it had."""
    start = model_arguments(cell)
    if not start:
        return ""
    pins = {
        x: f"{x}=={label}"
        for x, label in result.versions.items()
        if x in registry.UNDER_TEST | result.pins.keys() and label != SKIP
    }
    # One flag cannot give a package another version in each stage.
    others = installed_in([versions], with_export=False).items()
    pins |= {
        x: f"{x}=={label}" for x, label in others if as_version(label) and len(versions.labels_of(x)) == 1
    }
    pins |= {pin.package: str(pin) for pin in (*cell.setup.pins, *cell.setup.searched)}
    pins.pop("python", None)
    return line(
        "explain",
        *start,
        *(word for pin in pins.values() for word in ("--with", pin)),
        "--python",
        cell.setup.python,
        *_baseline_flag(cell),
    )


def _baseline_flag(cell: Cell) -> list[str]:
    setups = [x.setup for x in cell.baselines[:1]]
    pins = {x.package: str(x) for setup in setups for x in (*setup.frozen, *setup.pins, *setup.searched)}
    return ["--good", ",".join(pins.values())] if pins else []
