"""What each job is asked to do. A field is a flag of the command, and a keyword in Python.

It has the flag's name, with `_` after a reserved word. Its title and description are the flag's help.
"""

import datetime
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from harness.errors import InputError, nearest

R = TypeVar("R", bound="Request")


def _as_word(value: object) -> object:
    return str(value) if isinstance(value, os.PathLike | datetime.date) else value


def _as_many(value: object) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value or ()


def _with_unit(units: Mapping[str, int], example: str) -> BeforeValidator:
    def read(text: str) -> int:
        found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([a-z]*)", text.strip().lower())
        if not found or (found[2] not in units and float(found[1])):
            raise ValueError(f"expected a number with a unit, such as {example}")
        return int(float(found[1]) * units.get(found[2], 0))

    return BeforeValidator(read)


def _as_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ValueError("expected I/N with I from 1 to N")
    return int(found[1]), int(found[2])


_BYTES = {"b": 1} | {f"{x}{end}": 1000**power for power, x in enumerate("kmgt", 1) for end in ("", "b")}
Word = Annotated[str, BeforeValidator(_as_word)]
Words = Annotated[tuple[Word, ...], BeforeValidator(_as_many)]
Count = Annotated[int, Field(ge=1, le=4096)]
Seconds = Annotated[int, _with_unit({"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}, "30d")]
Bytes = Annotated[int, _with_unit(_BYTES, "10GB")]


def flag(value: str, about: str, default: object = None) -> Any:
    """`value` is what the help calls the flag's value."""
    return Field(
        default,
        title=value,
        description=about + f"; default: {default}" * (default not in (None, False, ..., ())),
    )


def flag_name(field: str) -> str:
    return "--" + field.rstrip("_").replace("_", "-")


class Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, validate_default=True)

    @classmethod
    def of(cls: type[R], values: Mapping[str, Any], spelt: Callable[[str], str] = str) -> R:
        """`spelt` gives a field's name as the user writes it."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(next(iter(first["loc"]), "options"))
            if first["type"] == "extra_forbidden":
                raise InputError(f"{name}: no such argument", nearest(name, cls.model_fields)) from None
            cause = first["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
            # An error without a place has all the arguments as its input, and a command may hold secrets.
            found = f"; found {first['input']!r}" if first["loc"] and name != "command" else ""
            raise InputError(f"{spelt(name)}: {cause}{found}") from None


class WithCache(Request):
    cache_dir: Word | None = flag("DIR", "default: $ONNX_MATRIX_CACHE, or the user's cache folder")


class WithReport(Request):
    out: Word | None = flag("DIR", "for results.json, index.html and the rest; default: reports/NAME")
    typed: str = ""
    """The command line that asked for the job, which its report shows."""


class Measuring(WithCache, WithReport):
    jobs: Count | None = flag("N", "steps at a time; default: one a core")
    option: Words = flag("STAGE.KEY=VALUE", "as in load.optimization=disabled")
    runtime: Words = flag("NAME", "onnxruntime, tensorrt, openvino or opencv")
    build: Words = flag("NAME", "build this compiled package's releases that have no wheel")
    keep_models: bool = flag("", "copy the final models, and what a command wrote, to --out", False)
    rerun: bool = flag("", "run every step again, ignoring stored outcomes", False)
    verbose: bool = flag("", "print all the evidence, and each command that is started", False)
    offline: bool = flag("", "use only what is cached", False)

    @model_validator(mode="before")
    @classmethod
    def _with_options(cls, values: Any) -> Any:
        """From Python, `options` is a mapping, as `{"load.optimization": "disabled"}`."""
        values = dict(values)
        given = dict(values.pop("options", None) or {}).items()
        texts = (
            f"{key}={x if key == 'benchmark.figure' else json.dumps(x, default=str)}" for key, x in given
        )
        return values | {"option": [*_as_many(values.get("option")), *texts]}

    @property
    def flags_of_a_cell(self) -> list[str]:
        """The flags that a command which repeats one cell needs too."""
        given = ("--option", self.option), ("--runtime", self.runtime), ("--build", self.build)
        return [word for name, values in given for value in values for word in (name, value)]


class RunRequest(Measuring):
    matrix: Word | None = flag(
        "MATRIX", "a file, a shipped matrix, or a model; default: matrix.yaml if it exists, else rcnn"
    )
    model: Words = flag("NAME", "only this model")
    cell: Words = flag("ID", "only this cell")
    with_: Words = flag("PIN", "for --cell: what `latest` once stood for")
    as_of: Word | None = flag("DATE", "for --cell: resolve packages as on this day")
    shard: Annotated[tuple[int, int], BeforeValidator(_as_shard)] | None = flag("I/N", "only part I of N")
    scheduler: str | None = flag("ADDRESS", "run the steps on this Dask cluster")


class NightlyRequest(Measuring):
    matrix: Word = flag("MATRIX", "a file, or a shipped matrix", "nightly")
    webhook: str | None = flag("URL", "post the summary there; default: $ONNX_MATRIX_WEBHOOK")
    keep_nights: Count = flag("N", "how many nights to keep", 30)
    cache_age: Seconds = flag("AGE", "prune what was not needed for this long", "30d")
    cache_size: Bytes = flag("SIZE", "prune down to this", "50GB")


class OfSubject(Measuring):
    target: Word | None = flag(
        "MODEL|MATRIX", "a recipe's name, an .onnx file, a folder of them or a matrix; none for a test alone"
    )
    command: Words = ()
    """The user's own test."""
    with_: Words = flag("PIN", "as in onnx==1.16.0, or a name alone; for a test also . for your project")
    extra: Words = flag("NAME", "install this extra of a lock file")
    group: Words = flag("NAME", "install this group of a lock file")
    python: str | None = flag("X.Y", "default: the one that runs this command")
    inputs: Words = flag("FILE", "a file or a folder of tensors; default: seeded values")
    expected: Words = flag("FILE", "the right outputs for --inputs")
    stages: Words = flag("A,B", "default: export,simplify,load,run,compare")
    as_of: Word | None = flag("DATE", "resolve unpinned packages as on this day")


class WithBudget(OfSubject):
    budget: Annotated[int, Field(ge=0)] | None = flag(
        "SECONDS", "for all that follows the confirmed release or the failure", 900
    )

    @property
    def seconds(self) -> float:
        return math.inf if self.budget is None else self.budget


class WithExplanation(WithBudget):
    explain: bool = flag("", "go on to the file, the pass, a patch, a workaround and a reproducer", False)
    repo: Word | None = flag("URL|FOLDER|auto", "go on to the commit; auto asks the package's metadata")


class BisectRequest(WithExplanation):
    good: Word | None = flag("STATE", "pins (a==1,b==2), a freeze file, a date, or auto; none for a matrix")
    bad: Word | None = flag("STATE", "the same, for where it fails")
    all: bool = flag("", "test every release, and report every run of failing ones", False)
    between: Words = flag("IMAGE", "if --good and --bad are images: those between them, from good to bad")


class ExplainRequest(WithBudget):
    cell: str | None = flag("ID", "the matrix's cell to explain")
    good: Word | None = flag(
        "STATE", "for a benchmark: the baseline; default: earlier releases of the runtime"
    )


class UpgradeRequest(WithExplanation):
    from_: Word = flag("STATE", "a freeze or lock file, pins, or a date", ...)
    to: Word | None = flag("STATE", "default: the upgrade that the file's own tool would make")
    to_python: str | None = flag("X.Y", "move to this Python too")
    write: bool = flag("", "replace the --from file with the upgraded one", False)
    budget: Annotated[int, Field(ge=0)] | None = flag(
        "SECONDS", "for all that follows the verdict; default: no limit"
    )


class SupportRequest(OfSubject):
    of_: Words = flag("PACKAGE", "default: the runtimes, or the project's direct dependencies")
    since: Word | None = flag("DATE", "leave out the releases before this day")
    all: bool = flag("", "test every release", False)


class ReportRequest(WithReport):
    results: Words = flag("RESULTS", "results.json files, or their folders", ...)
