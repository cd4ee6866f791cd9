"""What each stage of a cell needs installed."""

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.plan.cells import Cell
from harness.redaction import redact
from harness.spec.pins import ImagePin, InstalledPin, LocatedPin, installed_pins, required_name
from harness.spec.setup import Needs, Setup, StagePins
from harness.stages import registry
from harness.stages.base import Role, Stage
from harness.words import listed


def environment_stages(cell: Cell) -> list[Stage]:
    """The stages that have an environment under test of their own."""
    return [stage for stage in cell.stages if registry.environment_of(stage.name) == stage.name]


def of_stage(cell: Cell, stage: Stage) -> Needs:
    setup = cell.side(stage)
    if image := _image(cell, stage):
        return Needs(setup.python, (), image=image, gpu=stage.role is Role.LOAD and needs_gpu(cell))

    together = [x for x in environment_stages(cell) if cell.side(x) == setup] if setup.isolated else [stage]
    wanted = [text for other in together for text in _needs(cell, other)]
    # The worker needs numpy to hand on tensors, which a test alone does not.
    numpy = ["numpy"] if wanted else []
    recipe = cell.model.recipe if any(other.role is Role.SOURCE for other in together) else None
    firm, frozen, preferred = _pins(setup, stage)
    return Needs(
        python=setup.python,
        requirements=tuple(dict.fromkeys([*wanted, *extras(cell, stage), *numpy])),
        pins=firm if recipe else (*firm, *frozen),
        yielding=frozen if recipe else (),
        preferred=preferred,
        constraints=(*setup.constraints, *_exact(setup, stage).bounds),
        excludes=(
            *(recipe.excludes if recipe else ()),
            *(x for other in together for x in cell.tool(other).excludes),
        ),
        as_of=(recipe and recipe.as_of) or setup.as_of,
        interpreter=setup.interpreter,
        overlay=setup.overlay,
    )


def own_packages(cell: Cell) -> set[str]:
    """The packages that a pin only chooses the version of: the tools, and what the stages require."""
    required = (text for stage in environment_stages(cell) for text in _needs(cell, stage))
    return {"numpy", *registry.UNDER_TEST, *map(required_name, required)}


def extras(cell: Cell, stage: Stage) -> list[str]:
    """The requirements that the stage's environment has beside the stage's own."""
    setup = cell.side(stage)
    has_test = stage.role is Role.TEST or (setup.isolated and cell.has(Role.TEST))
    header = cell.model.test.requirements if cell.model.test and has_test else ()
    wanted = list(_exact(setup, stage).extras)
    if not setup.exact:
        wanted += [pin.package for pin in installed_pins(setup.pins) if setup.isolated or has_test]
        wanted += [*(pin.package for pin in setup.frozen), *setup.for_test, *header] if has_test else []
        wanted = [text for text in wanted if required_name(text) not in setup.only_constrained]
        wanted += setup.install
    pinned = {pin.package for pin in (*setup.pins, *setup.frozen, *setup.searched)}
    return list(
        dict.fromkeys(_unbounded(x) if x in header and required_name(x) in pinned else x for x in wanted)
    )


def _unbounded(text: str) -> str:
    """A pin wins over the script's header, so the header's range is dropped and its extras are kept."""
    requirement = Requirement(text)
    requirement.specifier = SpecifierSet()
    return str(requirement)


def how_to_add(cell: Cell, module: str) -> str:
    """Advice for a test that lacks a module. It never leads to the index for a package from elsewhere."""
    if module == "pkg_resources":
        return "add the setuptools that still has it, with --with 'setuptools<81'"
    elsewhere = [pin for pin in (*cell.setup.pins, *cell.setup.frozen) if isinstance(pin, LocatedPin)]
    if own := [pin for pin in elsewhere if pin.package == canonicalize_name(module)]:
        return (
            f"{own[0].package} comes from {redact(own[0].location)}: give its folder or its wheel with --with"
        )
    if elsewhere:  # A module need not have its package's name.
        names = listed(pin.package for pin in elsewhere)
        return f"add its package with --with; for {names}, give the folder or the wheel, not the name"
    return f"add the package that has it, as in --with {module}"


def needs_gpu(cell: Cell) -> bool:
    return cell.runtime.needs_gpu(cell.tool_options(registry.LOAD))


def _pins(setup: Setup, stage: Stage) -> tuple[tuple[InstalledPin, ...], ...]:
    """The firm pins, then the frozen and the preferred ones of the other packages."""
    exact = _exact(setup, stage)
    firm = {pin.package: pin for pin in (*installed_pins(setup.pins), *exact.required)}
    if stage.role is Role.TEST:  # The user's project must never give way to an index's package of its name.
        firm = {pin.package: pin for pin in exact.preferred if isinstance(pin, LocatedPin)} | firm
    others = (
        tuple(pin for pin in pins if pin.package not in firm) for pins in (setup.frozen, exact.preferred)
    )
    return tuple(firm.values()), *others


def _exact(setup: Setup, stage: Stage) -> StagePins:
    return next((pins for pins in setup.exact if pins.stage == stage.name), StagePins(stage.name))


def _image(cell: Cell, stage: Stage) -> ImagePin | None:
    """The image that is given for the package that does the stage's work. Any image suits a test."""
    needs = _needs(cell, stage)
    owners = [required_name(text) for text in (needs if stage.role is Role.SOURCE else needs[:1])]
    images = (pin for pin in cell.side(stage).pins if isinstance(pin, ImagePin))
    return next((pin for pin in images if pin.package in owners or stage.role is Role.TEST), None)


def _needs(cell: Cell, stage: Stage) -> list[str]:
    """What the stage itself needs. Unless a recipe adds to them, the package that does the work is first."""
    runtime = cell.side(stage).runtime
    # Two builds of onnxruntime would overwrite each other, so a tool that needs one gets the cell's.
    build = {"onnxruntime": runtime} if registry.is_onnxruntime(runtime) else {}
    recipe = cell.model.recipe if stage.role is Role.SOURCE else None
    tool = cell.tool(stage)
    own = [cell.package(stage), *(build.get(name, name) for name in tool.requires(cell.tool_options(stage)))]
    return [*(recipe.requirements if recipe else ()), *filter(None, own)]
