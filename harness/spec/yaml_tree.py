"""YAML as plain lists, dicts and text, with the line of every value.

No scalar becomes a number here, so that 1.20 is never 1.2. The tree is built from the parser's
events, which lets the limits apply before anything has grown.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from harness.errors import InputError

MAX_DEPTH = 20
MAX_ALIASES = 200
MAX_VALUES = 200_000

Keys = tuple[str | int, ...]


class Plain(str):
    """A scalar that was written without quotes, and so may stand for a number or a truth value."""

    __slots__ = ()


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[Keys, int] = field(default_factory=dict)

    def where(self, *keys: str | int) -> str:
        """`file:line` of the deepest of `keys` that the file has."""
        found: Keys = ()
        for key in keys:
            if (*found, key) in self.lines:
                found = (*found, key)
        return f"{self.name}:{self.lines.get(found, 1)}" if self.lines else self.name


def typed(value: Any) -> Any:
    """`value` with its unquoted numbers and truth values read as such."""
    if isinstance(value, dict):
        return {str(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Plain):
        return value
    if value.lower() in ("true", "false", "yes", "no"):
        return value.lower() in ("true", "yes")
    if re.fullmatch(r"[-+]?\d{1,30}", value):
        return int(value)
    return float(value) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value) else str(value)


def parse(text: str, name: str) -> Document:
    document = Document(name)
    try:
        _Builder(document, YAML(typ="safe", pure=True).parse(text)).build()
    except MarkedYAMLError as error:
        raise _broken(error, text, name) from None
    except YAMLError as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise InputError(f"{name}:{line}: broken YAML: {str(error).splitlines()[0]}") from None
    return document


def _broken(error: MarkedYAMLError, text: str, name: str) -> InputError:
    mark = error.problem_mark or error.context_mark
    if error.context_mark and re.search("flow|quoted|simple key", error.context or ""):
        mark = error.context_mark  # What was opened and never closed.
    number = mark.line if mark else 0
    line = "".join(text.split("\n")[number : number + 1])
    hint = ""
    if "\t" in line:
        hint = "indent with spaces; YAML allows no tabs"
    elif re.search(r"[\s\[,][>!]=?\s*\d", line):
        hint = 'put a version range in quotes, as in ">=0.4.30,<0.5"'
    cause = ", ".join(part for part in (error.context, error.problem) if part)
    return InputError(f"{name}:{number + 1}: broken YAML: {cause}", hint)


class _Builder:
    def __init__(self, document: Document, stream: Iterator[Any]) -> None:
        self._document = document
        self._stream = stream
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._aliases = 0
        self._values = 0

    def build(self) -> None:
        for event in self._stream:
            if isinstance(event, events.NodeEvent):
                value = self._node(event, ())
                if value is not None and self._document.data is not None:
                    raise self._error(event, "the file holds more than one YAML document")
                self._document.data = self._document.data if value is None else value

    def _error(self, event: Any, cause: str) -> InputError:
        return InputError(f"{self._document.name}:{event.start_mark.line + 1}: {cause}")

    def _node(self, event: Any, keys: Keys) -> Any:
        if len(keys) > MAX_DEPTH:
            raise self._error(event, f"the nesting is deeper than the limit of {MAX_DEPTH}")
        self._document.lines.setdefault(keys, event.start_mark.line + 1)
        before = self._values
        value = self._alias(event) if isinstance(event, events.AliasEvent) else self._value(event, keys)
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._error(event, f"with its aliases, the file is past the limit of {MAX_VALUES} values")
        if event.anchor and not isinstance(event, events.AliasEvent):
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, event: Any) -> Any:
        self._aliases += 1
        if self._aliases > MAX_ALIASES:
            raise self._error(event, f"there are more aliases than the limit of {MAX_ALIASES}")
        if event.anchor not in self._anchors:
            raise self._error(event, f"the alias *{event.anchor} has no anchor before it")
        value, size = self._anchors[event.anchor]
        self._values += size
        return value

    def _value(self, event: Any, keys: Keys) -> Any:
        if event.tag and str(event.tag) not in ("!", "!!str", "tag:yaml.org,2002:str"):
            raise self._error(event, f"the YAML tag {event.tag} is not allowed; if it is text, quote it")
        if isinstance(event, events.ScalarEvent):
            if event.style or event.tag:
                return event.value
            return None if event.value in ("", "~", "null", "Null", "NULL") else Plain(event.value)
        if isinstance(event, events.SequenceStartEvent):
            items: list[Any] = []
            while not isinstance(inner := next(self._stream), events.SequenceEndEvent):
                items.append(self._node(inner, (*keys, len(items))))
            return items
        return self._mapping(keys)

    def _mapping(self, keys: Keys) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while not isinstance(event := next(self._stream), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise self._error(event, "a key must be plain text")
            key = str(event.value)
            if key in mapping:
                first = self._document.lines[(*keys, key)]
                raise self._error(event, f"the key {key} is given twice, first on line {first}")
            self._document.lines[(*keys, key)] = event.start_mark.line + 1
            mapping[key] = self._node(next(self._stream), (*keys, key))
            if key == "<<":
                bases = mapping[key] if isinstance(mapping[key], list) else [mapping[key]]
                if not all(isinstance(base, dict) for base in bases):
                    raise self._error(event, "<< merges mappings only")
                mapping[key] = {k: v for base in reversed(bases) for k, v in base.items()}
        return {**mapping.pop("<<", {}), **mapping}
