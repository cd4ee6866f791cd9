"""Turn on onnxruntime's profiler in every session of a process, and read what it writes.

A copy of this file serves as `sitecustomize` in the user's own test, so it imports nothing of the worker.
"""

import atexit
import contextlib
import glob
import json
import os
import shutil
from typing import Any, Dict, Iterator, List, Tuple

_KERNEL = "_kernel_time"


@contextlib.contextmanager
def written_to(folder: str) -> Iterator[None]:
    import onnxruntime

    sessions: List[Any] = []
    create = onnxruntime.InferenceSession.__init__

    def profiled(self: Any, path_or_bytes: Any, sess_options: Any = None, *more: Any, **named: Any) -> None:
        options = sess_options or onnxruntime.SessionOptions()
        options.enable_profiling = True
        options.profile_file_prefix = os.path.join(folder, f"{os.getpid()}-{len(sessions)}")
        create(self, path_or_bytes, options, *more, **named)
        sessions.append(self)

    onnxruntime.InferenceSession.__init__ = profiled
    yield
    for session in sessions:
        session.end_profiling()


def as_start_up_code(folder: str) -> str:
    """A folder for PYTHONPATH, with which any Python writes its profiles into that folder."""
    shutil.copyfile(__file__, os.path.join(folder, "sitecustomize.py"))
    return folder


def by_operator(folder: str) -> Dict[str, float]:
    """For each operator: the sum of its nodes' least times in milliseconds."""
    least: Dict[Tuple[str, str, str], float] = {}
    for path in glob.glob(os.path.join(glob.escape(folder), "*.json")):
        with open(path, encoding="utf-8", errors="replace") as file:
            events = json.load(file, strict=False)
        for event in (x for x in events if x["name"].endswith(_KERNEL)):
            node = event["args"]["op_name"], path, event["name"]
            least[node] = min(least.get(node, event["dur"]), event["dur"])
    found: Dict[str, float] = {}
    for (operator, _, _), microseconds in least.items():
        found[operator] = found.get(operator, 0) + microseconds / 1000
    return found


if __name__ == "sitecustomize":
    _profiling = contextlib.ExitStack()
    atexit.register(_profiling.close)
    with contextlib.suppress(ImportError):
        _profiling.enter_context(written_to(os.path.dirname(__file__)))
