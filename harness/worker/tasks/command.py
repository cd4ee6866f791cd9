"""Run the user's own command, and note how it and each of its tests ended, and what it printed and wrote."""

import json
import os
import re
import shutil
import sys
from typing import List, Optional, Tuple

from ..command import endings, notebook, programs, streams, tracebacks
from ..command.confinement import Confinement
from ..command.report import Error, RunnerReport
from ..command.surroundings import Surroundings
from ..protocol import StageFailed, Task

# These end before their input does, which fails the program before them.
_READS_ONLY_THE_START = re.compile(r"\|\s*(head\b|grep\s+-\w*[qm])")
_MOST_FRAMES = 40
_LAG = 0.005
"""A file's time lags behind the clock by up to this many seconds."""


def test(task: Task) -> Tuple[float, str]:
    """Gives the seconds that the command took, and the end of its output."""
    os.chdir(task.folder)
    confinement = Confinement(task)
    surroundings = Surroundings(task, confinement)
    command = _command(task, surroundings)
    code, printed, seconds = streams.run(command, surroundings.variables, confinement.on_start)
    (output, after_tests), report = streams.ends(printed), RunnerReport(surroundings.events)
    task.details.update(seconds=seconds, imported=surroundings.imported())
    if any(not os.path.samefile(prefix, sys.prefix) for prefix in report.prefixes):
        raise programs.outside("pytest")
    surroundings.refuse_other_environments()
    confinement.refuse_other_versions()
    confinement.keep_written()
    if code or report.failed or report.failed_programs:
        confinement.refuse_denied_write(output)
    ending = endings.failure(code, output, after_tests, report)
    if not ending:
        _note_output(task, printed, report)
    if report.prefixes:
        ending = _note_tests(task, report, ending, code)
    if ending:
        texts = {test: report.tracebacks.get(test, "") for test in report.failed} or {"": output}
        task.details["lines"] = {
            test: tracebacks.line_within(text, task.folder) for test, text in texts.items()
        }
        frames = {test: re.findall(r"site-packages\S+\.py", text) for test, text in texts.items()}
        task.details["frames"] = {test: " ".join(found[-_MOST_FRAMES:]) for test, found in frames.items()}
        raise StageFailed(*ending)
    return seconds, output


def _command(task: Task, surroundings: Surroundings) -> List[str]:
    words = list(map(surroundings.in_the_copy, task.options["command"]))
    if task.options["cells"] is not None:
        cells = os.path.join(task.work, "cells.json")
        with open(cells, "w", encoding="utf-8") as file:
            json.dump(task.options["cells"], file)
        return [sys.executable, notebook.__file__, task.options["ipython"], cells, words[0]]
    has_pipe = (
        words[0] == "sh" and words[1:2] in (["-c"], ["-ec"]) and re.search(r"(?<!\|)\|(?!\|)", words[2])
    )
    if has_pipe and shutil.which("bash") and not _READS_ONLY_THE_START.search(words[2]):
        words = ["bash", "--posix", "-o", "pipefail", *words[1:]]
    command = programs.resolve(words, surroundings.search_path, task.options["is_image"])
    task.details["copies"] = programs.copies_beside(command, task.notes)
    return command


def _note_output(task: Task, printed: Tuple[streams.Stream, streams.Stream], report: RunnerReport) -> None:
    for name, stream in zip(("printed", "logged"), printed):
        task.details[name] = stream.own[: streams.COMPARED_BYTES].decode(errors="replace")
    task.details["is_cut"] = any(len(stream.own) > streams.COMPARED_BYTES for stream in printed)
    task.details["failed_programs"] = report.failed_programs
    task.details["sessions"] = [
        [start - _LAG, end] for start, end in zip(report.times[::2], report.times[1::2])
    ]


def _note_tests(task: Task, report: RunnerReport, ending: Optional[Error], code: int) -> Optional[Error]:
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
    elif not code:  # The command swallows the runner's exit code. A test that passed before still counts.
        left_out.update((test, "the test fails: " + message) for test, (_, message) in failed.items())
        failed = {}
    task.tests.update(failed=failed, passed=passed, left_out=left_out, durations=report.durations)
    return next(iter(failed.values()), None)
