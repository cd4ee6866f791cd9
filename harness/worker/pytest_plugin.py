"""A pytest plugin that writes down how each test ended. It is copied out, so it imports nothing of ours."""

import json
import os
import sys
import traceback
from typing import Any, List

REPORT, TO_THE_END = "ONNX_MATRIX_PYTEST_REPORT", "ONNX_MATRIX_PYTEST_TO_THE_END"
_files: List[str] = []


def _write(**event: Any) -> None:
    for path in _files:
        with open(path, "a", encoding="utf-8") as file:
            file.write(json.dumps(event) + "\n")


def pytest_configure(config: Any) -> None:
    # xdist's workers, and a pytest that a test starts, must not report as well.
    if REPORT in os.environ:
        _files.append(os.environ.pop(REPORT))
        _write(prefix=sys.prefix)
    if os.environ.pop(TO_THE_END, None):
        config.option.maxfail, config.option.continue_on_collection_errors = 0, True


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        _write(failed=report.nodeid, words=_words(report))
    elif report.passed:
        _write(collected=report.nodeid)


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        _write(failed=report.nodeid, words=_words(report))
    elif report.passed and report.when == "call":
        _write(passed=report.nodeid)


def pytest_exception_interact(call: Any, report: Any) -> None:
    error = call.excinfo.value
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    _write(raised=report.nodeid, traceback=text)


def _words(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    words = str(crash.message if crash else str(report.longrepr).strip().rpartition("\n")[2].lstrip("E "))
    return "AssertionError: " + words if words.startswith("assert ") else words
