"""Say whether a command got to its end, whichever of its tests failed on the way."""

import re
import signal
from typing import List, Optional

from ..protocol import CannotBegin, MachineFault, Untestable
from . import tracebacks
from .report import Error, RunnerReport, error_in

_UNTESTABLE = 125
_TESTS_FAILED, _USAGE_ERROR, _NO_TESTS = 1, 4, 5
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")
_LAST_LINES = 5
_NO_PLUGIN = r"^.*Error importing plugin \"([\w.]+)\":\s*No module named '\1'$"
_SET_UP_MISTAKES = {
    1: (r"^\S*python[\d.]*(\.exe)?: No module named \S+$", _NO_PLUGIN),
    2: (r"^\S*python[\d.]*(\.exe)?: can't open file .*$", r"^make.*(No rule to make target|Error 12[67]).*$"),
    _USAGE_ERROR: (
        _NO_PLUGIN,
        r"^ERROR: (file or directory not found|not found|Missing required plugins): .*$",
        r"^\S+( -m pytest)?: error: unrecognized arguments: .*$",
    ),
    126: (r"^.*: (Permission denied|Is a directory)$",),
    127: (r"^.*(not found|No such file.*)$",),
}
"""By exit code, what a shell, Python or pytest prints if it could not even begin."""


def failure(code: int, output: str, after_tests: str, report: RunnerReport) -> Optional[Error]:
    """None if it ended as it should. It raises `Untestable` where the ending says nothing of the packages.

    `after_tests` is the part of the output that came after the last test runner had ended.
    """
    output = tracebacks.without_colour(output)
    _refuse_without_verdict(code, output, report)
    killed = _signal_name(code)
    if killed:
        return "Crash", "process killed by " + killed
    if report.stopped:
        return report.stopped
    if report.unfinished:
        return "Exit", f"the process exited with code {code} before its tests had finished"
    is_runners = code in report.exit_codes[-1:] and not error_in(after_tests)
    if not code or (is_runners and (code == _NO_TESTS or (code == _TESTS_FAILED and report.failed))):
        return None
    return (
        _in_conftest(output) or error_in(after_tests) or ("Exit", f"exit code {code}: {_last_lines(output)}")
    )


def _refuse_without_verdict(code: int, output: str, report: RunnerReport) -> None:
    if code == _UNTESTABLE:
        raise Untestable(
            "the test exited with 125, which means that it cannot be tried: " + _last_lines(output)
        )
    killed = "SIGINT" if report.was_interrupted else _signal_name(code)
    if killed in _FROM_OUTSIDE:
        raise MachineFault(
            f"the command was killed from outside by {killed}, perhaps for want of memory; run it again"
        )
    end = "\n".join(_lines(output)[-2 * _LAST_LINES :])
    for pattern in () if report.failed else _SET_UP_MISTAKES.get(code, ()):
        found = re.search(pattern, end, re.MULTILINE)
        if found:
            raise CannotBegin(
                "the command could not begin; check it, and add what it needs with --with: " + found.group()
            )


def _signal_name(code: int) -> Optional[str]:
    """A shell reports the signal that killed its child as 128 and the signal's number."""
    names = {int(x): x.name for x in signal.Signals}
    return names.get(-code, f"signal {-code}") if code < 0 else names.get(code - 128) if code < 160 else None


def _in_conftest(output: str) -> Optional[Error]:
    """pytest prints this error in its own way, before any plugin can see it."""
    found = re.search(
        r"while loading conftest.*?^E {3}(\w[\w.]*)(:[^\n]*)?$", output, re.MULTILINE | re.DOTALL
    )
    if not found:
        return None
    kind = found.group(1).rpartition(".")[2]
    return kind, kind + (found.group(2) or "") + "\nIt was raised while pytest loaded a conftest.py."


def _lines(output: str) -> List[str]:
    return [line.strip() for line in output.splitlines() if line.strip()]


def _last_lines(output: str) -> str:
    """The last line, and below it those that came before."""
    lines = _lines(output)[-_LAST_LINES:]
    before = ["The lines before it:", *lines[:-1]] if lines[1:] else []
    return "\n".join([*lines[-1:], *before]) or "it printed nothing"
