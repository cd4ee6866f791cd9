import pytest

from benchmarks import timing


@pytest.mark.parametrize(
    ("seconds", "median", "left"), [([9, 1, 4, 7], 4, [7]), ([120, 1, 4], 120, [1, 4])], ids=["short", "long"]
)
def test_a_figure_is_the_median_of_three_runs_unless_one_takes_two_minutes(seconds, median, left):
    waiting = iter(seconds)
    assert (timing.median_run(waiting.__next__, float), list(waiting)) == (median, left)
