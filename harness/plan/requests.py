"""What each stage of a cell needs installed."""

from harness.plan.cells import Cell
from harness.spec import tools
from harness.spec.pins import Pin, required_name
from harness.spec.setup import Request, Setup


def environment_stages(cell: Cell) -> list[str]:
    """The stages that have an environment under test. Run shares load's; compare needs none."""
    return [stage for stage in cell.stages if stage not in ("run", "compare")]


def request(cell: Cell, stage: str) -> Request:
    setup, recipe = cell.side(stage), cell.model.recipe
    wanted = _needs(cell, stage)
    owners = [required_name(text) for text in wanted] if stage == "export" else wanted[:1]
    image = next((pin for pin in setup.pins if pin.image and pin.package in owners), None)
    if image:
        gpu = stage == "load" and needs_gpu(cell)
        return Request(setup.python, (), image=image, gpu=gpu)

    together = [stage]
    if setup.isolated:
        together = [other for other in environment_stages(cell) if cell.side(other) == setup]
        wanted = [text for other in together for text in _needs(cell, other)]
        wanted += [pin.package for pin in setup.pins if not pin.image]
    exporting = recipe if "export" in together else None
    firm, yielding, held = _pins(setup, stage, exporting is not None)
    return Request(
        python=setup.python,
        requirements=tuple(dict.fromkeys([*wanted, *setup.install, "numpy"])),
        pins=firm,
        yielding=yielding,
        held=held,
        constraints=setup.constraints,
        excludes=exporting.excludes if exporting else (),
        as_of=(exporting and exporting.as_of) or setup.as_of,
        interpreter=setup.interpreter,
    )


def needs_gpu(cell: Cell) -> bool:
    return cell.tool("load").name == "tensorrt" or "providers" in cell.tool_options("load")


def _needs(cell: Cell, stage: str) -> list[str]:
    """The first is the package that does the stage's work."""
    setup = cell.side(stage)
    if stage == "export":
        return [*(cell.model.recipe.requirements if cell.model.recipe else ()), "onnx"]
    if stage == "check":
        return ["onnx"]
    if stage == "simplify":
        # Two distributions of onnxruntime would overwrite each other.
        runtime = setup.runtime if tools.is_onnxruntime(setup.runtime) else "onnxruntime"
        return [
            setup.simplifier or "",
            *(runtime if x == "onnxruntime" else x for x in cell.tool(stage).needs),
        ]
    return [setup.runtime]


def _pins(
    setup: Setup, stage: str, exporting: bool
) -> tuple[tuple[Pin, ...], tuple[Pin, ...], tuple[Pin, ...]]:
    """Firm, yielding and held pins."""
    holds = [hold for hold in setup.holds if hold.stage == stage]
    firm = {pin.package: pin for pin in setup.pins if not pin.image}
    firm |= {hold.pin.package: hold.pin for hold in holds if hold.firm}
    frozen = tuple(pin for pin in setup.frozen if pin.package not in firm)
    held = tuple(hold.pin for hold in holds if hold.pin.package not in firm)
    return ((*firm.values(),), frozen, held) if exporting else ((*firm.values(), *frozen), (), held)
