"""The user's own test: its command, and what its script declares and reads."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import files, toml
from harness.errors import InputError
from harness.spec import pins
from harness.spec.text import read_text, shown

NAME = "test"
"""Stands where a model's name would, if there is a test and no model."""

_SCRIPT_LIMIT = 16 << 20
_HEADER = re.compile(r"^# /// script\s*?\n((?:#(?: .*)?\n)*?)# ///\s*$", re.MULTILINE)
_SHELL_WORDS = {"&&", "||", "|", ";", ">", ">>", "<", "2>&1"}


@dataclass(frozen=True)
class UserTest:
    command: tuple[str, ...]
    folder: Path
    requirements: tuple[str, ...] = ()
    """From the script's PEP 723 header."""
    reads: str | None = None
    """A hash of the script and of the `files`. None if the user does not say what the command reads."""
    to_the_end: bool = False
    """Whether pytest is made to go on after a failure, whatever its options say."""


def split_command(given: str | Sequence[str], where: str) -> list[str]:
    """The words of a matrix's `test`, which is one text or a list."""
    try:
        words = shlex.split(given) if isinstance(given, str) else list(given)
    except ValueError as error:
        raise InputError(f"{where}: the test's command cannot be split into words: {error}") from None
    if not words:
        raise InputError(f"{where}: the test has no command", "write it as `test: python check.py`")
    if isinstance(given, str) and (_SHELL_WORDS.intersection(words) or re.match(r"\w+=", words[0])):
        hint = "put the commands into a script, or write `test: [sh, -c, COMMANDS]`"
        raise InputError(f"{where}: the test's command is not run by a shell", hint)
    return words


def read_test(command: Sequence[str], folder: Path, globs: Sequence[str] | None, where: str) -> UserTest:
    """`where` is the place of the `files` option."""
    scripts = [path for word in command if word.endswith(".py") and (path := folder / word).is_file()][:1]
    reads = None
    if globs is not None:
        paths = sorted({*scripts, *(path for pattern in globs for path in _matches(pattern, folder, where))})
        reads = files.digest([(str(x).removeprefix(str(folder)), files.file_digest(x)) for x in paths])
    return UserTest(tuple(command), folder, tuple(x for path in scripts for x in _header(path)), reads)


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
