"""Against the tracebacks that this Python really prints."""

import subprocess
import sys

import pytest

from harness.worker.command.tracebacks import last_failure

HANDLE = "try: {}['k']\nexcept KeyError as error:\n    "
LOGGED = "import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\n"
IGNORED = "class A:\n    def __del__(self): 1 / 0\na = A()\n"


@pytest.mark.parametrize(
    ("source", "first", "lines"),
    [
        ("import json; json.loads('')", "JSONDecodeError: Expecting value: line 1 column 1 (char 0)", 1),
        (HANDLE + "raise ValueError('wrapped') from error", "KeyError: 'k'", 2),
        (HANDLE + "raise ValueError('wrapped')", "KeyError: 'k'", 2),
        ("def fallback(): raise OSError('own')\n" + HANDLE + "fallback()", "OSError: own", 2),
        (LOGGED + "raise OSError('last')", "OSError: last", 1),
        (IGNORED + "assert 1 > 2", "AssertionError: at `assert 1 > 2`", 1),
    ],
)
def test_the_root_of_the_last_traceback_comes_first(tmp_path, source, first, lines):
    (tmp_path / "x.py").write_text(source)
    output = subprocess.run([sys.executable, tmp_path / "x.py"], capture_output=True, text=True).stderr
    kind, messages = last_failure(output)
    assert (kind, messages[0].split("\n")[0], len(messages)) == (first.split(":")[0], first, lines)


def test_output_without_a_whole_traceback_has_none():
    assert last_failure("error: no\nTraceback (most recent call last):\n  File") is None
