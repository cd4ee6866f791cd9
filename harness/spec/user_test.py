"""The user's own test: its command, and what its script declares and reads."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness import files, toml
from harness.errors import InputError
from harness.spec import notebooks, pins
from harness.spec.text import read_text, shown

NAME = "test"
"""Stands where a model's name would, if there is a test and no model."""

_SCRIPT_LIMIT = 16 << 20
_HEADER = re.compile(r"^# /// script\s*?\n((?:#(?: .*)?\n)*?)# ///\s*$", re.MULTILINE)
_SHELL_SYNTAX = re.compile(r"[\s&|;<>$`*(]")

Compared = Literal["nothing", "results", "everything"]


@dataclass(frozen=True)
class UserTest:
    command: tuple[str, ...]
    folder: Path
    requirements: tuple[str, ...] = ()
    """From the script's PEP 723 header."""
    reads: str | None = None
    """A hash of the script and of the `files`. None if the user does not say what the command reads."""
    only: tuple[str, ...] = ()
    """The ids of the tests, functions or files that the test runner is to run. Empty for all."""
    shared: tuple[Path, ...] = ()
    """The files and folders that the command writes for real."""
    cells: notebooks.Cells | None = None
    """For a notebook, its code."""
    compared: Compared = "nothing"
    """What counts as a check, of all that the command prints and writes.

    `results` leaves out a model's graph, and the bytes of a file whose content cannot be read.
    """


def split_command(given: str | Sequence[str], where: str) -> list[str]:
    """The words of a matrix's `test`, which is one text or a list. A text that needs a shell stays whole."""
    try:
        words = shlex.split(given) if isinstance(given, str) else list(given)
    except ValueError as error:
        raise InputError(f"{where}: the test's command cannot be split into words: {error}") from None
    if not words:
        raise InputError(f"{where}: the test has no command", "write it as `test: python check.py`")
    if isinstance(given, str):
        unquoted = re.sub(r"""'[^']*'|"(\\.|[^"\\])*"|\\.""", "", given.strip())
        if re.search(r"[&|;<>\n]", unquoted) or re.match(r"\w+=", words[0]):
            return ["sh", "-ec" if "\n" in unquoted else "-c", given]
    return words


def read_test(command: Sequence[str], folder: Path, options: Mapping[str, Any], where: str) -> UserTest:
    """`options` are the test stage's, and `where` is their place."""
    if len(command) == 1 and _SHELL_SYNTAX.search(command[0]) and not os.path.isfile(folder / command[0]):
        command = ["sh", "-c", command[0]]
    is_notebook = len(command) == 1 and command[0].endswith(".ipynb")
    words = [*command, *(command[2].split() if command[0] == "sh" and len(command) == 3 else ())]
    scripts = [path for x in words if x.endswith(".py") and os.path.isfile(path := folder / x)]
    scripts = list(dict.fromkeys(scripts))[: None if command[0] == "sh" else 1]
    reads = None
    if (globs := options.get("files")) is not None:
        paths = sorted({*scripts, *(path for pattern in globs for path in _matches(pattern, folder, where))})
        reads = files.digest([(str(x).removeprefix(str(folder)), files.file_digest(x)) for x in paths])
    return UserTest(
        tuple(command),
        folder,
        tuple(x for path in scripts for x in _header(path)),
        reads,
        shared=tuple(_shared(name, folder, where) for name in options.get("share", ())),
        cells=notebooks.read_cells(folder / command[0]) if is_notebook else None,
        compared="everything" if options.get("compare_output") else "nothing",
    )


def _shared(name: str, folder: Path, where: str) -> Path:
    path = Path(os.path.normpath(folder / os.path.expanduser(name)))
    if not os.path.lexists(path):
        raise InputError(f"{where}: {name}, which `share` lists, does not exist", f"looked in {folder}")
    return path


def _matches(pattern: str, folder: Path, where: str) -> list[Path]:
    """A folder stands for all that lies in it."""
    whole = folder / pattern
    try:
        found = list(
            Path(whole.anchor).glob(str(Path(*whole.parts[1:])))
            if Path(pattern).anchor
            else folder.glob(pattern)
        )
    except ValueError as error:
        raise InputError(f"{where}: {pattern!r} is not a glob: {error}") from None
    inside = (x for path in found for x in (path.rglob("*") if path.is_dir() else [path]))
    if not (matched := [x for x in inside if x.is_file() and "__pycache__" not in x.parts]):
        raise InputError(f"{where}: {pattern} matches no file", f"looked in {folder}")
    return matched


def _header(script: Path) -> list[str]:
    text = read_text(script, _SCRIPT_LIMIT).replace("\r\n", "\n")
    if not (found := _HEADER.search(text)):
        return []
    where = f"{shown(script)}:{text[: found.start()].count(chr(10)) + 1}"
    try:
        listed = toml.loads(re.sub(r"(?m)^# ?", "", found[1])).get("dependencies", [])
    except toml.TOMLDecodeError as error:
        raise InputError(f"{where}: the script's header is broken TOML: {error}") from None
    if not isinstance(listed, list):
        raise InputError(f"{where}: the header's `dependencies` must be a list")
    parsed = [pins.requirement(str(text), where) for text in listed]
    for requirement in parsed:
        if requirement.url:  # It would count by its address, and a rebuilt wheel would keep its old outcomes.
            hint = f"require {requirement.name} by name, and give its wheel with --with or under `packages`"
            raise InputError(f"{where}: a requirement in the header cannot be a URL", hint)
    return list(map(str, parsed))
