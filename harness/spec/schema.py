"""The keys of a matrix file. The published JSON Schema is made from these classes."""

import datetime
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    create_model,
    model_validator,
)

from harness.errors import InputError, nearest
from harness.spec.yaml_tree import Document
from harness.stages import registry
from harness.stages.base import Stage
from harness.stages.options import Lower, Many, Section, Shape

M = TypeVar("M", bound=BaseModel)
MODEL_SUFFIXES = (".onnx", ".ort")
# For a class that is made by a call. pydantic would search every module for its source, at each start.
_WITHOUT_SOURCE = {"use_attribute_docstrings": False}


def _day(value: Any) -> Any:
    parts = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", str(value).strip())
    if not parts:
        raise ValueError("write the date as YYYY-MM-DD")
    return datetime.date(*map(int, parts.groups()))


Day = Annotated[datetime.date, BeforeValidator(_day)]


def _options_of(stage: Stage) -> type[Section]:
    """The stage's own options, and those of all its tools."""
    tools = stage.tools if stage.shares_options is None else ()
    bases = tuple(dict.fromkeys(tool.options for tool in tools if tool.options is not Section))
    if not bases:
        return stage.own_options
    # A class has to stand before those that it is derived from.
    ordered = sorted((*bases, stage.own_options), key=lambda base: -len(base.__mro__))
    name = f"{stage.name.title().replace('_', '')}Options"
    return create_model(name, __base__=tuple(ordered), __cls_kwargs__=_WITHOUT_SOURCE)


class _ByStage(Section):
    """By stage, its options. Your own transform goes by its stem, and a repeated one as `simplify_2`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, dict[str, Any] | None]


StageName = Annotated[
    str, WithJsonSchema({"anyOf": [{"enum": list(registry.STAGES)}, {"type": "string", "pattern": r"\.py$"}]})
]
StageList = Annotated[Many[StageName], Field(min_length=1)]

if TYPE_CHECKING:
    RuntimeName = str

    class StageOptions(Section):
        export: Section | None = None
else:
    RuntimeName = Literal[tuple(registry.RUNTIME_NAMES)]
    StageOptions = create_model(
        "StageOptions",
        __base__=_ByStage,
        __cls_kwargs__=_WITHOUT_SOURCE,
        **{name: (_options_of(stage) | None, None) for name, stage in registry.STAGES.items()},
    )


class Between(Section):
    inputs: Many[str] = []
    """Tensors at which the part begins; default: the model's inputs."""
    outputs: Many[str] = []
    """Tensors at which the part ends; default: the model's outputs."""


class ModelEntry(Section):
    path: str | None = None
    """A finished .onnx or .ort file, a folder of them or a glob, relative to the matrix file."""
    recipe: str | None = None
    """A model's name, or a recipe's file."""
    name: str | None = None
    inputs: Many[str] = []
    """Files (.npz, .npy, .pb, Polygraphy's JSON), test_data_set folders or globs; default: seeded values."""
    expected: Many[str] = []
    """The right outputs for `inputs`, in the same formats."""
    shapes: Many[dict[str, Shape]] = []
    """Input shapes, each of which must run."""
    between: Between | None = None
    """Test only this part of the model."""
    stages: StageList | None = None
    """This model's stages, in place of the matrix's."""
    options: StageOptions = Field(default_factory=StageOptions)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return {"path" if value.lower().endswith(MODEL_SUFFIXES) else "recipe": value}


class Image(Section):
    image: str
    """A container image that holds the package."""


class Folder(Section):
    folder: str
    """A source tree of the package, which is built as it is."""


PackageAxes = dict[str, Many[str | Image | Folder]]


class EnvironmentEntry(Section):
    packages: PackageAxes = {}
    freeze: str | None = None
    """A file with the output of pip freeze, pip list or conda list, or a lock file."""
    extras: Many[str] = []
    """For a lock file: the project's extras to install."""
    groups: Many[str] = []
    """For a lock file: the dependency groups to install beside the default ones."""
    interpreter: str | None = None
    """The Python of an environment that you already have. It is never changed."""
    freeze_of: str | None = None
    """Build a clean environment from what the named `interpreter` environment has installed."""
    python: Many[str] | None = None


class KnownEntry(Section):
    message: str | None = None
    """Text that the failure's message contains, or the id of one of pytest's tests or files."""
    stage: str | None = None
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
    models: Annotated[Many[ModelEntry], Field(min_length=1)] | None = None
    test: str | list[str] | None = None
    """Your own command, as text or as a list of words. No shell runs it. Exit code 0 is OK."""
    packages: PackageAxes = {}
    """The axes: versions, ranges, latest, previous, skip, wheels, folders or images."""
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
    stages: StageList | None = None
    """Transforms run in the order listed. FILE.py is a transform of your own."""
    runtimes: Many[Annotated[RuntimeName, Lower]] = []
    """What loads and runs the models; default: onnxruntime, or the TensorRT that is named."""
    simplifiers: Many[Annotated[Literal["onnxscript"], Lower]] = []
    """Further packages whose axes are to count as those of a simplifier."""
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
    keys = [key for key in error["loc"] if key not in ("str", "Image", "Folder") and "[" not in str(key)]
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
