"""The keys of a matrix file. The published JSON Schema is made from these classes."""

import datetime
import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from harness.errors import InputError, nearest
from harness.spec.yaml_tree import Document

Stage = Literal["export", "simplify", "check", "load", "run", "compare"]
T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _day(value: Any) -> Any:
    parts = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", str(value).strip())
    if not parts:
        raise ValueError("write the date as YYYY-MM-DD")
    return datetime.date(*map(int, parts.groups()))


Lower = BeforeValidator(_lowered)
# One value may stand in place of a list of one.
Many = Annotated[list[T], BeforeValidator(_listed), Field(json_schema_extra={"x-one-or-many": True})]
Day = Annotated[datetime.date, BeforeValidator(_day)]
Shape = list[Annotated[int, Field(ge=0)]]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, value: Any) -> Any:
        """A key with nothing after it, as when its entries are commented out, is not there."""
        if not isinstance(value, dict):
            return value
        return {k: v for k, v in value.items() if v is not None or k not in cls.model_fields}


class Limits(Section):
    timeout: Positive | None = None
    """Seconds after which a step is ended, and NG."""
    memory: Positive | None = None
    """Gigabytes above which a step is ended, and NG."""


class ExportOptions(Limits):
    """Beside the limits, the recipe's own options, such as opset, size, dynamic and checkpoint."""

    model_config = ConfigDict(extra="allow")


class SimplifyOptions(Limits):
    skip: bool | None = None
    """Leave the stage out."""
    skipped_optimizers: Many[str] | None = None
    """Passes to leave out (onnxsim, onnxoptimizer)."""
    perform_optimization: bool | None = None
    """false leaves out every pass (onnxsim)."""
    skip_constant_folding: bool | None = None
    skip_shape_inference: bool | None = None


class Profile(Section):
    min: Shape
    opt: Shape
    max: Shape

    @model_validator(mode="after")
    def _ordered(self) -> "Profile":
        axes = zip(self.min, self.opt, self.max, strict=False)
        if not len(self.min) == len(self.opt) == len(self.max) or any(not a <= b <= c for a, b, c in axes):
            raise ValueError("min, opt and max need the same rank, and min <= opt <= max on every axis")
        return self


class LoadOptions(Limits):
    optimization: Annotated[Literal["disabled", "basic", "extended", "all"], Lower] | None = None
    """onnxruntime's graph optimisation level; the default is all."""
    disabled_optimizers: Many[str] | None = None
    """onnxruntime's optimisers to leave out."""
    providers: Many[str] | None = None
    """onnxruntime's execution providers; one that is missing makes the cell N/A."""
    profile: dict[str, Profile] | None = None
    """TensorRT's optimisation profile, by input."""
    workspace: Positive | None = None
    """TensorRT's workspace, in megabytes."""
    precision: Annotated[Literal["fp32", "tf32", "fp16"], Lower] | None = None
    """What TensorRT may compute in; the default is fp32."""


class CompareOptions(Limits):
    rtol: Tolerance | None = None
    atol: Tolerance | None = None


class StageOptions(Section):
    export: ExportOptions | None = None
    simplify: SimplifyOptions | None = None
    check: Limits | None = None
    load: LoadOptions | None = None
    run: Limits | None = None
    compare: CompareOptions | None = None


class Between(Section):
    inputs: Many[str] = []
    """Tensors at which the part begins; default: the model's inputs."""
    outputs: Many[str] = []
    """Tensors at which the part ends; default: the model's outputs."""


class ModelEntry(Section):
    path: str | None = None
    """A finished .onnx file, relative to the matrix file."""
    recipe: str | None = None
    """A model's name, or a recipe's file."""
    name: str | None = None
    inputs: str | None = None
    """An .npz file of inputs; default: seeded values."""
    expected: str | None = None
    """An .npz file of the right outputs for `inputs`."""
    shapes: Many[dict[str, Shape]] = []
    """Input shapes, each of which must run."""
    between: Between | None = None
    """Test only this part of the model."""
    options: StageOptions = Field(default_factory=StageOptions)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return {"path" if value.lower().endswith(".onnx") else "recipe": value}


class Image(Section):
    image: str
    """A container image that holds the package."""


Packages = dict[str, Many[str | Image]]


class EnvironmentEntry(Section):
    packages: Packages = {}
    freeze: str | None = None
    """A file with the output of pip freeze, pip list or conda list, or a lock file."""
    interpreter: str | None = None
    """The Python of an environment that you already have. It is never changed."""
    freeze_of: str | None = None
    """Build a clean environment from what the named `interpreter` environment has installed."""
    python: Many[str] | None = None


class KnownEntry(Section):
    message: str | None = None
    """Text that the failure's message contains."""
    stage: Annotated[Stage, Lower] | None = None
    model: Many[str] = []
    when: dict[str, str] = {}
    """For each package, a version or a range that the cell must be in."""


class MatrixFile(Section):
    """An onnx-matrix matrix: models, and the versions to test them under."""

    name: str | None = None
    python: Many[str] | None = None
    """A Python version; a list makes it an axis."""
    as_of: Day | None = None
    """Unpinned packages resolve as on this day."""
    models: Annotated[Many[ModelEntry], Field(min_length=1)]
    packages: Packages = {}
    """The axes: versions, ranges, latest, skip, wheels or images."""
    environments: dict[str, EnvironmentEntry] = {}
    """Whole sets of versions; the axes vary on top of each."""
    cross: bool = False
    """Have every environment load what every environment produced."""
    constraints: Many[str] = []
    """Limits on other packages; not axes."""
    isolation: Annotated[Literal["stage", "cell"], Lower] = "stage"
    """cell runs every stage in one environment."""
    install: Many[str] = []
    """Further packages to install in every environment; freeze stands for all of a freeze file's."""
    stages: Annotated[Many[Annotated[Stage, Lower]], Field(min_length=1)] | None = None
    options: StageOptions = Field(default_factory=StageOptions)
    known: Many[KnownEntry] = []
    """Failures that are still run and shown, but do not change the exit code."""


def validate(kind: type[M], document: Document) -> M:
    try:
        return kind.model_validate(document.data)
    except ValidationError as failure:
        errors = failure.errors()
    # A misspelt key is also a missing one, and the spelling is the cause.
    error = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    keys = [key for key in error["loc"] if key not in ("str", "Image") and "[" not in str(key)]
    where, path = document.where(*keys), ".".join(key for key in keys if isinstance(key, str))
    if error["type"] == "extra_forbidden":
        raise InputError(
            f"{where}: unknown key {keys[-1]!r}", nearest(str(keys[-1]), _keys_beside(kind, keys))
        )
    if error["type"] == "missing":
        raise InputError(f"{where}: the key {path} is missing")
    if error["type"] == "literal_error":
        hint = nearest(str(error["input"]), re.findall("'(.*?)'", error["ctx"]["expected"]))
        raise InputError(f"{where}: {path}: unknown value {error['input']!r}", hint)
    cause = {
        "model_type": "expected keys with values, as in `key: value`",
        "dict_type": "expected keys with values, as in `key: value`",
        "string_type": "expected text",
        "too_short": "the list is empty",
    }.get(error["type"], error["msg"].removeprefix("Value error, ").replace("Input should be", "expected"))
    found = "nothing" if error["input"] is None else repr(error["input"])[:60]
    raise InputError(f"{where}: {path + ': ' if path else ''}{cause}; found {found}")


def _keys_beside(kind: type[BaseModel], keys: list[str | int]) -> list[str]:
    def section_in(annotation: Any) -> type[BaseModel] | None:
        if isinstance(annotation, type) and not hasattr(annotation, "__args__"):
            return annotation if issubclass(annotation, BaseModel) else None
        return next(filter(None, map(section_in, getattr(annotation, "__args__", ()))), None)

    for key in keys[:-1]:
        if isinstance(key, str) and key in kind.model_fields:
            kind = section_in(kind.model_fields[key].annotation) or kind
    return list(kind.model_fields)


def json_schema() -> dict[str, Any]:
    """The schema for editors, which, unlike our reader, see 1.2 as a number and an empty key as null."""

    def loosen(node: Any) -> Any:
        if isinstance(node, list):
            return [loosen(item) for item in node]
        if not isinstance(node, dict):
            return node
        node = {k: loosen(v) for k, v in node.items() if k != "title" or not isinstance(v, str)}
        if node.get("type") in ("string", "number") and "enum" not in node:
            node["type"] = ["string", "number"]
        for key, value in node.get("properties", {}).items():
            if key not in node.get("required", ()) and {"type": "null"} not in value.get("anyOf", ()):
                about = {word: value.pop(word) for word in ("description", "default") if word in value}
                node["properties"][key] = {**about, "anyOf": [*value.get("anyOf", [value]), {"type": "null"}]}
        if node.pop("x-one-or-many", False):
            about = {key: node.pop(key) for key in ("description", "default") if key in node}
            return {**about, "anyOf": [node, node["items"]]}
        return node

    schema: dict[str, Any] = loosen(MatrixFile.model_json_schema())
    schema["$defs"]["ModelEntry"] = {"anyOf": [{"type": "string"}, schema["$defs"]["ModelEntry"]]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
