"""A pytest plugin that runs a suite to its end and writes down how each test ended.

It is copied out, so it imports nothing of ours.
"""

import json
import os
import sys
import traceback
import uuid
from typing import Any, Dict, List

NAME, FOLDER = "onnx_matrix_report", "ONNX_MATRIX_REPORT"
EVENTS, ONLY = "events.jsonl", "only.json"
# Each of these lets an old failure, or an earlier run, decide which tests are run.
_TO_THE_END = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    **dict.fromkeys(["lf", "failedfirst", "newfirst", "stepwise", "stepwise_skip", "stepwise_reset"], False),
}


def pytest_cmdline_main(config: Any) -> None:
    if FOLDER not in os.environ:
        return
    vars(config.option).update(_TO_THE_END)
    with open(os.path.join(os.environ[FOLDER], ONLY), encoding="utf-8") as file:
        only = json.load(file)
    root = str(getattr(config, "rootpath", None) or config.rootdir)
    paths = sorted({os.path.join(root, test.partition("::")[0]) for test in only})
    if paths and all(map(os.path.isfile, paths)):  # Collecting can take longer than a test does.
        config.args = paths
    if len(only) == 1 and getattr(config.option, "tx", None):
        config.option.tx = config.option.tx[:1]
    config.pluginmanager.register(_Reporter(config, only))


class _Reporter:
    def __init__(self, config: Any, only: List[str]) -> None:
        self._path, self._only = os.path.join(os.environ[FOLDER], EVENTS), set(only)
        self._session = uuid.uuid4().hex
        self._is_worker = hasattr(config, "workerinput")
        self._only_collects = config.option.collectonly
        self._hidden: Dict[str, str] = {}

    def _write(self, event: str, test: str = "", value: Any = None) -> None:
        # xdist hands all but the tracebacks on to the process that it was started in.
        if event == "traceback" or not self._is_worker:
            with open(self._path, "ab", buffering=0) as file:
                file.write(json.dumps([self._session, event, test, value]).encode() + b"\n")

    def pytest_sessionstart(self) -> None:
        self._write("session", value=sys.prefix)

    def pytest_collectstart(self) -> None:
        """A pytest that a test starts must not report as well."""
        if not self._hidden:
            self._hidden = {x: os.environ.pop(x) for x in (FOLDER, "PYTEST_PLUGINS") if x in os.environ}
            others = [x for x in self._hidden.get("PYTEST_PLUGINS", "").split(",") if x not in (NAME, "")]
            os.environ.update({"PYTEST_PLUGINS": ",".join(others)} if others else {})

    def pytest_unconfigure(self) -> None:
        os.environ.update(self._hidden)

    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        if self._only:
            items[:] = [x for x in items if not self._only.isdisjoint(_names(x.nodeid))]

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items if self._only_collects else ():
            self._write("passed", item.nodeid)

    def pytest_collectreport(self, report: Any) -> None:
        self._unless_passed(report)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._write("began", nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._unless_passed(report)
        self._write("seconds", report.nodeid, getattr(report, "duration", 0))
        if report.passed and report.when == "call":
            self._write("passed", report.nodeid)
        if report.failed or report.when == "teardown":
            self._write("ended", report.nodeid)

    def _unless_passed(self, report: Any) -> None:
        test = "" if report.nodeid == "." else report.nodeid
        if report.failed:
            self._write("failed", test, _words(report))
        elif report.skipped and hasattr(report, "wasxfail"):
            self._write("left out", test, _with_reason("the test is now expected to fail", report.wasxfail))
        elif report.skipped:
            reason = report.longrepr[-1] if isinstance(report.longrepr, (tuple, list)) else ""
            self._write("left out", test, _with_reason("the test is skipped", reason))

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        self._write("traceback", report.nodeid, _traceback(call.excinfo.value))

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        is_ctrl_c = excinfo.type is KeyboardInterrupt
        self._write("interrupted" if is_ctrl_c else "stopped", value=str(excinfo.value))

    def pytest_internalerror(self, excinfo: Any) -> None:
        self._write("internal error", value=_traceback(excinfo.value))

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self._write("finished", value=int(exitstatus))


def _names(test: str) -> List[str]:
    """The test's id, its function's and its file's."""
    file, separator, name = test.partition("::")
    return [test, file + separator + name.partition("[")[0], file]


def _with_reason(words: str, reason: str) -> str:
    reason = str(reason).partition("Skipped: ")[2] if str(reason).startswith("Skipped") else str(reason)
    return words + (": " + reason if reason else "")


def _traceback(error: BaseException) -> str:
    return "".join(traceback.format_exception(type(error), error, error.__traceback__))


def _words(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    words = str(crash.message if crash else str(report.longrepr).strip().rpartition("\n")[2].lstrip("E "))
    return "AssertionError: " + words if words.startswith("assert ") else words
