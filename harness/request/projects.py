"""Before a matrix with a test is planned: build the user's projects, and fetch the index's lists."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import process
from harness.engine.engine import Engine
from harness.errors import InputError
from harness.spec.matrix import Axes, Matrix, NamedEnvironment
from harness.spec.projects import Project

_AT_A_TIME = 8


def for_test(engine: Engine, matrix: Matrix) -> Matrix:
    test = matrix.models[0].test
    if not test:
        for project in matrix.projects:
            raise InputError(f"{project.where}: a source tree is installed only for a test", "give its wheel")
        return matrix
    # A test gets all of a freeze file, and each of its pins is looked up.
    names = {x.package for environment in matrix.environments for x in environment.freeze.entries}
    process.in_parallel(
        (functools.partial(engine.index.last_seen, name) for name in sorted(names)), _AT_A_TIME
    )
    axes, extras = _built(engine, matrix.projects, test.folder)
    return replace(
        matrix,
        axes=matrix.axes | axes,
        for_test=(*matrix.for_test, *extras),
        environments=tuple(_with_projects(engine, x, test.folder) for x in matrix.environments),
    )


def _with_projects(engine: Engine, environment: NamedEnvironment, folder: Path) -> NamedEnvironment:
    freeze = environment.freeze
    axes, extras = _built(engine, freeze.projects, folder)
    left_out = tuple(f"{project.where}: left out" for project in freeze.projects)
    notes = [note for note in freeze.notes if not note.startswith(left_out)]
    freeze = replace(freeze, notes=notes, with_extras=[*freeze.with_extras, *extras])
    return replace(environment, axes=environment.axes | axes, freeze=freeze)


def _built(engine: Engine, projects: Sequence[Project], folder: Path) -> tuple[Axes, list[str]]:
    """Each project as an axis with one wheel on it, and the requirements for those that have extras."""
    built = {project: engine.build_project(project.folder(folder), project.where) for project in projects}
    extras = [pin.package + project.extras for project, pin in built.items() if project.extras]
    return {pin.package: (pin,) for pin in built.values()}, extras
