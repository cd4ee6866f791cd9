"""Take one sample of a model's or a test's speed and memory, or profile it. Each is a new process.

A runtime's task file offers `open_session(task)`, and `runner(task, session)`, which gives a function
that runs the model once.
"""

import importlib
import os
import re
import sys
import time
from typing import Any, Callable, Dict, List

from ..protocol import Task, Untestable
from ..timing import profiles
from . import command

_MOST_RUNS, _LEAST_RUNS, _SECONDS_OF_RUNS = 40, 2, 0.5
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_UNIT = re.compile(r"[ \t]*(n|nano|[uµμ]|micro|m|milli|)(?:s|secs?|seconds?)\b")
_MILLISECONDS = {"n": 1e-6, "nano": 1e-6, "m": 1, "milli": 1, "": 1e3}


def sample(task: Task) -> None:
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(task.options["threads"])))
    is_test = task.options["task"] == "command"
    task.details["metrics"] = dict(_of_test(task) if is_test else _of_model(task), **_peak_memory(is_test))


def profile(task: Task) -> None:
    """Sample with onnxruntime's profiler on, and note each operator's time."""
    folder = os.path.join(task.work, "profiles")
    os.mkdir(folder)
    if task.options["task"] == "command":
        os.environ["PYTHONPATH"] = os.pathsep.join(
            filter(None, [profiles.as_start_up_code(folder), os.environ.get("PYTHONPATH")])
        )
        sample(task)
    else:
        with profiles.written_to(folder):
            sample(task)
    task.details["operators"] = profiles.by_operator(folder)


def _of_model(task: Task) -> Dict[str, float]:
    runtime = importlib.import_module("." + task.options["task"], __package__)
    started = time.perf_counter()
    session = runtime.open_session(task)
    found = {"load_ms": 1000 * (time.perf_counter() - started)}
    if not task.options.get("only_load"):
        found["latency_ms"] = 1000 * _least_seconds(runtime.runner(task, session))
    return found


def _least_seconds(run: Callable[[], Any]) -> float:
    """Noise and warming up only add time, so the fastest run counts. A slow model gets fewer runs."""
    seconds: List[float] = []
    # The first run may compile kernels, and must not use up the time.
    while len(seconds) < _LEAST_RUNS or (len(seconds) < _MOST_RUNS and sum(seconds[1:]) < _SECONDS_OF_RUNS):
        started = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def _of_test(task: Task) -> Dict[str, float]:
    seconds, output = command.test(task)
    pattern = task.options.get("figure")
    return {"latency_ms": _figure(task, pattern, output) if pattern else 1000 * seconds}


def _figure(task: Task, pattern: str, output: str) -> float:
    """The number in the last match, or in its first group. A unit of time after it is respected."""
    matches = list(re.finditer(pattern, output, re.MULTILINE))
    span = matches[-1].span(1 if matches[-1].re.groups else 0) if matches else (0, 0)
    number = _NUMBER.search(output, *span)
    if not number:
        raise Untestable(f"benchmark.figure, {pattern!r}, picks no number from the test's output")
    if not float(number.group()):
        raise Untestable("the time that benchmark.figure picks is 0; have the test print more digits")
    unit = _UNIT.match(output, number.end())
    task.details["has_unit"] = bool(unit)
    return float(number.group()) * (_MILLISECONDS.get(unit.group(1), 1e-3) if unit else 1)


def _peak_memory(of_children: bool) -> Dict[str, float]:
    if sys.platform == "win32":
        return {}
    import resource

    usage = resource.getrusage(resource.RUSAGE_CHILDREN if of_children else resource.RUSAGE_SELF)
    return {"peak_memory_mb": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6}
