"""Stage options, from a matrix file or from `--option`."""

from collections.abc import Iterable
from typing import Any

from harness.errors import InputError
from harness.spec import schema, yaml_tree

Options = dict[str, dict[str, Any]]

_PATTERNS = ("benchmark.figure",)
"""The options that are regular expressions, whose brackets and commas are not YAML's."""


def plain(given: schema.StageOptions) -> Options:
    """The options that were set, as JSON values."""
    options: Options = given.model_dump(exclude_none=True)
    if given.export:
        options["export"].update(yaml_tree.typed(given.export.model_extra))
    return options | {
        name: yaml_tree.typed(values) for name, values in (given.model_extra or {}).items() if values
    }


def merge(*layers: Options) -> Options:
    merged: Options = {}
    for layer in layers:
        for stage, values in layer.items():
            merged[stage] = {**merged.get(stage, {}), **values}
    return merged


def from_arguments(arguments: Iterable[str]) -> Options:
    layers = []
    for argument in arguments:
        name, equals, text = argument.partition("=")
        stage, dot, key = name.strip().partition(".")
        place = f"--option {argument}"
        if not equals or not dot or not text.strip():
            raise InputError(f"{place}: expected STAGE.KEY=VALUE", "as in load.optimization=disabled")
        value = text if name.strip() in _PATTERNS else _as_yaml(text, place)
        document = yaml_tree.Document(place, {stage: {key: value}})
        layers.append(plain(schema.validate(schema.StageOptions, document)))
    return merge(*layers)


def _as_yaml(text: str, place: str) -> Any:
    is_bare_list = "," in text and not text.lstrip().startswith(("[", "{", '"', "'"))
    return yaml_tree.parse(f"[{text}]" if is_bare_list else text, place).data
