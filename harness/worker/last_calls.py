"""Note when each of some functions was last called, and each of some files last opened.

A copy of this file is imported by a .pth file as Python starts. The times go to mapped memory, so they
outlast a crash.
"""

import json
import mmap
import os
import sys
import threading
import time
from typing import Any

NAME = "onnx_matrix_last_calls"
OPENED = "<opened>"


def _start() -> None:
    site = os.path.dirname(__file__)
    with open(os.path.join(site, NAME + ".json"), encoding="utf-8") as file:
        given = json.load(file)
    slots = {os.path.join(site, name): functions for name, functions in given["slots"].items()}
    with open(given["times"], "r+b") as times_file:
        times = memoryview(mmap.mmap(times_file.fileno(), 0)).cast("d")

    def note(path: str, function: str) -> None:
        if function in slots.get(path, ()):
            times[slots[path][function]] = time.time()

    def on_call(frame: Any, *_: Any) -> None:
        if frame.f_code.co_filename in slots:
            code = frame.f_code
            note(code.co_filename, code.co_name if code.co_name == "<module>" else str(code.co_firstlineno))

    def on_event(event: str, arguments: Any) -> None:
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            note(os.path.normpath(arguments[0]), OPENED)

    sys.settrace(on_call)
    threading.settrace(on_call)
    if hasattr(sys, "addaudithook"):  # From 3.8.
        sys.addaudithook(on_event)


if __name__ == NAME:
    _start()
