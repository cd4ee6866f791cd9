"""What is special about Windows, as far as another system can show it."""

import subprocess

from harness import process


def test_on_windows_a_child_gets_a_group_that_ctrl_c_does_not_reach(monkeypatch):
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess, "Popen", lambda command, **how: how)
    assert process.start(["python"], None)["creationflags"] == 0x200


def test_windows_exit_code_for_ctrl_c_is_an_interruption_and_no_crash():
    assert process.signal_name(0xC000013A) == "SIGINT"
    assert process.signal_name(0xC0000005) == "exception 0xC0000005"
