"""Read a matrix file."""

import contextlib
import functools
import os
import re
from dataclasses import replace
from pathlib import Path

from harness.errors import InputError, nearest
from harness.spec import chains, model_files, options, pins, schema, shipped, user_test, yaml_tree
from harness.spec.freeze import Freeze, read_freeze
from harness.spec.lock_selection import ExtrasAndGroups
from harness.spec.matrix import Axes, Known, Matrix, Model, NamedEnvironment
from harness.spec.models import (
    build_model,
    check_export_options,
    missing_model,
    own_stages,
    stages_for,
    test_alone,
    with_test,
)
from harness.spec.options import Options
from harness.spec.projects import project_in
from harness.spec.samples import is_pattern
from harness.spec.text import MissingFile, existing_file, locate, read_text, yaml_without_pasting
from harness.stages import registry
from harness.stages.base import Stage

MAX_BYTES = 1 << 20


def read_matrix(name: str, forced: Options | None = None, keep_missing: bool = False) -> Matrix:
    """`name` is a file or a shipped matrix; `forced` options win over the file's.

    With `keep_missing`, a model that lacks a file is kept, and says so.
    """
    path = shipped.find_matrix(name)
    document = yaml_tree.parse(_without_fences(yaml_without_pasting(read_text(path, MAX_BYTES))), str(path))
    if document.data is None:
        raise InputError(f"{path}:1: the file is empty", "`onnx-matrix init` writes a starter file")
    return _Reader(document, path, keep_missing).matrix(name, forced or {})


def names_models(text: str) -> bool:
    """Whether a word in the place of a matrix is a model file, a folder or a glob."""
    if text.lower().endswith(schema.MODEL_SUFFIXES):
        return True
    is_matrix = os.path.isfile(text) or any(path.stem == text for path in shipped.MATRICES.glob("*.yaml"))
    return not is_matrix and (os.path.isdir(text) or is_pattern(text))


def matrix_of_files(text: str, forced: Options) -> Matrix:
    """The matrix of a model file, a folder or a glob that was named on the command line."""
    name = Path(os.path.abspath(text)).stem if not is_pattern(text) else "models"
    document = yaml_tree.Document("MODEL", {"name": name or "models", "models": [{"path": text}]})
    return replace(_Reader(document, Path("matrix.yaml")).matrix(text, forced), newest_runtimes=True)


def python_version(text: str, where: str) -> str:
    found = re.fullmatch(r"(?:python\s*)?(3\.\d{1,2}(?:\.\d{1,3})?)", text.strip().lower())
    if not found:
        raise InputError(f"{where}: {text!r} is not a version of Python 3", "write it as 3.10 or 3.10.13")
    return found[1]


def _stage_name(text: str) -> str:
    return text.strip().lower() if text.strip().lower() in registry.STAGES else text


def _without_fences(text: str) -> str:
    return re.sub(r"^```\w*[ \t]*$", "", text, flags=re.MULTILINE)


class _Reader:
    def __init__(self, document: yaml_tree.Document, path: Path, keep_missing: bool = False) -> None:
        self._keep_missing = keep_missing
        self._file = schema.validate(schema.MatrixFile, document)
        self._where = document.where
        self._path = path
        self._folder = Path(os.path.abspath(path.parent))

    def matrix(self, source: str, forced: Options) -> Matrix:
        file = self._file
        if file.cross and len(file.environments) < 2:
            raise InputError(f"{self._where('cross')}: `cross` needs at least two `environments`")
        listed = chains.read_stages(file.stages or (), self._folder, functools.partial(self._where, "stages"))
        models = tuple(
            replace(x, stages=stages_for(x, x.stages, x.where)) if x.stages else x
            for x in self._models(forced)
        )
        sharing = [model for model in models if not model.stages]
        self._check_options(models, listed, forced)
        return Matrix(
            name=file.name or self._path.stem,
            source=source,
            models=models,
            pythons=self._pythons(file.python, "python"),
            as_of=file.as_of,
            axes=self._axes(file.packages, "packages"),
            environments=tuple(self._environment(name) for name in file.environments),
            cross=file.cross,
            constraints=self._requirements(file.constraints, "constraints"),
            install=self._requirements(file.install, "install"),
            projects=tuple(
                filter(None, (project_in(x, self._where("install", n)) for n, x in enumerate(file.install)))
            ),
            isolated=file.isolation == "cell",
            stages=stages_for(sharing[0], listed, self._where("stages")) if sharing else listed,
            runtimes=tuple(registry.RUNTIME_NAMES[name] for name in dict.fromkeys(file.runtimes)),
            simplifiers=(*registry.SIMPLIFIERS, *file.simplifiers),
            lists_simplify=registry.SIMPLIFY.name in (file.stages or ()),
            known=tuple(self._known(number, models) for number in range(len(file.known))),
        )

    def _models(self, forced: Options) -> tuple[Model, ...]:
        shared = options.plain(self._file.options)
        models: dict[str, Model] = {}
        place = functools.partial(self._where, "models")
        for number, entry in model_files.expand(
            self._file.models or (), self._folder, place, self._keep_missing
        ):
            where = functools.partial(self._where, "models", number)
            try:
                model = build_model(entry, self._folder, where, shared, forced)
            except MissingFile as error:
                if not self._keep_missing:
                    raise
                model = missing_model(entry, where(), shared, forced, error)
                with contextlib.suppress(MissingFile):
                    model = replace(model, stages=own_stages(entry, self._folder, where))
            if model.name in models:
                hint = "give one of them a `name`"
                raise InputError(f"{where()}: there is already a model named {model.name!r}", hint)
            models[model.name] = model
        found = tuple(models.values())
        check_export_options(shared, found, functools.partial(self._where, "options", "export"))
        check_export_options(forced, found, lambda key: f"--option export.{key}")
        if self._file.test is None and not found:
            raise InputError(
                f"{self._where()}: the key models is missing", "a matrix needs `models` or a `test`"
            )
        if self._file.test is None:
            return found
        command = user_test.split_command(self._file.test, self._where("test"))
        where = functools.partial(self._where, "options", "test", "files")
        subjects = found or (test_alone(options.merge(shared, forced), self._where("test")),)
        return tuple(with_test(model, command, self._folder, where()) for model in subjects)

    def _check_options(self, models: tuple[Model, ...], listed: tuple[Stage, ...], forced: Options) -> None:
        file, stages = self._file, [*listed, *(stage for model in models for stage in model.stages)]
        chains.check_options(options.plain(file.options), stages, functools.partial(self._where, "options"))
        chains.check_options(forced, stages, lambda *keys: f"--option {'.'.join(keys)}")
        for number, entry in enumerate(file.models or ()):
            where = functools.partial(self._where, "models", number, "options")
            chains.check_options(options.plain(entry.options), stages, where)
        for model in models:
            chains.check_required(model.options, model.stages or listed, model.where)
        names = [*registry.STAGES, *(stage.name for stage in stages)]
        for number, known in enumerate(file.known):
            if known.stage and known.stage not in names and known.stage.strip().lower() not in names:
                where = functools.partial(self._where, "known", number)
                raise InputError(
                    f"{where('stage')}: unknown stage {known.stage!r}", nearest(known.stage, names)
                )

    def _pythons(self, given: list[str] | None, *keys: str) -> tuple[str, ...]:
        found = (python_version(text, self._where(*keys, n)) for n, text in enumerate(given or []))
        return tuple(dict.fromkeys(found))

    def _axes(self, given: schema.PackageAxes, *keys: str) -> Axes:
        axes: Axes = {}
        for name, values in given.items():
            where = functools.partial(self._where, *keys, name)
            package = pins.package_name(name, where())
            if package == "python":
                raise InputError(
                    f"{where()}: python is not a package", "use the key `python`, beside `packages`"
                )
            if package in axes:
                raise InputError(f"{where()}: {package} is given twice")
            if not values:
                raise InputError(f"{where()}: {package} has no version")
            axes[package] = tuple(
                self._axis_value(package, value, where(n)) for n, value in enumerate(values)
            )
        return axes

    def _axis_value(
        self, package: str, value: str | schema.Image | schema.Folder, where: str
    ) -> pins.AxisValue:
        if isinstance(value, schema.Image):
            return pins.image_pin(package, value.image, where)
        if isinstance(value, schema.Folder):
            return pins.working_tree(package, value.folder, self._folder, where)
        return pins.axis_value(package, value, self._folder, where)

    def _environment(self, name: str) -> NamedEnvironment:
        entry = self._file.environments[name]
        keys = "environments", name
        where = functools.partial(self._where, *keys)
        if entry.interpreter and entry.model_fields_set != {"interpreter"}:
            raise InputError(f"{where()}: an `interpreter` is used as it is, so it takes no other key")
        if entry.freeze and entry.freeze_of:
            raise InputError(f"{where()}: give either `freeze` or `freeze_of`")
        existing = [other for other, found in self._file.environments.items() if found.interpreter]
        if entry.freeze_of and entry.freeze_of not in existing:
            cause = f"{entry.freeze_of!r} is not an environment with an `interpreter`"
            raise InputError(f"{where('freeze_of')}: {cause}", nearest(entry.freeze_of, existing))
        freeze = Freeze()
        if entry.freeze:
            path = existing_file(entry.freeze, self._folder, where("freeze"))
            freeze = read_freeze(path, where("freeze"), ExtrasAndGroups.of(entry.extras, entry.groups))
        return NamedEnvironment(
            name=name,
            where=where(),
            pythons=self._pythons(entry.python, *keys, "python"),
            axes=self._axes(entry.packages, *keys, "packages"),
            freeze=freeze,
            interpreter=self._interpreter(name),
            freeze_of=self._interpreter(entry.freeze_of) if entry.freeze_of else "",
        )

    def _interpreter(self, name: str) -> str:
        text = self._file.environments[name].interpreter
        if not text:
            return ""
        path = locate(text, self._folder)
        inside = [path / "bin" / "python", path / "Scripts" / "python.exe", path / "python.exe"]
        return os.fspath(next((found for found in inside if os.path.isfile(found)), path))

    def _requirements(self, given: list[str], key: str) -> tuple[tuple[str, str], ...]:
        found = []
        for number, text in enumerate(given):
            where = self._where(key, number)
            if key == "install" and self._file.test and project_in(text, where):
                continue
            parsed = pins.requirement(text, where)
            if parsed.url:
                raise InputError(f"{where}: a wheel belongs under `packages`, not under `{key}`")
            found.append((str(parsed), where))
        return tuple(found)

    def _known(self, number: int, models: tuple[Model, ...]) -> Known:
        entry = self._file.known[number]
        where = functools.partial(self._where, "known", number)
        if not (entry.message or entry.stage or entry.model or entry.when):
            raise InputError(f"{where()}: this entry would cover every failure", "give it a `message`")
        names = [model.name for model in models]
        for name in entry.model:
            if name not in names:
                raise InputError(f"{where('model')}: unknown model {name!r}", nearest(name, names))
        when = {}
        for name, text in entry.when.items():
            package = pins.package_name(name, where("when", name))
            value = pins.axis_value(package, text, self._folder, where("when", name))
            if isinstance(value, pins.Pin):
                when[package] = f"=={value.version}" if isinstance(value, pins.ReleasePin) else value.label
            elif value.expression in pins.NEWEST:
                raise InputError(f"{where('when', name)}: `when` takes a version or a range, not {text}")
            else:
                when[package] = value.expression
        return Known(where(), entry.message or "", _stage_name(entry.stage or ""), tuple(entry.model), when)
