"""Write down how tests and programs end, from inside the user's command.

It is copied out, so it imports nothing of ours.
"""

import io
import os
import sys
import time
import traceback
from json import dumps
from os import write
from typing import Any, Dict, List, Optional

NAME, FOLDER = "onnx_matrix_events", "ONNX_MATRIX_REPORT"
EVENTS, ONLY = "events.jsonl", "only.txt"
BEGIN, END = b"\x1b]onnx-matrix;begin\x07", b"\x1b]onnx-matrix;end\x07"
"""They stand around a test runner's own output. A terminal would show neither."""


class RunnerSession:
    """One run of a test runner. Its file stays open, since a test may patch `open`."""

    def __init__(self) -> None:
        folder = os.environ[FOLDER]
        self._file, self._name = io.FileIO(os.path.join(folder, EVENTS), "a"), os.urandom(16).hex()
        self.only: List[str] = io.FileIO(os.path.join(folder, ONLY)).readall().decode().split("\0")[:-1]
        self._subtests: Dict[str, int] = {}

    def write(self, event: str, test: str = "", value: Any = None) -> None:
        self._file.write(dumps([self._name, event, test, value]).encode() + b"\n")

    def mark(self, mark: bytes) -> None:
        self.write("time", value=time.time())
        for number, stream in enumerate((sys.stdout, sys.stderr), 1):
            stream.flush()
            write(number, mark)

    def wants(self, test: str) -> bool:
        """A test is chosen by its id or that of a subtest, or by its function, its class or its file."""
        return not self.only or any(
            (test + "::").startswith((chosen + "::", chosen + "[")) or chosen.startswith(test + "[")
            for chosen in self.only
        )

    def subtest(self, test: str, description: str) -> str:
        """Its id. Subtests that are described alike are numbered."""
        name = f"{test}[{description}]"
        count = self._subtests[name] = self._subtests.get(name, 0) + 1
        return name if count == 1 else f"{name[:-1]} #{count}]"


def described(message: Optional[object], parameters: Any) -> str:
    return ", ".join(
        [*([str(message)] if message else []), *(f"{x}={value}" for x, value in parameters.items())]
    )


def with_reason(words: str, reason: object) -> str:
    return f"{words}: {reason}" if reason else words


def traceback_of(error: BaseException) -> str:
    return "".join(traceback.format_exception(type(error), error, error.__traceback__))


def note_failed_program(words: str) -> None:
    """The command may go on after it, as behind a pipe or in a notebook. What a test starts does not
    count.
    """
    if FOLDER in os.environ:
        RunnerSession().write("program failed", value=words)
