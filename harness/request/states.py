"""The one cell that a model and a state on the command line come to."""

import datetime
from collections.abc import Hashable, Sequence
from dataclasses import replace

from harness.engine.engine import Engine
from harness.plan import grid, needs
from harness.plan.cells import Cell
from harness.request import projects
from harness.request.subjects import Subject
from harness.spec.matrix import NamedEnvironment
from harness.spec.pins import ImagePin, LocatedPin, Pin, ReleasePin, WorkingTree, required_name
from harness.spec.reader import python_version
from harness.spec.releases import OWN_PYTHON
from harness.spec.states import State
from harness.stages import registry


def single_cell(engine: Engine, subject: Subject, state: State) -> tuple[Cell, tuple[str, ...]]:
    """The cell, and the notes on how its files were read."""
    values, python = subject.common.values | state.values, state.python or subject.python
    pythons = (python_version(python, "--python"),) if python else ()
    matrix = replace(
        subject.matrix,
        pythons=(),
        as_of=state.as_of or subject.matrix.as_of,
        axes={name: (value,) for name, value in values.items()},
        environments=(NamedEnvironment(pythons=pythons, freeze=state.freeze),),
    )
    plan = grid.expand(projects.built(engine, matrix), engine.index, engine.installed)
    # Of several runtimes or simplifiers, the one that the state names is meant, or else the one not
    # onnxruntime.
    cell = max(
        plan.cells,
        key=lambda x: (
            x.setup.simplifier in state.values,
            x.setup.runtime in state.values,
            x.setup.simplifier in values,
            not registry.is_onnxruntime(x.setup.runtime),
            x.position,  # Of a range, the newest.
        ),
    )
    have = {pin.package for pin in cell.setup.pins}
    others = {x.package: x for other in plan.cells for x in other.setup.pins if x.package not in have}
    setup = replace(
        cell.setup,
        pins=(*cell.setup.pins, *others.values()),
        skipped=tuple(x for x in cell.setup.skipped if x not in others),
    )
    cell = replace(cell, setup=setup, slot="", baselines=())
    return cell if cell.model.test else _installing(cell, subject.common), plan.notes


def one_for_each_model(engine: Engine, subjects: Sequence[Subject]) -> list[Subject]:
    """A recipe may write many."""
    return [
        replace(subject, matrix=replace(subject.matrix, models=(model,)))
        for subject in subjects
        for model in engine.models_of(subject.model, subject.python or OWN_PYTHON)
    ]


def cells_of(engine: Engine, subjects: Sequence[Subject], state: State) -> tuple[list[Cell], list[str]]:
    """Each subject's cell. Models that differ only in their files have one setup, which is planned once."""
    planned: dict[Hashable, tuple[Cell, tuple[str, ...]]] = {}
    cells = []
    for subject in subjects:
        model, matrix = subject.model, subject.matrix
        key = matrix.stages, matrix.runtimes, model.recipe and model.recipe.requirements, bool(model.path)
        if key not in planned:
            planned[key] = single_cell(engine, subject, state)
        cells.append(replace(planned[key][0], model=model))
    return cells, list(dict.fromkeys(note for _, notes in planned.values() for note in notes))


def _installing(cell: Cell, given: State) -> Cell:
    """A package of `--with` that no stage asks for is installed for all. A name alone does not pin it."""
    named = {*given.values, *map(required_name, given.unpinned)}
    added = named - needs.own_packages(cell) - {x.package for x in cell.setup.pins if isinstance(x, ImagePin)}
    free = added - {name for name, value in given.values.items() if isinstance(value, Pin | WorkingTree)}
    pins = tuple(x for x in cell.setup.pins if x.package not in free & given.values.keys())
    return cell.with_setup(pins=pins, install=(*cell.setup.install, *sorted(added)))


def unpinned(cell: Cell, subject: Subject, day: datetime.date) -> Cell:
    """The cell with the packages that its state pins left free, to be resolved as on that day."""
    setup = cell.setup
    kept = tuple(x for x in setup.pins if not isinstance(x, ReleasePin) or x.package in subject.common.values)
    freed = [x.package for x in (*setup.pins, *setup.frozen) if x not in kept and isinstance(x, ReleasePin)]
    return cell.with_setup(
        pins=kept,
        frozen=tuple(x for x in setup.frozen if isinstance(x, LocatedPin)),
        constraints=tuple(text for text, _ in subject.matrix.constraints),
        for_test=(*freed, *setup.for_test),
        as_of=day,
    )
