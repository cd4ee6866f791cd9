"""What each job is asked to do. A field has the name of its flag, with `_` after a reserved word."""

import datetime
import json
import os
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from harness.errors import InputError, nearest

R = TypeVar("R", bound="JobRequest")


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, os.PathLike | datetime.date) else value


def _as_many(value: object) -> object:
    return [value] if isinstance(value, str | os.PathLike) else value or ()


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_many)]
Count = Annotated[int, Field(ge=1, le=4096)]


class JobRequest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    out: Text | None = None
    typed: str = ""
    """The command line that asked for the job, which its report shows."""

    @classmethod
    def of(cls: type[R], values: Mapping[str, Any]) -> R:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(next(iter(first["loc"]), "options"))
            if first["type"] == "extra_forbidden":
                raise InputError(f"{name}: no such argument", nearest(name, cls.model_fields)) from None
            raise InputError(f"{name}: {first['msg']}") from None


class Measuring(JobRequest):
    cache_dir: Text | None = None
    jobs: Count | None = None
    option: Texts = ()
    runtime: Texts = ()
    build: Texts = ()
    keep_models: bool = False
    rerun: bool = False
    verbose: bool = False
    offline: bool = False

    @model_validator(mode="before")
    @classmethod
    def _with_options(cls, values: Any) -> Any:
        """From Python, `options` is a mapping, as `{"load.optimization": "disabled"}`."""
        values = dict(values)
        if given := dict(values.pop("options", None) or {}):
            texts = (
                f"{key}={x if key == 'benchmark.figure' else json.dumps(x, default=str)}"
                for key, x in given.items()
            )
            values["option"] = [*(_as_many(values.get("option"))), *texts]  # type: ignore[misc]
        return values

    @property
    def flags_of_a_cell(self) -> list[str]:
        """The flags that a command which repeats one cell needs too."""
        given = ("--option", self.option), ("--runtime", self.runtime), ("--build", self.build)
        return [word for flag, values in given for value in values for word in (flag, value)]


class RunRequest(Measuring):
    matrix: Text | None = None
    model: Texts = ()
    cell: Texts = ()
    with_: Texts = ()
    as_of: Text | None = None
    shard: tuple[int, int] | None = None
    scheduler: str | None = None


class NightlyRequest(Measuring):
    matrix: Text
    webhook: str | None = None
    keep_nights: Count
    cache_age: float
    cache_size: int


class OfSubject(Measuring):
    """It names a model, a matrix or a command."""

    target: Text | None = None
    command: Texts = ()
    with_: Texts = ()
    python: str | None = None
    inputs: Texts = ()
    expected: Texts = ()
    stages: Texts = ()
    as_of: Text | None = None
    extra: Texts = ()
    group: Texts = ()


class BisectRequest(OfSubject):
    good: Text | None = None
    bad: Text | None = None
    all: bool = False
    between: Texts = ()
    explain: bool = False
    repo: Text | None = None
    budget: Count = 420


class ExplainRequest(OfSubject):
    cell: str | None = None
    good: Text | None = None
    budget: Count = 420


class UpgradeRequest(OfSubject):
    from_: Text
    to: Text | None = None
    to_python: str | None = None


class ReportRequest(JobRequest):
    results: Texts
