"""What each stage of a cell needs installed."""

from harness.plan.cells import Cell
from harness.spec.pins import Pin, required_name
from harness.spec.setup import Request, Setup, StagePins
from harness.stages import registry
from harness.stages.base import Role, Stage


def environment_stages(cell: Cell) -> list[Stage]:
    """The stages that have an environment under test of their own."""
    return [stage for stage in cell.stages if registry.environment_of(stage.name) == stage.name]


def request(cell: Cell, stage: Stage) -> Request:
    setup = cell.side(stage)
    if image := _image(cell, stage):
        return Request(setup.python, (), image=image, gpu=stage.role is Role.LOAD and needs_gpu(cell))

    together = [x for x in environment_stages(cell) if cell.side(x) == setup] if setup.isolated else [stage]
    wanted = [text for other in together for text in _needs(cell, other)]
    recipe = cell.model.recipe if any(other.role is Role.SOURCE for other in together) else None
    firm, frozen, preferred = _pins(setup, stage)
    return Request(
        python=setup.python,
        requirements=tuple(dict.fromkeys([*wanted, *extras(cell, stage), "numpy"])),
        pins=firm if recipe else (*firm, *frozen),
        yielding=frozen if recipe else (),
        preferred=preferred,
        constraints=setup.constraints,
        excludes=recipe.excludes if recipe else (),
        as_of=(recipe and recipe.as_of) or setup.as_of,
        interpreter=setup.interpreter,
    )


def extras(cell: Cell, stage: Stage) -> list[str]:
    """The requirements that the stage's environment has beside the stage's own."""
    setup = cell.side(stage)
    if setup.exact:
        return list(_exact(setup, stage).extras)
    named = [pin.package for pin in setup.pins if not pin.image] if setup.isolated else []
    return list(dict.fromkeys([*named, *setup.install]))


def needs_gpu(cell: Cell) -> bool:
    return cell.runtime.needs_gpu(cell.tool_options(registry.LOAD))


def _pins(setup: Setup, stage: Stage) -> tuple[tuple[Pin, ...], ...]:
    """The firm pins, then the frozen and the preferred ones of the other packages."""
    exact = _exact(setup, stage)
    firm = {pin.package: pin for pin in (*setup.pins, *exact.required) if not pin.image}
    others = (
        tuple(pin for pin in pins if pin.package not in firm) for pins in (setup.frozen, exact.preferred)
    )
    return tuple(firm.values()), *others


def _exact(setup: Setup, stage: Stage) -> StagePins:
    return next((pins for pins in setup.exact if pins.stage == stage.name), StagePins(stage.name))


def _image(cell: Cell, stage: Stage) -> Pin | None:
    """The image that the stage runs in, if one is given for the package that does its work."""
    needs = _needs(cell, stage)
    owners = [required_name(text) for text in (needs if stage.role is Role.SOURCE else needs[:1])]
    return next((pin for pin in cell.side(stage).pins if pin.image and pin.package in owners), None)


def _needs(cell: Cell, stage: Stage) -> list[str]:
    """What the stage itself needs. Unless a recipe adds to them, the package that does the work is first."""
    runtime = cell.side(stage).runtime
    # Two builds of onnxruntime would overwrite each other, so a tool that needs one gets the cell's.
    build = {"onnxruntime": runtime} if registry.is_onnxruntime(runtime) else {}
    recipe = cell.model.recipe if stage.role is Role.SOURCE else None
    own = [cell.package(stage), *(build.get(name, name) for name in cell.tool(stage).needs)]
    return [*(recipe.requirements if recipe else ()), *filter(None, own)]
