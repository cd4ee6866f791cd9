"""Each command's flags, which are the fields of its request."""

import argparse
import inspect
import shlex
from typing import Any, Literal, NoReturn, get_origin

from harness.errors import InputError, nearest
from harness.redaction import redact_command
from harness.request import requests
from harness.request.requests import flag

_OF_THIS_MACHINE = ("--out", "--cache-dir", "--jobs", "--scheduler", "--webhook")
_YOUR_TEST = "Your own test goes last, after --, as in: -- pytest tests/"


class Printing(requests.WithReport):
    json_: bool = flag("", "print the results as JSON, and nothing else", False)


class RunFlags(requests.RunRequest, Printing):
    dry_run: bool = flag("", "show the cells, the steps and what is cached", False)


class BisectFlags(requests.BisectRequest, Printing): ...


class UpgradeFlags(requests.UpgradeRequest, Printing): ...


class SupportFlags(requests.SupportRequest, Printing): ...


class ExplainFlags(requests.ExplainRequest, Printing): ...


class NightlyFlags(requests.NightlyRequest, Printing): ...


class ReportFlags(requests.ReportRequest, Printing): ...


class InspectFlags(requests.Request):
    file: str = flag("MODEL", "an .onnx file", ...)
    other: str | None = flag("OTHER", "a later one, to compare with it")


class InitFlags(requests.WithCache):
    file: str = flag("FILE", "where to write it", "matrix.yaml")


class CacheFlags(requests.WithCache):
    action: Literal["info", "prune"] = flag("ACTION", "info or prune", ...)
    older_than: requests.Seconds | None = flag(
        "AGE", "prune what was not needed for this long, as in 30d or 12h"
    )
    max_size: requests.Bytes | None = flag("SIZE", "prune the oldest until this much is left, as in 10GB")


_REQUESTS: dict[str, type[requests.Request]] = {
    x.__name__.removesuffix("Flags").lower(): x
    for x in (
        RunFlags,
        BisectFlags,
        UpgradeFlags,
        SupportFlags,
        ExplainFlags,
        NightlyFlags,
        ReportFlags,
        InspectFlags,
        InitFlags,
        CacheFlags,
    )
}
_POSITIONAL = ("matrix", "target", "results", "file", "other", "action")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message, f"see `{self.prog} --help`")


def parse(command: str, about: str, words: list[str]) -> requests.Request:
    kind = _REQUESTS[command]
    fields = kind.model_fields
    at = words.index("--") if "--" in words and "command" in fields else len(words)
    parser = _Parser(f"onnx-matrix {command}", description=about, allow_abbrev=False)
    parser.epilog = _YOUR_TEST if "command" in fields else None
    # A command's own flags come before those that it shares.
    for name in dict.fromkeys(x for base in kind.__mro__ for x in inspect.get_annotations(base)):
        if name in fields and (field := fields[name]).description:
            how: dict[str, Any] = {"help": field.description, "default": None}
            is_many, is_required = get_origin(field.annotation) is tuple, field.is_required()
            if name in _POSITIONAL:
                how |= {"metavar": field.title, "nargs": "+" if is_many else None if is_required else "?"}
            elif field.annotation is bool:
                how |= {"dest": name, "action": "store_true"}
            else:
                how |= {"dest": name, "metavar": field.title, "action": "append" if is_many else "store"}
            parser.add_argument(_spelt(name), **how)
    parsed, unknown = parser.parse_known_args(words[:at])
    for word in unknown:
        close = word.startswith("--") and nearest(word.partition("=")[0], parser._option_string_actions)
        if not word.startswith("-") and "command" in fields and at == len(words):
            close = "put -- before your own command"
        raise InputError(f"unrecognized arguments: {word}", close or f"see `{parser.prog} --help`")
    given = {name: value for name, value in vars(parsed).items() if value is not None}
    for name in (x for x in fields if fields[x].is_required() and x not in given):
        parser.error(f"the following arguments are required: {_spelt(name)}")
    further = {"command": words[at + 1 :], "typed": _command_line([command, *words])}
    return kind.of(given | {name: x for name, x in further.items() if name in fields}, _spelt)


def _spelt(name: str) -> str:
    return name if name in _POSITIONAL else requests.flag_name(name)


def _command_line(typed: list[str]) -> str:
    """The command as given, without what only concerns this machine."""
    words, given = ["onnx-matrix"], iter(typed)
    for word in given:
        if word == "--":
            words += [word, *given]
        elif word in _OF_THIS_MACHINE:
            next(given, None)
        elif word not in ("--json", "--verbose") and word.partition("=")[0] not in _OF_THIS_MACHINE:
            words.append(word)
    return shlex.join(redact_command(words))
