"""The errors that end a command with a message instead of a traceback."""

import difflib
from collections.abc import Iterable


class HarnessError(Exception):
    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class InputError(HarnessError):
    """Bad usage or a bad input file. The message begins with the place, as `file:line`."""


class MachineError(HarnessError):
    """The job cannot be done here and now: the network, the disk. Never stored as an outcome."""


class Unavailable(Exception):
    """An environment cannot be had, so its cells are N/A. The message gives reason and cure."""


class Cancelled(BaseException):
    """The job was interrupted while this thread was at work."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint that names the closest of `choices`, or lists them."""
    choices = list(choices)
    close = difflib.get_close_matches(word, choices, n=1)
    if close:
        return f"did you mean {close[0]}?"
    return "choose from " + ", ".join(choices) if 0 < len(choices) <= 20 else ""
