"""A pytest plugin that runs a suite to its end and writes down how each test ended.

It is copied out, beside `events.py`.
"""

import os
import sys
from typing import TYPE_CHECKING, Any, Dict, List

if TYPE_CHECKING or __package__:
    from . import events
else:
    import onnx_matrix_events as events

NAME = "onnx_matrix_report"
# Each of these lets an old failure, or an earlier run, decide which tests are run.
_TO_THE_END = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    **dict.fromkeys(["lf", "failedfirst", "newfirst", "stepwise", "stepwise_skip", "stepwise_reset"], False),
}


def pytest_cmdline_main(config: Any) -> None:
    if events.FOLDER not in os.environ:
        return
    vars(config.option).update(_TO_THE_END)
    session = events.RunnerSession()
    root = str(getattr(config, "rootpath", None) or config.rootdir)
    paths = sorted({os.path.join(root, test.partition("::")[0]) for test in session.only})
    if paths and all(map(os.path.isfile, paths)):  # Collecting can take longer than a test does.
        config.args = paths
    if len(session.only) == 1 and getattr(config.option, "tx", None):
        config.option.tx = config.option.tx[:1]
    config.pluginmanager.register(_Reporter(config, session))


class _Reporter:
    def __init__(self, config: Any, session: Any) -> None:
        self._session = session
        self._is_worker = hasattr(config, "workerinput")
        self._only_collects = config.option.collectonly
        self._hidden: Dict[str, str] = {}
        if not self._is_worker:
            session.mark(events.BEGIN)
            config.add_cleanup(lambda: session.mark(events.END))

    def _write(self, event: str, test: str = "", value: Any = None) -> None:
        # xdist hands all but the tracebacks on to the process that it was started in.
        if event == "traceback" or not self._is_worker:
            self._session.write(event, test, value)

    def _id_of(self, report: Any) -> str:
        context = getattr(report, "context", None)
        if context is None:
            return "" if report.nodeid == "." else str(report.nodeid)
        if not hasattr(report, "onnx_matrix_id"):
            report.onnx_matrix_id = self._session.subtest(
                report.nodeid, events.described(context.msg, context.kwargs)
            )
        return str(report.onnx_matrix_id)

    def pytest_sessionstart(self) -> None:
        self._write("session", value=sys.prefix)

    def pytest_collectstart(self) -> None:
        """A pytest that a test starts must not report as well."""
        if not self._hidden:
            self._hidden = {
                x: os.environ.pop(x) for x in (events.FOLDER, "PYTEST_PLUGINS") if x in os.environ
            }
            others = [x for x in self._hidden.get("PYTEST_PLUGINS", "").split(",") if x not in (NAME, "")]
            os.environ.update({"PYTEST_PLUGINS": ",".join(others)} if others else {})

    def pytest_unconfigure(self) -> None:
        os.environ.update(self._hidden)

    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        items[:] = [item for item in items if self._session.wants(item.nodeid)]

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items if self._only_collects else ():
            self._write("passed", item.nodeid)

    def pytest_collectreport(self, report: Any) -> None:
        self._unless_passed(report)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._write("began", nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self._id_of(report)
        self._unless_passed(report)
        self._write("seconds", test, getattr(report, "duration", 0))
        if report.passed and report.when == "call":
            self._write("passed", test)
        if report.failed or report.when == "teardown":
            self._write("ended", test)

    def _unless_passed(self, report: Any) -> None:
        test = self._id_of(report)
        if report.failed:
            self._write("failed", test, _words(report))
        elif report.skipped and hasattr(report, "wasxfail"):
            self._write(
                "left out", test, events.with_reason("the test is now expected to fail", report.wasxfail)
            )
        elif report.skipped:
            reason = str(report.longrepr[-1]) if isinstance(report.longrepr, (tuple, list)) else ""
            reason = reason.partition("Skipped: ")[2] if reason.startswith("Skipped") else reason
            self._write("left out", test, events.with_reason("the test is skipped", reason))

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        self._write("traceback", self._id_of(report), events.traceback_of(call.excinfo.value))

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        is_ctrl_c = excinfo.type is KeyboardInterrupt
        self._write("interrupted" if is_ctrl_c else "stopped", value=str(excinfo.value))

    def pytest_internalerror(self, excinfo: Any) -> None:
        self._write("internal error", value=events.traceback_of(excinfo.value))

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self._write("finished", value=int(exitstatus))


def _words(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    words = str(crash.message if crash else str(report.longrepr).strip().rpartition("\n")[2].lstrip("E "))
    return "AssertionError: " + words if words.startswith("assert ") else words
