import json
from types import SimpleNamespace

import pytest

from harness.worker.protocol import Untestable
from harness.worker.tasks import benchmark
from harness.worker.timing import profiles


@pytest.mark.parametrize(
    ("pattern", "output", "milliseconds", "has_unit"),
    [
        (r"([0-9.]+) ms", "warm-up 90 ms\n5.25 ms\n", 5.25, True),
        (r"[0-9.]+ ms", "5.25 ms", 5.25, True),
        (r"^run 2: (\S+)", "run 2: 1e-3s\nrun 3: 7s", 1, True),
        (r"mean (\d+)", "mean 250 µs", 0.25, True),
        (r"mean (\d+)", "mean 3 seconds", 3000, True),
        (r"mean (\d+)", "mean 12 samples", 12, False),
    ],
)
def test_a_figure_is_the_last_match_in_its_own_unit(pattern, output, milliseconds, has_unit):
    task = SimpleNamespace(details={})
    assert benchmark._figure(task, pattern, output) == pytest.approx(milliseconds)
    assert task.details["has_unit"] == has_unit


@pytest.mark.parametrize("output", ["nothing", "took long", "took 0.000"])
def test_a_figure_that_is_no_time_is_untestable(output):
    with pytest.raises(Untestable):
        benchmark._figure(SimpleNamespace(details={}), r"took (\S+)", output)


@pytest.mark.parametrize(("seconds", "runs"), [(0.001, 40), (0.125, 5), (3, 2)])
def test_a_slow_model_gets_fewer_runs_and_its_first_does_not_count(monkeypatch, seconds, runs):
    clock = [0.0]
    monkeypatch.setattr(benchmark, "time", SimpleNamespace(perf_counter=lambda: clock[-1]))
    least = benchmark._least_seconds(lambda: clock.append(clock[-1] + seconds if clock[1:] else 16))
    assert (least, len(clock) - 1) == (pytest.approx(seconds), runs)


def test_an_operators_time_is_the_sum_of_its_nodes_least_times(tmp_path):
    def event(node, operator, microseconds, ending="_kernel_time"):
        return {"name": node + ending, "dur": microseconds, "args": {"op_name": operator}}

    events = [
        event("a", "LRN", 9000),
        event("a", "LRN", 2000),
        event("b", "LRN", 1000),
        event("c", "Add", 500),
    ]
    (tmp_path / "1.json").write_text(json.dumps([*events, event("a", "LRN", 1, "_fence_before")]))
    assert profiles.by_operator(str(tmp_path)) == {"LRN": 3, "Add": 0.5}
