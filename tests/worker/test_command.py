"""How the user's command and pytest's tests end. The task runs in this environment, with its pytest."""

import json
import subprocess
import sys

import pytest

from harness.envs.base import WORKER, WorkerCall, Workplace

OLD = "def test_old(): 1 / 0\n"
LAST = "def test_last(): pass\n"


@pytest.fixture
def ran(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)

    def run(command, only=(), **sources):
        folder, work = tmp_path / "project", tmp_path / "work"
        folder.mkdir(exist_ok=True)
        for name, source in sources.items():
            (folder / f"{name}.py").write_text(source)
        options = {"command": ["sh", "-c", command], "folder": str(folder), "cells": None, "only": only}
        WorkerCall(
            work,
            "command",
            "test",
            {},
            options | {"python_path": [], "is_image": False},
            60,
            place=Workplace(folder, "nothing", (), {}),
        ).write()
        subprocess.run([sys.executable, WORKER / "boot.py", "once", work], check=True, capture_output=True)
        result = json.loads((work / "result.json").read_text())
        run.details, run.kind = result["details"], result.get("kind")
        return result["status"], "".join(result.get("messages", [])), result["tests"]

    return run


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("os.abort()", "killed by SIGABRT"),
        ("os._exit(0)", "exited with code 0 before its tests had finished"),
        ("pytest.exit('enough', 0)", "stopped before its end: enough"),
    ],
)
def test_a_suite_that_is_cut_short_beside_an_old_failure(ran, body, words):
    status, message, tests = ran("pytest -x", test_a=f"import os, pytest\n{OLD}def test_it(): {body}\n{LAST}")
    assert (status, words in message, tests["passed"]) == ("NG", True, [])
    assert list(tests["failed"]) == ["", "test_a.py::test_it", "test_a.py::test_old"]


def test_a_broken_conftest_is_a_failure(ran):
    status, message, _ = ran("pytest", conftest="from os import gone", test_a=LAST)
    assert (status, message.startswith("ImportError: cannot import name 'gone'")) == ("NG", True)


def test_under_xdist_neither_x_nor_an_import_ends_the_run(ran):
    _, _, tests = ran("pytest -p xdist.plugin -n 1 -x", test_a=OLD + LAST, test_b="import not_there")
    assert (sorted(tests["failed"]), tests["passed"]) == (
        ["test_a.py::test_old", "test_b.py"],
        ["test_a.py::test_last"],
    )


def test_last_failed_is_ignored_and_a_second_session_has_its_own_ids(ran):
    _, _, tests = ran("pytest; pytest --lf", test_a=OLD + LAST)
    assert tests["passed"] == ["test_a.py::test_last", "test_a.py::test_last (2)"]


def test_what_is_left_out_has_its_reason(ran):
    source = "import pytest\ndef test_s(): pytest.skip('why')\ndef test_x(): pytest.xfail('bug')"
    status, _, tests = ran(
        "pytest", test_a=source, test_b="import pytest\npytest.skip('all', allow_module_level=True)"
    )
    assert (status, tests["passed"]) == ("OK", [])
    assert tests["left_out"] == {
        "test_b.py": "the test is skipped: all",
        "test_a.py::test_s": "the test is skipped: why",
        "test_a.py::test_x": "the test is now expected to fail: bug",
    }


def test_only_the_chosen_tests_are_collected_and_run(ran):
    _, _, tests = ran("PYTHONPATH=src pytest", ["test_a.py::test_last"], test_a=OLD + LAST, test_b="1 / 0")
    assert (tests["failed"], tests["passed"]) == ({}, ["test_a.py::test_last"])


def test_a_step_that_fails_after_an_old_failure_is_seen(ran):
    _, message, tests = ran("pytest; python -c '{}[1]'", test_a=OLD + LAST)
    assert (message, "" in tests["failed"]) == ("KeyError: 1", True)


@pytest.mark.parametrize(
    "command",
    [
        "pytest tset",
        "pytest --cov",
        "pytest -p absent",
        "python -m absent",
        "python absent.py",
        "absent",
        "kill -9 $$",
    ],
)
def test_a_set_up_mistake_is_no_verdict(ran, command):
    assert ran(command, test_a=LAST)[0] == "N/A"


CASES = """
import unittest
class T(unittest.TestCase):
    def test_fine(self): print("inside")
    def test_old(self): 1 / 0
    def test_skipped(self): self.skipTest("why")
    def test_parts(self):
        for n in range(3):
            with self.subTest(n=n):
                if n == 2: self.skipTest("late")
                assert n != 1
if __name__ == "__main__": unittest.main(failfast=True)
"""


@pytest.mark.parametrize("command", ["python -m unittest -f", "python test_a.py", "pytest"])
def test_each_test_and_subtest_is_told_apart(ran, command):
    _, _, tests = ran(command, test_a=CASES)
    named = {
        key: {x.removeprefix("test_a.py::T::") for x in tests[key]}
        for key in ("passed", "failed", "left_out")
    }
    assert named["passed"] - {"test_parts"} == {"test_fine", "test_parts[n=0]"}
    assert named["failed"] - {"test_parts"} == {"test_old", "test_parts[n=1]"}
    assert named["left_out"] == {"test_skipped", "test_parts[n=2]"}
    assert ran.details["printed"].strip() == ""


def test_unittest_runs_only_the_chosen_test_and_names_a_file_that_does_not_import(ran):
    _, _, tests = ran(
        "python -m unittest", ["test_a.py::T::test_fine", "test_b.py"], test_a=CASES, test_b="import absent"
    )
    assert (list(tests["failed"]), tests["passed"]) == (["test_b.py"], ["test_a.py::T::test_fine"])


def test_a_test_may_patch_open(ran):
    source = "def test_it(monkeypatch): monkeypatch.setattr('builtins.open', None)\n"
    assert ran("pytest", test_a=source + LAST)[2]["passed"] == ["test_a.py::test_it", "test_a.py::test_last"]


def test_a_handled_traceback_is_no_ending(ran):
    source = "import traceback\ndef test_it():\n    try: {}[1]\n    except KeyError: traceback.print_exc()\n"
    assert list(ran("pytest -s", test_a=OLD + source)[2]["failed"]) == ["test_a.py::test_old"]


def test_what_other_programs_print_beside_pytest_is_kept(ran):
    ran("echo before; pytest -q && echo 0.5 && echo 0.7 >&2", test_a=LAST)
    assert (ran.details["printed"].split(), ran.details["logged"].split()) == (["before", "0.5"], ["0.7"])


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("python a.py | tee log", "NG"),
        ("python -c 'import os; os.abort()' | cat", "NG"),
        ("yes | head -1", "OK"),
    ],
)
def test_a_failure_before_a_pipe_counts(ran, command, status):
    assert ran(command, a="1 / 0")[0] == status


def test_a_crash_that_a_script_swallows_is_noted(ran):
    assert ran("python a.py || true", a="1 / 0")[0] == "OK"
    assert ran.details["failed_programs"] == ["a.py ends with ZeroDivisionError"]
