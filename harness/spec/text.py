"""Read a text file however it was saved."""

import codecs
import os
import re
from pathlib import Path

from harness.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# What browsers, chat programs and word processors put into pasted text.
_PASTED = str.maketrans(
    {"\u00a0": " ", "\u202f": " ", "\u3000": " ", "\u200b": "", "\ufeff": "", "\x1a": ""}
    | {"\u201c": '"', "\u201d": '"'}
)
_CURLY_QUOTED = re.compile("(?<![\\w])\u2018([^\u2018\u2019\n]*)\u2019")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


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
    text = re.sub(r"\r+\n|\r", "\n", _decode(data))
    if "\x00" in text:
        line = text.count("\n", 0, text.index("\x00")) + 1
        raise InputError(f"{place}:{line}: this is not a text file")
    return _CURLY_QUOTED.sub(r"'\1'", _COLOUR.sub("", text).translate(_PASTED))


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, errors="replace")
    for encoding, high_bytes in (("utf-16-le", data[1::2]), ("utf-16-be", data[::2])):
        if high_bytes.count(0) > len(data) / 4:
            return data.decode(encoding, errors="replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def locate(text: str, folder: Path) -> Path:
    """A path as typed in a file in `folder`, on Windows perhaps. Links stay as they are."""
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
        raise InputError(f"{where}: {text} {cause}", f"looked for {path}")
    return path
