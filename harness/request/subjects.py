"""Read what a request is about: a model or a command under given states, or a matrix."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import InputError, nearest
from harness.request.requests import Measuring, OfSubject, flag_name
from harness.spec import chains, model_files, models, options, reader, schema, shipped, states
from harness.spec.lock_selection import ExtrasAndGroups
from harness.spec.matrix import Known, Matrix, Model
from harness.spec.options import Options
from harness.spec.pins import AxisValue, Pin, ReleasePin
from harness.spec.samples import is_pattern
from harness.spec.states import State
from harness.spec.user_test import Compared
from harness.stages import registry
from harness.stages.base import Runtime, Stage

_MATRIX_SUFFIXES = ".yaml", ".yml"


@dataclass(frozen=True)
class Subject:
    """What is tested, with all that is the same under every state."""

    matrix: Matrix
    """It has one model and no versions."""
    common: State
    python: str | None

    @classmethod
    def of(cls, matrix: Matrix, model: Model, stages: Sequence[Stage], request: OfSubject) -> "Subject":
        given = states.read_pins(request.with_, "--with")
        given = given.for_test(not model.is_only_a_test) if model.test else given
        alone = replace(
            matrix,
            models=(replace(model, stages=()),),
            stages=models.stages_for(model, stages, "--stages"),
            as_of=states.read_day(request.as_of, "--as-of") if request.as_of else None,
            constraints=(*given.constraints, *matrix.constraints),
            projects=(*given.projects, *matrix.projects),
            for_test=given.unpinned,
        )
        return cls(alone, given, request.python or next(iter(matrix.pythons), given.python))

    @property
    def model(self) -> Model:
        return self.matrix.models[0]

    def between(self, earlier: State, later: State) -> "Subject":
        """The subject as two states need it."""
        pinned = (x.pin for x in earlier.freeze.entries if isinstance(x.pin, ReleasePin))
        admitted = {pin.package: pin.version for pin in pinned if later != State()} or self.matrix.admitted
        return replace(self, matrix=replace(self.matrix, admitted=admitted))._under_runtime_of(earlier, later)

    def _under_runtime_of(self, *ends: State) -> "Subject":
        """A runtime that a state names is the runtime, unless one was asked for.

        Of several, it is one whose version differs. A freeze file may have OpenCV for another purpose, so
        there onnxruntime comes first.
        """
        pins = [
            {name: x.label if isinstance(x, Pin) else x.expression for name, x in end.values.items()}
            for end in ends
        ]
        named = [name for own in pins for name in own if name in registry.ALL_RUNTIMES]
        named = [name for name in named if len({own.get(name) for own in pins}) > 1] or named
        frozen = [x.package for end in ends for x in end.freeze.entries if x.package in registry.ALL_RUNTIMES]
        if not named and registry.RUNTIMES.keys().isdisjoint([*frozen, *self.common.values]):
            named = frozen
        chosen = [registry.ALL_RUNTIMES[name] for name in named if name not in registry.RUNTIMES]
        if self.matrix.runtimes or not chosen or self.model.is_only_a_test:
            return self
        return replace(self, matrix=replace(self.matrix, runtimes=(chosen[0],)))

    def comparing(self, compared: Compared) -> "Subject":
        """The option wins. A command that is timed prints its time, so its output is not compared."""
        given = self.model.options.get(registry.TEST.name, {}).get("compare_output")
        is_on = registry.BENCHMARK not in self.matrix.stages if given is None else given
        test = self.model.test and replace(self.model.test, compared=compared if is_on else "nothing")
        return replace(self, matrix=replace(self.matrix, models=(replace(self.model, test=test),)))


def names_a_matrix(request: OfSubject) -> bool:
    target = request.target or ""
    return target.lower().endswith(_MATRIX_SUFFIXES) or (shipped.MATRICES / f"{target}.yaml").is_file()


def read_subjects(request: OfSubject) -> tuple[list[Subject], tuple[Known, ...]]:
    """Those of a matrix, a folder or a glob, or the one model or command; and the matrix's `known`
    entries.
    """
    target = request.target or ""
    if names_a_matrix(request):
        matrix = read_matrix(target, request)
        return subjects_of(matrix, request), matrix.known
    if not names_many_models(target):
        return [read_subject(request)], ()
    if request.inputs or request.expected:
        raise InputError("--inputs and --expected are for one model", "give each its own in a matrix file")
    found = reader.matrix_of_files(target, options.from_arguments(request.option)).models
    return [read_subject(request, model) for model in found], ()


def names_many_models(target: str) -> bool:
    is_many = bool(target) and reader.names_models(target) and (os.path.isdir(target) or is_pattern(target))
    return is_many and not os.path.isfile(target) and not model_files.is_recipe(target, Path.cwd())


def read_subject(request: OfSubject, model: Model | None = None) -> Subject:
    _require_a_subject(request)
    forced = options.from_arguments(request.option)
    model = model or _the_model(request, forced)
    if request.command:
        model = models.with_test(model, request.command, Path.cwd(), "--option test")
    listed = ",".join(request.stages)
    stages = chains.read_stages(
        listed.split(",") if listed else (), Path.cwd(), lambda _: f"--stages {listed}"
    )
    chains.check_options(forced, stages, lambda *keys: f"--option {'.'.join(keys)}")
    if len(request.runtime) > 1:
        raise InputError("--runtime is given twice; one model is tested under one runtime")
    is_listed = registry.SIMPLIFY in stages
    matrix = Matrix(model.name, model.source, (), runtimes=_runtimes(request))
    return Subject.of(
        replace(matrix, always_simplify=is_listed, lists_simplify=is_listed), model, stages, request
    )


def read_state(request: OfSubject, text: str, flag: str) -> State:
    return states.read_state(text, flag, ExtrasAndGroups.of(request.extra, request.group))


def subjects_of(matrix: Matrix, request: OfSubject) -> list[Subject]:
    """One for each model and runtime. All of the matrix is used but its versions."""
    if request.inputs or request.expected or request.stages:
        raise InputError("--inputs, --expected and --stages are for a model", f"set them in {request.target}")
    tested = (
        models.with_test(x, request.command, Path.cwd(), "options.test") if request.command else x
        for x in matrix.models
    )
    plain = replace(matrix, cross=False, lists_simplify=False)
    alone = [replace(plain, runtimes=(runtime,)) for runtime in matrix.runtimes] or [plain]
    return [Subject.of(each, x, x.stages or matrix.stages, request) for x in tested for each in alone]


def read_matrix(
    name: str, request: Measuring, takes_models: bool = False, keep_missing: bool = False
) -> Matrix:
    """With `takes_models`, the name may be that of model files, for which a matrix is made up."""
    forced = options.from_arguments(request.option)
    is_of_files = takes_models and reader.names_models(name)
    matrix = (
        reader.matrix_of_files(name, forced)
        if is_of_files
        else reader.read_matrix(name, forced, keep_missing=keep_missing)
    )
    return replace(matrix, runtimes=_runtimes(request) or matrix.runtimes)


def as_on_a_night(matrix: Matrix, releases: Sequence[str], as_of: str | None) -> Matrix:
    """For `--cell`: the matrix with the releases that `latest` or a range once stood for.

    The date replaces the matrix's own. If that has none, it is only that of these releases' dependencies.
    """
    day = states.read_day(as_of, "--as-of") if as_of else None
    given = [x for text in releases for x in states.read_pins([text], "--with").values.values()]
    chosen = [replace(x, floating=day or False) for x in given if isinstance(x, ReleasePin)]
    names = {name for x in (matrix.axes, *(y.axes for y in matrix.environments)) for name in x}
    if len(chosen) < len(releases) or not names.issuperset(x.package for x in chosen):
        hint = f"set anything else in {matrix.source}"
        raise InputError("with a matrix, --with takes one release of a package that is an axis", hint)

    def widened(axes: Mapping[str, tuple[AxisValue, ...]]) -> dict[str, tuple[AxisValue, ...]]:
        return {name: (*own, *(x for x in chosen if x.package == name)) for name, own in axes.items()}

    return replace(
        matrix,
        axes=widened(matrix.axes),
        environments=tuple(replace(x, axes=widened(x.axes)) for x in matrix.environments),
        as_of=day if day and (matrix.as_of or not chosen) else matrix.as_of,
    )


def matrix_in_place_of_model(request: OfSubject, otherwise: str, takes_models: bool = False) -> Matrix:
    """The matrix given to `bisect` or `explain`. `otherwise` is the hint for a user who meant a model."""
    _require_a_subject(request)
    if request.command or not request.target:
        raise InputError(
            "a command after -- does not go with a matrix", f"{otherwise}; a matrix has the key `test`"
        )
    if (takes_models and reader.names_models(request.target)) or names_many_models(request.target):
        return read_matrix(request.target, request, takes_models=True)
    if request.target.lower().endswith((".onnx", ".ort", ".py")):
        raise InputError(f"{request.target} is not a matrix", otherwise)
    try:
        shipped.find_matrix(request.target)
    except InputError as error:
        raise InputError(str(error), f"{otherwise}; for a matrix, {error.hint}") from None
    of_a_model = "with_", "python", "inputs", "expected", "stages", "as_of", "extra", "group"
    for name in (x for x in of_a_model if getattr(request, x)):
        flag = flag_name(name)
        raise InputError(f"{flag} is for a model; a matrix has its own", f"set it in {request.target}")
    return read_matrix(request.target, request)


def _require_a_subject(request: OfSubject) -> None:
    if not request.target and not request.command:
        hint = "name a model or a matrix, or end the command line with: -- python YOUR_SCRIPT.py"
        raise InputError("there is nothing to test: MODEL|MATRIX or a command is required", hint)
    word = " ".join(request.command)
    if " " not in word and word.lower().endswith((*schema.MODEL_SUFFIXES, *_MATRIX_SUFFIXES)):
        raise InputError(f"-- {word}: what follows -- is a command", "name a model or a matrix before it")


def _runtimes(request: Measuring) -> tuple[Runtime, ...]:
    for name in (x for x in request.runtime if x.lower() not in registry.RUNTIME_NAMES):
        raise InputError(f"--runtime {name}: unknown runtime", nearest(name, registry.RUNTIME_NAMES))
    return tuple(dict.fromkeys(registry.RUNTIME_NAMES[name.lower()] for name in request.runtime))


def _the_model(request: OfSubject, forced: Options) -> Model:
    if request.target:
        return _read_model(request.target, request, forced)
    if request.inputs or request.expected:
        raise InputError("--inputs and --expected are for a model, and none is named")
    return models.test_alone(forced, "COMMAND")


def _read_model(name: str, request: OfSubject, forced: Options) -> Model:
    if name.lower().endswith(_MATRIX_SUFFIXES):
        raise InputError(
            f"{name} is a matrix, not a model",
            "`explain` takes one with --cell ID, which `run --dry-run --verbose` lists",
        )
    is_file = name.lower().endswith(schema.MODEL_SUFFIXES) or (Path(name).is_file() and name[-3:] != ".py")
    samples = {"inputs": list(request.inputs), "expected": list(request.expected)}
    entry = schema.ModelEntry.model_validate({"path" if is_file else "recipe": name, **samples})

    def where(*keys: object) -> str:
        return f"--{keys[0]}" if keys[:1] in (("inputs",), ("expected",)) else "MODEL"

    model = models.build_model(entry, Path.cwd(), where, {}, forced)
    models.check_export_options(forced, [model], lambda key: f"--option export.{key}")
    return model
