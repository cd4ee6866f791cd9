"""Command lines that repeat what a job did."""

import json
import shlex

from harness.plan.cells import Cell
from harness.results.format import CellResult
from harness.spec import tools
from harness.spec.matrix import DEFAULT_STAGES
from harness.spec.pins import SKIP
from harness.spec.text import shown


def model_arguments(cell: Cell) -> list[str] | None:
    """What names the cell's model, stages, options and date; None where only a matrix file can."""
    model, setup = cell.model, cell.setup
    if model.shapes or model.between or setup.isolated or setup.install or setup.interpreter or cell.loader:
        return None
    words = [model.source]
    for flag, path in (("--inputs", model.inputs), ("--expected", model.expected)):
        words += [flag, shown(path)] if path else []
    if set(cell.asked) - {"export", "simplify"} != set(DEFAULT_STAGES) - {"export", "simplify"} or (
        setup.simplifier and ("simplify" not in cell.asked or not setup.pin(setup.simplifier))
    ):
        words += ["--stages", ",".join(cell.stages)]
    for stage, values in model.options.items():
        for key, value in values.items():
            words += ["--option", f"{stage}.{key}={value if isinstance(value, str) else json.dumps(value)}"]
    words += [word for text in setup.constraints for word in ("--with", text)]
    return words + (["--as-of", str(setup.as_of)] if setup.as_of else [])


def line(*words: str) -> str:
    return shlex.join(["onnx-matrix", *words])


def explain_command(cell: Cell, result: CellResult) -> str:
    """For a cell that stands in no matrix file."""
    start = model_arguments(cell)
    if not start:
        return ""
    pins = {
        x: f"{x}=={label}"
        for x, label in result.versions.items()
        if x in tools.UNDER_TEST | result.pins.keys() and label != SKIP
    }
    pins |= {pin.package: str(pin) for pin in cell.setup.pins}
    pins.pop("python", None)
    return line(
        "explain",
        *start,
        *(word for pin in pins.values() for word in ("--with", pin)),
        "--python",
        cell.setup.python,
    )
