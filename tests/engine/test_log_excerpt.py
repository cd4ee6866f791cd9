import pytest

from harness.engine import log_excerpt

TRACEBACK = 'Traceback (most recent call last):\n  File "check.py", line 4\nValueError: no\n'


def test_a_short_log_is_whole():
    assert log_excerpt.of(f"a warning\n{TRACEBACK}") == f"a warning\n{TRACEBACK}"


@pytest.mark.parametrize(("lines_after", "cuts"), [(0, 1), (1000, 1), (100_000, 2)])
def test_the_traceback_and_the_end_are_kept_and_each_cut_is_marked(lines_after, cuts):
    excerpt = log_excerpt.of("before\n" * 9000 + TRACEBACK + "after\n" * lines_after + "the end")
    assert (TRACEBACK in excerpt, excerpt.endswith("the end"), len(excerpt) < 17_000) == (True, True, True)
    assert excerpt.count("of the log are left out here]") == cuts


def test_the_errors_own_traceback_is_kept_before_a_later_dump():
    dump = "Traceback (most recent call last):\nWrapped: " + "graph " * 9000
    excerpt = log_excerpt.of(
        "before\n" * 9000 + TRACEBACK + "between\n" * 3000 + dump, "ValueError: no\nWrapped"
    )
    assert TRACEBACK in excerpt
    assert len(excerpt) < 10_000
