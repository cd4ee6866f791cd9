"""A failure is stored only if the environment was whole."""

from dataclasses import replace
from unittest import mock

from harness.engine import execution
from harness.engine.step import Step
from harness.engine.store import Outcome


def test_a_crash_from_damage_is_not_taken_for_another_steps_crash(tmp_path, monkeypatch):
    crash, fine = Outcome("NG", "process killed by SIGSEGV", "Crash"), Outcome("OK")
    environment = mock.Mock(id="one", **{"discard_if_damaged.side_effect": [False, True]})
    monkeypatch.setattr(execution, "_attempt", mock.Mock(side_effect=[crash, crash, crash, fine]))
    broken = Step("onnxruntime", "load", environment, {}, {}, "")
    steps = broken, replace(broken, repeat=1), replace(broken, options={"optimization": "disabled"})
    outcomes = [execution.execute(execution.Order(x.key, x, None, tmp_path)) for x in steps]
    assert outcomes == [crash, crash, fine]
