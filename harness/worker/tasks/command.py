"""Run the user's own command, and note how it and each of pytest's tests ended."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from typing import IO, Dict, List, Optional, Tuple

from ..command import endings, notebook, programs, tracebacks
from ..command.pytest_report import Error, PytestReport
from ..command.surroundings import Surroundings
from ..protocol import StageFailed, Task, Untestable

_KEPT_BYTES = 1 << 18
_PRINTED_BYTES = 16 << 20
_UNITTEST_SUMMARY = re.compile(r"^Ran \d+ tests? in ", re.MULTILINE)


def test(task: Task) -> Tuple[float, str]:
    """Gives the seconds that the command took, and the end of its output."""
    os.chdir(task.folder)
    surroundings = Surroundings(task)
    command = _command(task, surroundings)
    started = time.perf_counter()
    code, output, printed = _run(command, surroundings.variables)
    seconds = time.perf_counter() - started
    report = PytestReport(surroundings.events)
    if any(not os.path.samefile(prefix, sys.prefix) for prefix in report.prefixes):
        raise programs.outside("pytest")
    surroundings.refuse_other_environments()
    ending = endings.failure(code, output, report)
    if report.prefixes:
        ending = _note_tests(task, report, ending, code)
    elif not ending and not _UNITTEST_SUMMARY.search(output):
        task.details["printed"] = printed[:_PRINTED_BYTES].decode(errors="replace")
        task.notes += ["only the first 16 MB of what the command printed can be compared"] * (
            len(printed) > _PRINTED_BYTES
        )
    if ending:
        texts = (
            {test: report.tracebacks.get(test, "") for test in report.failed}
            if report.failed
            else {"": output}
        )
        task.details["lines"] = {
            test: tracebacks.line_within(text, task.folder) for test, text in texts.items()
        }
        raise StageFailed(*ending)
    return seconds, output


def _command(task: Task, surroundings: Surroundings) -> List[str]:
    words = list(map(surroundings.in_the_copy, task.options["command"]))
    if task.options["cells"] is not None:
        cells = os.path.join(task.work, "cells.json")
        with open(cells, "w", encoding="utf-8") as file:
            json.dump(task.options["cells"], file)
        return [sys.executable, notebook.__file__, cells, words[0]]
    command = programs.resolve(words, surroundings.search_path, task.options["is_image"])
    task.details["copies"] = programs.copies_beside(command, task.notes)
    return command


def _note_tests(task: Task, report: PytestReport, ending: Optional[Error], code: int) -> Optional[Error]:
    """Gives the first failure. That of the whole command is noted under the empty id."""
    failed, left_out = report.failed, report.left_out
    passed = [test for test in report.passed if test not in failed]
    if ending:
        # Of several tests that were running, as under xdist, any may have been the cause.
        failed = {
            "": ending,
            **dict.fromkeys(report.running if len(report.running) == 1 else (), ending),
            **failed,
        }
        passed = [test for test in passed if test not in report.running]
    elif not code:  # The command swallows pytest's exit code. A test that passed before still counts.
        left_out.update((test, "the test fails: " + message) for test, (_, message) in failed.items())
        failed = {}
    task.tests.update(failed=failed, passed=passed, left_out=left_out, durations=report.durations)
    return next(iter(failed.values()), None)


def _run(command: List[str], variables: Dict[str, str]) -> Tuple[int, str, bytes]:
    """The exit code, the end of both streams, and the start of standard output. The log gets it all."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    try:
        child = subprocess.Popen(command, env=variables, **pipes)  # type: ignore[call-overload]
    except OSError as error:
        raise Untestable(f"the command {command[0]} cannot be started: {error.strerror}") from None
    tails, printed = (bytearray(), bytearray()), bytearray()

    def copy(stream: IO[bytes], tail: bytearray) -> None:
        for chunk in iter(lambda: os.read(stream.fileno(), 1 << 16), b""):
            tail.extend(chunk)
            del tail[:-_KEPT_BYTES]
            if stream is child.stdout and len(printed) <= _PRINTED_BYTES:
                printed.extend(chunk)
            os.write(1, chunk)

    copiers = [
        threading.Thread(target=copy, args=x, daemon=True) for x in zip((child.stdout, child.stderr), tails)
    ]
    for copier in copiers:
        copier.start()
    code = child.wait()
    for copier in copiers:
        copier.join(1)  # A process that the command left running may keep the pipe open.
    return code, b"\n".join(tails).decode(errors="replace"), bytes(printed)
