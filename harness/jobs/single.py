"""The one cell that a model and a state on the command line come to."""

import datetime
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import InputError
from harness.jobs import preparation
from harness.pipeline.session import Engine
from harness.plan import grid
from harness.plan.cells import Cell
from harness.spec import chains, schema
from harness.spec.matrix import Matrix, Model, NamedEnvironment
from harness.spec.models import build_model, check_export_options, stages_for
from harness.spec.options import Options
from harness.spec.reader import python_version
from harness.spec.states import State
from harness.stages import registry
from harness.stages.base import Runtime, Stage


@dataclass(frozen=True)
class Question:
    """The part of a command line that is the same for every state."""

    model: Model
    common: State
    python: str | None
    stages: tuple[Stage, ...] | None
    as_of: datetime.date | None
    install: tuple[tuple[str, str], ...] = ()
    isolated: bool = False
    always_simplify: bool = False
    runtimes: tuple[Runtime, ...] = ()


def read_model(name: str, inputs: list[str], expected: list[str], forced: Options) -> Model:
    if name.lower().endswith((".yaml", ".yml")):
        raise InputError(
            f"{name} is a matrix, not a model",
            "`explain` takes one with --cell ID, which `run --dry-run --verbose` lists; `bisect` "
            "without --good and --bad",
        )
    is_file = name.lower().endswith(schema.MODEL_SUFFIXES) or (
        Path(name).is_file() and not name.endswith(".py")
    )
    entry = schema.ModelEntry.model_validate(
        {"path" if is_file else "recipe": name, "inputs": inputs, "expected": expected}
    )
    model = build_model(
        entry,
        Path.cwd(),
        lambda *keys: f"--{keys[0]}" if keys[:1] in (("inputs",), ("expected",)) else "MODEL",
        {},
        forced,
    )
    check_export_options(forced, [model], lambda key: f"--option export.{key}")
    return model


def read_stages(text: str | None) -> tuple[Stage, ...] | None:
    if text is None:
        return None
    return chains.read_stages(text.split(","), Path.cwd(), lambda _: f"--stages {text}")


def single_cell(engine: Engine, question: Question, state: State) -> tuple[Cell, tuple[str, ...]]:
    """The cell, and the notes on how its files were read."""
    common, model = question.common, question.model
    common = common.for_test(not model.is_only_a_test) if model.test else common
    values = common.values | state.values
    python = state.python or question.python or question.common.python
    matrix = Matrix(
        name=question.model.name,
        source=question.model.source,
        models=(question.model,),
        as_of=state.as_of or question.as_of,
        axes={name: (value,) for name, value in values.items()},
        environments=(
            NamedEnvironment(
                pythons=(python_version(python, "--python"),) if python else (), freeze=state.freeze
            ),
        ),
        constraints=question.common.constraints,
        stages=stages_for(model, question.stages or (), "--stages"),
        runtimes=question.runtimes,
        install=question.install,
        isolated=question.isolated,
        for_test=common.unpinned,
        projects=common.projects,
        always_simplify=question.always_simplify,
        lists_simplify=question.always_simplify,
    )
    plan = grid.expand(preparation.for_test(engine, matrix), engine.index, engine.installed)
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
    return replace(cell, setup=setup, slot="", baselines=()), plan.notes


def unpinned(cell: Cell, question: Question, day: datetime.date) -> Cell:
    """The cell with the packages that its state pins left free, to be resolved as on that day."""
    setup = cell.setup
    kept = tuple(x for x in setup.pins if x.wheel or x.image or x.package in question.common.values)
    freed = [x.package for x in (*setup.pins, *setup.frozen) if x not in kept and not x.wheel]
    return cell.with_setup(
        pins=kept,
        frozen=tuple(x for x in setup.frozen if x.wheel),
        constraints=tuple(text for text, _ in question.common.constraints),
        for_test=(*freed, *setup.for_test),
        as_of=day,
    )
