"""Expand a matrix into its cells."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from harness import files
from harness.errors import InputError, Unavailable
from harness.plan import freezes, runtimes
from harness.plan.axes import AxisPoint, Catalogue, Lookup
from harness.plan.baselines import with_baselines
from harness.plan.cells import Cell
from harness.spec import pins
from harness.spec.freeze import FreezeEntry
from harness.spec.matrix import Matrix, NamedEnvironment
from harness.spec.releases import OWN_PYTHON, minor
from harness.spec.setup import Setup
from harness.stages import registry

MAX_CELLS = 50_000

Installed = Callable[[str], tuple[str, Mapping[str, str]]]
"""For an interpreter's path, its Python version and its packages."""


@dataclass(frozen=True)
class Plan:
    matrix: Matrix
    cells: tuple[Cell, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Column:
    setup: Setup
    expressions: tuple[tuple[tuple[str, str], ...], ...]
    """Each way in which the matrix file's values come to this column."""
    shared: tuple[tuple[str, str], ...]
    """Its place on the matrix's own axes, which both sides of a crossed cell have in common."""


def expand(matrix: Matrix, catalogue: Catalogue, installed: Installed, float_newest: bool = False) -> Plan:
    lookup = Lookup(catalogue, matrix.as_of, float_newest, [])
    environments = matrix.environments or (NamedEnvironment(),)
    _check_size(matrix, max(_least_columns(matrix, environment) for environment in environments))
    for text, where in (*matrix.constraints, *matrix.install):
        parsed = pins.requirement(text, where)
        if version := pins.exact_version(parsed):
            lookup.exact(pins.ReleasePin(parsed.name, version, where=where))
        elif text != "freeze":
            lookup.known(parsed.name, where)

    columns: list[_Column] = []
    for environment in environments:
        lookup.notes += environment.freeze.notes
        for column in _columns(matrix, environment, lookup, installed):
            columns.append(column)
            _check_size(matrix, len(columns))
    pairs: list[tuple[_Column, _Column | None]] = [(column, None) for column in columns]
    if matrix.cross:
        pairs = _crossed(matrix, columns)

    cells: dict[str, Cell] = {}
    for model, (column, loader) in itertools.product(matrix.models, pairs):
        sides = (
            [(x.setup.environment, x.setup.python, y) for y in x.expressions] for x in (column, loader) if x
        )
        slot, *others = dict.fromkeys(files.digest([model.name, x])[:10] for x in itertools.product(*sides))
        cell = Cell(
            model,
            column.setup,
            model.stages or matrix.stages,
            loader.setup if loader else None,
            slot,
            len(cells),
            other_slots=tuple(others),
        )
        cells.setdefault(cell.id, cell)
    return Plan(matrix, tuple(with_baselines(list(cells.values()))), tuple(dict.fromkeys(lookup.notes)))


def _check_size(matrix: Matrix, columns: int) -> None:
    if columns * len(matrix.models) > MAX_CELLS:
        hint = "shorten an axis, or split the matrix"
        raise InputError(f"{matrix.source}: the matrix has more than the limit of {MAX_CELLS} cells", hint)


def _least_columns(matrix: Matrix, environment: NamedEnvironment) -> int:
    """A lower bound that needs no index, so that a huge matrix is refused at once."""
    sizes = {name: len(set(values)) for name, values in (environment.axes | matrix.axes).items()}
    groups = [
        [sizes.pop(name) for name in group if name in sizes]
        for group in (runtimes.packages(matrix), matrix.simplifiers)
    ]
    return math.prod([*sizes.values(), *(max(group, default=1) for group in groups)])


def _crossed(matrix: Matrix, columns: list[_Column]) -> list[tuple[_Column, _Column | None]]:
    by_place: dict[object, list[_Column]] = {}
    for column in columns:
        by_place.setdefault(column.shared, []).append(column)
    _check_size(matrix, sum(len(group) ** 2 for group in by_place.values()))
    return [(maker, loader) for maker in columns for loader in by_place[maker.shared]]


def _columns(
    matrix: Matrix, environment: NamedEnvironment, lookup: Lookup, installed: Installed
) -> Iterator[_Column]:
    own_python, snapshot = environment.freeze.python, {}
    if existing := environment.interpreter or environment.freeze_of:
        try:
            own_python, packages = installed(existing)
        except Unavailable as error:
            if environment.freeze_of:
                raise InputError(f"{environment.where}: {error}") from None
            packages = {}
        for name, version in packages.items():
            if pins.as_version(version):
                kept = version if environment.interpreter else version.partition("+")[0]
                if kept != version:
                    lookup.notes.append(
                        f"{environment.where}: replaced {name} {version} by the index's {kept}"
                    )
                snapshot[name] = FreezeEntry(name, pins.ReleasePin(name, kept, where=environment.where))
    default = matrix.pythons or (environment.freeze.default_python or OWN_PYTHON,)
    if not (matrix.pythons or environment.pythons or own_python):
        lookup.notes += freezes.other_python(environment.freeze, default[0])
    for python in environment.pythons or ((minor(own_python),) if own_python else default):
        entries = snapshot or freezes.entries_here(environment.freeze, python, lookup, _installs_all(matrix))
        for column in _columns_under(matrix, environment, python, entries, lookup):
            yield replace(column, shared=(*column.shared, ("python", python))) if len(default) > 1 else column


def _installs_all(matrix: Matrix) -> bool:
    return bool(matrix.models[0].test) or any(text == "freeze" for text, _ in matrix.install)


def _columns_under(
    matrix: Matrix,
    environment: NamedEnvironment,
    python: str,
    entries: dict[str, FreezeEntry],
    lookup: Lookup,
) -> Iterator[_Column]:
    axes = {name: lookup.points(values, python) for name, values in (environment.axes | matrix.axes).items()}
    base = _base(matrix, environment, python, entries, lookup)
    if matrix.models[0].is_only_a_test:  # No package is a tool of ours here, so all the axes multiply.
        for points in itertools.product(*axes.values()):
            setup = replace(base, pins=tuple(point.pin for point in points if point.pin))
            yield _column(matrix, setup, dict(zip(axes, points, strict=True)))
        return
    simplifiers = _simplifiers(matrix, axes, entries)
    offered = dict.fromkeys(
        [*(name for name in axes if name in matrix.simplifiers), *(x for x, _ in simplifiers if x)]
    )
    for chosen, runtime, simplifier in _combinations(matrix, axes, entries, simplifiers):
        stated = {name: pin for name in axes if name in chosen and (pin := chosen[name].pin)}
        setup = replace(
            base,
            pins=tuple(stated.values()),
            frozen=tuple(x for x in base.frozen if x.package == simplifier or x.package not in offered),
            simplifier=simplifier,
            runtime=runtime,
            skipped=tuple(name for name in offered if name != simplifier),
        )
        yield _column(matrix, setup, chosen)


def _column(matrix: Matrix, setup: Setup, chosen: dict[str, AxisPoint]) -> _Column:
    ways = itertools.product(*((point.expression, *point.others) for point in chosen.values()))
    expressions = ({setup.runtime: "", **dict(zip(chosen, way, strict=True))} for way in ways)
    shared = ((pin.package, pin.label) for pin in setup.pins if pin.package in matrix.axes)
    return _Column(setup, tuple(tuple(sorted(x.items())) for x in expressions), tuple(sorted(shared)))


def _base(
    matrix: Matrix,
    environment: NamedEnvironment,
    python: str,
    entries: dict[str, FreezeEntry],
    lookup: Lookup,
) -> Setup:
    """What all of an environment's columns have in common. An axis wins over a freeze file's entry."""
    kept = [entry for name, entry in entries.items() if name not in environment.axes | matrix.axes]
    checked = set() if environment.interpreter else set(registry.UNDER_TEST)
    if _installs_all(matrix):
        checked |= {
            x.package for x in kept if isinstance(x.pin, pins.LocatedPin) and x.pin.is_git and x.installs
        }
    test = matrix.models[0].test
    asked = (*matrix.for_test, *(test.requirements if test else ()), *(x for x, _ in matrix.install))
    named = set(map(pins.required_name, asked))
    installed = [name for name, entry in entries.items() if entry.installs]
    ranges = [f"{entry.package}{entry.specifier}" for entry in kept if entry.specifier]
    return Setup(
        python=python,
        frozen=tuple(lookup.exact(x.pin) if x.package in checked else x.pin for x in kept if x.pin),
        constraints=(*(text for text, _ in matrix.constraints), *ranges),
        as_of=matrix.as_of,
        environment=environment.name,
        interpreter=environment.interpreter,
        isolated=matrix.isolated,
        install=tuple(
            name for text, _ in matrix.install for name in (installed if text == "freeze" else [text])
        ),
        for_test=(
            *(entry.package for entry in kept if not entry.pin),
            *(
                text
                for text in environment.freeze.with_extras
                if pins.required_name(text) in entries | environment.axes
            ),
            *matrix.for_test,
        ),
        only_constrained=tuple(x.package for x in kept if not x.installs and x.package not in named),
    )


def _combinations(
    matrix: Matrix,
    axes: dict[str, list[AxisPoint]],
    entries: dict[str, FreezeEntry],
    simplifiers: list[tuple[str | None, AxisPoint | None]],
) -> Iterator[tuple[dict[str, AxisPoint], str, str | None]]:
    """Each column's points on the axes, its runtime and its simplifier."""
    tools = {*runtimes.packages(matrix), *matrix.simplifiers}
    others = {name: points for name, points in axes.items() if name not in tools}
    for points, (runtime, on), (simplifier, by) in itertools.product(
        itertools.product(*others.values()), runtimes.choices(matrix, axes, entries), simplifiers
    ):
        chosen = dict(zip(others, points, strict=True)) | on
        chosen |= {simplifier: by} if simplifier and by else {}
        # Under another runtime, a simplifier still folds constants with onnxruntime.
        if simplifier and not registry.is_onnxruntime(runtime) and len(axes.get("onnxruntime", ())) == 1:
            chosen.setdefault("onnxruntime", axes["onnxruntime"][0])
        yield chosen, runtime, simplifier


def _simplifiers(
    matrix: Matrix, axes: dict[str, list[AxisPoint]], entries: dict[str, FreezeEntry]
) -> list[tuple[str | None, AxisPoint | None]]:
    """The simplifiers with their releases. A cell has at most one, so all the `skip`s make one column."""
    stated = [(name, point) for name in axes if name in matrix.simplifiers for point in axes[name]]
    found: list[tuple[str | None, AxisPoint | None]] = list(
        dict.fromkeys((name, point) if point.pin else (None, None) for name, point in stated)
    )
    present = sorted(filter(registry.is_onnxsim, entries), key=len)
    if present and not any(registry.is_onnxsim(name) for name, _ in stated):
        found.insert(0, (present[0], None))
    if matrix.lists_simplify and not present and not stated:
        found = [(name, None) for name in entries if name in registry.SIMPLIFY_IF_LISTED]
    return found or [("onnxsim" if matrix.always_simplify else None, None)]
