"""Before a matrix is planned: build the user's source trees, and fetch the index's lists for a test."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import process
from harness.engine.engine import Engine
from harness.errors import InputError
from harness.spec.freeze import holds
from harness.spec.matrix import Axes, Matrix, NamedEnvironment
from harness.spec.pins import AxisValue, WorkingTree
from harness.spec.projects import Project
from harness.spec.releases import OWN_PYTHON

_AT_A_TIME = 8


def built(engine: Engine, matrix: Matrix) -> Matrix:
    def of_axes(axes: Axes) -> Axes:
        return {name: tuple(_of_value(engine, value) for value in values) for name, values in axes.items()}

    environments = tuple(replace(x, axes=of_axes(x.axes)) for x in matrix.environments)
    return _for_test(engine, replace(matrix, axes=of_axes(matrix.axes), environments=environments))


def _of_value(engine: Engine, value: AxisValue) -> AxisValue:
    if not isinstance(value, WorkingTree):
        return value
    pin = engine.build_project(
        Project(value.expression, where=value.where).folder(Path.cwd()), value.where, {}
    )
    if pin.package != value.package:
        raise InputError(f"{value.where}: that folder has the package {pin.package}, not {value.package}")
    return pin


def _for_test(engine: Engine, matrix: Matrix) -> Matrix:
    test = matrix.models[0].test
    if not test:
        for project in matrix.projects:
            raise InputError(
                f"{project.where}: a source tree is installed only for a test",
                "for a tool, write NAME @ FOLDER",
            )
        return matrix
    # A test gets all of a freeze file, and each of its pins is looked up.
    names = {x.package for environment in matrix.environments for x in environment.freeze.entries}
    process.in_parallel(
        (functools.partial(engine.index.last_seen, name) for name in sorted(names)), _AT_A_TIME
    )
    axes, extras = _built(engine, matrix.projects, test.folder, matrix)
    return replace(
        matrix,
        axes=matrix.axes | axes,
        for_test=(*matrix.for_test, *extras),
        environments=tuple(_with_projects(engine, x, test.folder, matrix) for x in matrix.environments),
    )


def _with_projects(
    engine: Engine, environment: NamedEnvironment, folder: Path, matrix: Matrix
) -> NamedEnvironment:
    freeze = environment.freeze
    pythons = environment.pythons or matrix.pythons or [freeze.default_python or OWN_PYTHON]
    wanted = [x for x in freeze.projects if any(holds(x.marker, python) for python in pythons)]
    axes, extras = _built(engine, wanted, folder, matrix)
    left_out = tuple(f"{project.where}: left out" for project in freeze.projects)
    notes = [note for note in freeze.notes if not note.startswith(left_out)]
    freeze = replace(freeze, notes=notes, with_extras=[*freeze.with_extras, *extras])
    return replace(environment, axes=environment.axes | axes, freeze=freeze)


def _built(
    engine: Engine, projects: Sequence[Project], folder: Path, matrix: Matrix
) -> tuple[Axes, list[str]]:
    """Each project as an axis with one wheel on it, and the requirements for those that have extras."""
    wheels = {x: engine.build_project(x.folder(folder), x.where, matrix.admitted) for x in projects}
    extras = [pin.package + project.extras for project, pin in wheels.items() if project.extras]
    return {pin.package: (pin,) for pin in wheels.values()}, extras
