"""Small pieces of the sentences that every part of the product writes."""

import re
from collections.abc import Iterable

ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|\([0-9A-Z])")


def without_escapes(text: str) -> str:
    """The text without the codes by which a program colours its output, moves the cursor or sets a title."""
    return ESCAPE.sub("", text)


def listed(items: Iterable[str], most: int = 8) -> str:
    """The items as "a, b and c". Those beyond `most` are only counted."""
    items = list(items)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, most: int) -> str:
    """The text on one line. If it is too long its middle goes, since an error's cause is often at its end."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2 - 1]}..{text[-(most // 2 - 1) :]}"


def shapes_in_words(shapes: dict[str, list[int]]) -> str:
    return ", ".join(f"{name} {'×'.join(map(str, shape)) or 'scalar'}" for name, shape in shapes.items())


def headline(message: str) -> str:
    """A message's first line, or its first two lines if the first only introduces the second."""
    lines = [line.strip() for line in message.splitlines() if line.strip()] or [""]
    return " ".join(lines[:2]) if lines[0].endswith(":") else lines[0]


def clipped(text: str, most: int) -> str:
    """As `shortened`, but for a sentence: it is cut between words."""
    text = " ".join(text.split())
    if len(text) <= most:
        return text
    start, end = text[: 2 * most // 3], text[-(most // 3 - 3) :]
    return f"{start.rpartition(' ')[0] or start} … {end.partition(' ')[2] or end}"


def night_in_words(name: str) -> str:
    """A night is named by when it began, as in 2026-01-31T031500."""
    return f"{name[:10]} {name[11:13]}:{name[13:15]}" if name[10:11] == "T" else name
