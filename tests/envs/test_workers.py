"""Supervisors, under the tests' own Python."""

import functools
import json
import logging
import sys

import graphs
import pytest

from harness import process
from harness.envs import workers
from harness.envs.base import WorkerCall

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="supervisors stay warm only on Linux")
PLACE = "own", [sys.executable], workers.variables(keep_python_path=True)


@pytest.fixture
def started(caplog):
    """Gives the number of supervisors that were started."""
    caplog.set_level(logging.DEBUG, process.commands.name)
    yield lambda: len(caplog.records)
    workers.close()


def check(folder, number, **how):
    (home := folder / f"model{number}").mkdir()
    job = WorkerCall(
        folder / str(number), "check", "check", {"model": home / graphs.tanh(home)["path"]}, {}, 60, **how
    )
    workers.run(*PLACE, job)
    return json.loads((job.work / "result.json").read_text())["status"]


def test_a_supervisor_that_was_started_early_serves_the_first_step(tmp_path, started):
    for _ in range(2):
        workers.start_early(*PLACE, "check")
    assert (started(), check(tmp_path, 0), started()) == (1, "OK", 1)


def test_steps_wait_for_a_busy_supervisor_before_they_start_another(tmp_path, started, monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_WAITING", 60)
    statuses = process.in_parallel([functools.partial(check, tmp_path, x) for x in range(4)], 4)
    assert (statuses, started()) == (["OK"] * 4, 1)


def test_only_executions_with_the_same_number_share_a_supervisor(tmp_path, started):
    assert ([check(tmp_path, x) for x in (0, 1)], started()) == (["OK"] * 2, 1)
    assert ([check(tmp_path, x, process=None) for x in (2, 3)], started()) == (["OK"] * 2, 3)
    repeats = [check(tmp_path, at, process=number) for at, number in enumerate((1, 2, 1, 2), 20)]
    assert (repeats, started()) == (["OK"] * 4, 5)
    assert (check(tmp_path, 4), started()) == ("OK", 5)
