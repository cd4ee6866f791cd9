"""Read a text file however it was saved."""

import os
import re
from pathlib import Path

import chardet

from harness.errors import InputError
from harness.words import without_escapes

_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "utf-32-le",
    "cp1252",
)
# What browsers, chat programs and word processors put into pasted text.
_PASTED = str.maketrans(
    {"\u00a0": " ", "\u202f": " ", "\u3000": " ", "\u200b": "", "\ufeff": "", "\x1a": ""}
    | {"\u201c": '"', "\u201d": '"'}
)
_CURLY_QUOTED = re.compile("(?<![\\w])\u2018([^\u2018\u2019\n]*)\u2019")


_ODD_SPACE = "\u00a0\u202f\u3000\u200b\ufeff\x1a"
_IN_CURLY_QUOTES = "(?:\u201c[^\u201d\n]*\u201d|\u2018[^\u2019\n]*\u2019)"
_AROUND_A_VALUE = re.compile(
    rf"""(?<![^\s\[{{,])(?P<kept>"(?:\\.|[^"\\\n])*"|'[^'\n]*')"""
    rf"|^[ {_ODD_SPACE}-]+|(?<=[:,\[{{])[ {_ODD_SPACE}]*{_IN_CURLY_QUOTES}?"
    rf"|(?<=- ){_IN_CURLY_QUOTES}|[ {_ODD_SPACE}]+(?=$|[#,:\]}}])",
    re.MULTILINE,
)


class MissingFile(InputError):
    """A file that was named is not there."""


def read_text(path: Path, limit: int, named_at: str = "") -> str:
    """The file's text with plain line ends. `named_at` is the place that refers to the file."""
    place = f"{named_at}: {path}" if named_at else str(path)
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{place}: cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{place}: the file is larger than the limit of {limit >> 20} MB")
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=limit)
    text = re.sub(r"\r+\n|\r", "\n", data.decode(found["encoding"] or "utf-8", "replace"))
    if "\x00" in text:
        line = text.count("\n", 0, text.index("\x00")) + 1
        raise InputError(f"{place}:{line}: this is not a text file")
    return text


def without_pasting(text: str) -> str:
    """For a list of packages, in which these characters can only come from a browser, a chat or a
    terminal.
    """
    return _CURLY_QUOTED.sub(r"'\1'", without_escapes(text).translate(_PASTED))


def yaml_without_pasting(text: str) -> str:
    """Such characters are mended only where they stand for YAML's own, and are kept inside a value."""
    return _AROUND_A_VALUE.sub(lambda found: found["kept"] or without_pasting(found[0]), text)


def locate(text: str, folder: Path) -> Path:
    """The path that a file in `folder` names, perhaps with Windows's backslashes. Links are not followed."""
    path = folder / os.path.expanduser(text)
    if "\\" in text and not os.path.exists(path):
        path = folder / text.replace("\\", "/")
    return Path(os.path.abspath(path))


def shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def existing_file(text: str, folder: Path, where: str) -> Path:
    path = locate(text, folder)
    if not os.path.isfile(path):
        cause = "is a folder, not a file" if os.path.isdir(path) else "does not exist"
        raise MissingFile(f"{where}: {text} {cause}", f"looked for {path}")
    return path
