"""Run the user's own command, and read from its output why it failed."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from typing import Any, Dict, List, Tuple

from .. import programs, pytest_plugin, tracebacks
from ..protocol import Failure, Task, Untestable

_UNTESTABLE = 125
_KEPT_BYTES = 1 << 18
_LAST_LINES = 5
_PLUGIN = "onnx_matrix_report"


def test(task: Task) -> Tuple[float, str]:
    """Gives the seconds that the command took, and the end of its output."""
    os.chdir(task.folder)
    report = os.path.join(task.work, "pytest.jsonl")
    variables = _variables(task, report)
    command = programs.resolve(task.options["command"], variables, task.options["is_image"])
    programs.note_copies_beside(command, task.notes)
    started = time.perf_counter()
    code, output = _run(command, variables)
    seconds = time.perf_counter() - started
    events = _events(report)
    if any(not os.path.samefile(x["prefix"], sys.prefix) for x in events if "prefix" in x):
        raise programs.outside("pytest")
    if code == _UNTESTABLE:
        raise Untestable("the test exited with 125, which means that it cannot be tried: " + _ending(output))
    if code < 0:
        raise Failure("Crash", "process killed by " + _signal_name(-code))

    failed = _failed_tests(events) if code else {}
    if events and (failed or not code):
        passed = [x["passed"] for x in events if "passed" in x and x["passed"] not in failed]
        collected = [x["collected"] for x in events if x.get("collected")]
        task.tests.update(failed=failed, passed=passed, collected=collected)
    if failed:
        raise Failure(*next(iter(failed.values())))
    if code:
        kind, messages = tracebacks.last_failure(output) or ("Exit", [f"exit code {code}: {_ending(output)}"])
        raise Failure(kind, "\n".join(messages))
    return seconds, output


def _variables(task: Task, report: str) -> Dict[str, str]:
    plugins = os.path.join(task.work, "plugins")
    os.mkdir(plugins)
    shutil.copyfile(pytest_plugin.__file__, os.path.join(plugins, _PLUGIN + ".py"))
    found = dict(os.environ)
    found["PATH"] = os.pathsep.join([programs.BIN, found.get("PATH", os.defpath)])
    found["PWD"] = os.getcwd()
    # Only an image or the profiler can have set the variable here.
    users = [] if task.options["is_image"] else programs.python_path(task.options["python_path"], task.notes)
    found["PYTHONPATH"] = os.pathsep.join(filter(None, [found.get("PYTHONPATH"), *users, plugins]))
    found["PYTEST_PLUGINS"] = ",".join(filter(None, [found.get("PYTEST_PLUGINS"), _PLUGIN]))
    found[pytest_plugin.REPORT] = report
    found[pytest_plugin.TO_THE_END] = "1" if task.options["to_the_end"] else ""
    if sys.prefix != sys.base_prefix:
        found["VIRTUAL_ENV"] = sys.prefix
    if hasattr(sys, "pycache_prefix"):  # The job's steps share the folder, which goes when the job ends.
        found["PYTHONPYCACHEPREFIX"] = os.path.join(os.path.dirname(task.work), "pycache")
        programs.share_bytecode(found["PYTHONPYCACHEPREFIX"])
    else:
        found["PYTHONDONTWRITEBYTECODE"] = "1"
    found.pop("ONNX_MATRIX_MODEL", None)
    if "model" in task.inputs:  # The command may write beside the model, so it gets a copy.
        found["ONNX_MATRIX_MODEL"] = task.copy_of("model")
    return found


def _run(command: List[str], variables: Dict[str, str]) -> Tuple[int, str]:
    """The exit code and the end of the output, all of which also goes to the step's log."""
    try:
        child = subprocess.Popen(
            command, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        raise Untestable(f"the command {command[0]} cannot be started: {error.strerror}") from None
    tail = bytearray()

    def copy() -> None:
        assert child.stdout is not None
        pipe = child.stdout.fileno()
        for chunk in iter(lambda: os.read(pipe, 1 << 16), b""):
            tail.extend(chunk)
            del tail[:-_KEPT_BYTES]
            os.write(1, chunk)

    copier = threading.Thread(target=copy, daemon=True)
    copier.start()
    code = child.wait()
    copier.join(2)  # A process that the command left running may keep the pipe open.
    return code, bytes(tail).decode(errors="replace")


def _signal_name(number: int) -> str:
    return next((x.name for x in signal.Signals if x == number), f"signal {number}")


def _ending(output: str) -> str:
    """The last line, and below it those that came before."""
    lines = [x.strip() for x in tracebacks.without_colour(output).splitlines() if x.strip()][-_LAST_LINES:]
    before = ["The lines before it:", *lines[:-1]] if lines[1:] else []
    return "\n".join([*lines[-1:], *before]) or "it printed nothing"


def _events(report: str) -> List[Dict[str, Any]]:
    if not os.path.exists(report):
        return []
    with open(report, encoding="utf-8") as file:
        return [json.loads(line) for line in file if line.endswith("\n")]


def _failed_tests(events: List[Dict[str, Any]]) -> Dict[str, Tuple[str, str]]:
    """By id and in order, each failed test's kind of error and its message."""
    raised = {x["raised"]: x["traceback"] for x in reversed(events) if "raised" in x}
    failed: Dict[str, Tuple[str, str]] = {}
    for event in (x for x in events if "failed" in x):
        name, words = event["failed"], event["words"]
        kind, messages = tracebacks.last_failure(raised.get(name, "")) or (words.partition(":")[0], [words])
        failed.setdefault(name, (kind, "\n".join(messages)))
    return failed
