"""Without --to: the upgrade that the user's own tool would make."""

from dataclasses import replace

from packaging.requirements import Requirement

from harness.engine.engine import Engine
from harness.envs import uv_project
from harness.errors import MachineError, Unavailable
from harness.index.catalogue import today
from harness.plan.cells import Cell
from harness.request import requests, states, subjects
from harness.request.subjects import Subject
from harness.spec import declared
from harness.spec.freeze import Freeze, holds
from harness.spec.pins import installed_pins, required_name
from harness.spec.states import State


def by_uv(engine: Engine, request: requests.UpgradeRequest, old: Freeze) -> State | None:
    """None unless the file is a uv.lock whose project is at hand."""
    if old.tool != "uv" or not old.path or not (folder := declared.project_folder(old)):
        return None
    engine.say("asking uv for the upgrade")
    arguments = ["--upgrade", *(["--offline"] if request.offline else [])]
    arguments += [f"--exclude-newer={request.as_of}"] if request.as_of else []
    try:
        lock = uv_project.locked(folder, old.path, arguments, engine.scratch)
    except Unavailable as error:
        raise MachineError(f"`uv lock --upgrade` fails in {folder}: {error}") from None
    new = subjects.read_state(request, str(lock), "--from")
    # Its notes and its source trees name the copy in which uv ran.
    projects = [replace(x, named_in=folder) for x in new.freeze.projects]
    return replace(new, freeze=replace(new.freeze, projects=projects, notes=[], python_hints=[]))


def newest(cell: Cell, subject: Subject, old: Freeze, asked: list[str] | None) -> Cell:
    """Each package at its newest release. With `asked`, only what those requirements still need is installed.

    The lower limits keep the resolver from making room for one package by taking another back.
    """
    free = states.unpinned(cell, subject, subject.matrix.as_of or today())
    pins = installed_pins([*cell.setup.pins, *cell.setup.frozen])
    floors = [f"{x.package}>={x.version}" for x in pins if x.label == x.version and "+" not in x.version]
    listed = {pin.package for pin in cell.setup.frozen} - set(cell.setup.only_constrained)
    own = [x for x in map(Requirement, asked or ()) if holds(str(x.marker or ""), cell.setup.python)]
    own = [x for x in own if required_name(str(x)) in listed]
    wanted = free.setup.for_test
    if asked is not None:
        kept = (
            text for text in wanted if required_name(text) not in listed or text in subject.matrix.for_test
        )
        wanted = *kept, *(f"{x.name}[{','.join(sorted(x.extras))}]".removesuffix("[]") for x in own)
    caps = *(f"{x.name}{x.specifier}" for x in own if x.specifier), *declared.ranges(old, cell.setup.python)
    return free.with_setup(constraints=(*free.setup.constraints, *floors, *caps), for_test=wanted)
