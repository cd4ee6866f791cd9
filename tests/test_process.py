"""Child processes, and what is special about Windows as far as another system can show it."""

import subprocess
import sys
import time

import psutil
import pytest
from helpers import gone, sleeper_pid, wait_for

from harness import process


def test_on_windows_a_child_gets_a_group_that_ctrl_c_does_not_reach(monkeypatch):
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess, "Popen", lambda command, **how: how)
    assert process.start(["python"], None)["creationflags"] == 0x200


def test_windows_exit_code_for_ctrl_c_is_an_interruption_and_no_crash():
    assert process.signal_name(0xC000013A) == "SIGINT"
    assert process.signal_name(0xC0000005) == "exception 0xC0000005"


@pytest.mark.skipif(not process.CAN_FORK, reason="needs process groups")
def test_a_child_and_its_own_children_end_when_we_are_killed(tmp_path):
    shell = f"sleep 600 & echo $! > {tmp_path}/pid; wait"
    source = f"from harness import process; process.run(['sh', '-c', {shell!r}], timeout=600)"
    with subprocess.Popen([sys.executable, "-c", source]) as job:
        sleeper_pid(tmp_path)
        wait_for(lambda: len(psutil.Process(job.pid).children()) == 2)
        started = psutil.Process(job.pid).children(recursive=True)
        time.sleep(0.2)  # The job tells its cleaner of the child just after starting both.
        job.kill()
    assert gone(started)
