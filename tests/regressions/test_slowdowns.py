import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from timed_tables import TimedTable

from benchmarks.planted import commands
from benchmarks.planted.world import label, number


def steps(findings):
    """Each finding's kind, package, good and bad release, and ratio."""
    return sorted(
        (
            x.kind,
            x.package,
            number(x.last_good or x.first_good),
            number(x.first_bad or x.last_bad),
            round(x.ratio, 1),
        )
        for x in findings
    )


def between(table, good, bad):
    ends = {name: list({x, y}) for name, x, y in zip(table.names, good, bad, strict=True)}
    job = commands.job_of(table, table.matrix(**ends))
    wanted = [[label(x) for x in end] for end in (good, bad)]
    first, last = (next(x for x in job.cells if [y.label for y in x.setup.pins] == end) for end in wanted)
    first = first.against(first)
    return commands.between(table, first, last).findings


def test_each_step_has_its_own_ratio_and_a_fast_release_is_the_fix():
    found = TimedTable([7], [1, 1, 2, 2, 6, 6, 1].__getitem__).run()
    assert [x.result.status for x in found.asked] == ["OK", "OK", "NG", "NG", "NG", "NG", "OK"]
    assert steps(found.findings) == [
        ("fixed", "a", 6, 5, 6.0),
        ("introduced", "a", 1, 2, 2.0),
        ("introduced", "a", 3, 4, 3.0),
    ]
    assert all(x.interval[0] <= x.ratio <= x.interval[1] and x.metric == "latency_ms" for x in found.findings)


def test_the_baseline_is_the_best_earlier_release_and_not_the_first():
    found = TimedTable([3], [3, 1, 2].__getitem__).run()
    assert [x.result.status for x in found.asked] == ["OK", "OK", "NG"]
    assert found.asked[2].result.comparisons[0].baseline == found.asked[1].id


def test_the_package_that_does_nothing_is_not_blamed():
    found = TimedTable([3, 3], lambda a, b: 4 if b else 1).run()
    assert steps(found.findings) == [("introduced", "b", 0, 1, 4.0)]
    assert (len(found.findings[0].cells), found.findings[0].only_with) == (6, {})


def test_a_slowdown_that_needs_two_releases_says_so():
    found = TimedTable([2, 2], lambda a, b: 4 if a and b else 1).run()
    assert {x.package: x.only_with for x in found.findings} == {
        "a": {"b": [label(1)]},
        "b": {"a": [label(1)]},
    }


def test_a_line_whose_fast_release_is_untested_shows_no_fix():
    found = TimedTable([2, 2], lambda a, b: 5 if a else None if b else 1).run()
    assert steps(found.findings) == [("introduced", "a", 0, 1, 5.0)]


def test_a_release_that_cannot_be_timed_is_named_as_untested():
    (finding,) = TimedTable([3], [1, None, 2].__getitem__).run().findings
    assert (finding.last_good, finding.untested, finding.first_bad) == (label(0), [label(1)], label(2))


def test_many_small_steps_blame_no_release():
    for findings in (
        TimedTable([6], lambda a: 1.04**a, noise=0.002).run().findings,
        between(TimedTable([6], lambda a: 1.04**a, noise=0.002), [0], [5]),
    ):
        assert {x.kind for x in findings} == {"ambiguous"}
        assert findings[0].ratio > 1.1
        assert "a 1.12-fold rise in the latency" in findings[0].summary.lower()


def test_a_slowdown_that_does_not_come_again_is_flaky():
    table = TimedTable([2], lambda a: 2 if a and table.contests < 2 else 1)
    assert [x.kind for x in table.run().findings] == ["flaky"]


def test_a_noisy_machine_makes_cells_untested_and_blames_nothing():
    found = TimedTable([2], lambda a: 1, noise=0.6, seed=1).run()
    assert (found.asked[1].result.status, found.findings) == ("N/A", [])
    assert "too noisy to decide" in found.asked[1].result.message


def test_memory_and_latency_are_searched_apart():
    table = TimedTable([9], lambda a: 3 if a > 5 else 1, memory=lambda a: 200 if a > 1 else 100)
    found = {x.metric: (number(x.first_bad), round(x.ratio)) for x in between(table, [0], [8])}
    assert found == {"peak_memory_mb": (2, 2), "latency_ms": (6, 3)}


def test_a_bisection_finds_the_culprit_among_several_changes_and_its_fix():
    table = TimedTable([4, 12, 4], lambda a, b, c: 5 if 3 <= b < 9 else 1)
    (finding,) = (x for x in between(table, [0, 0, 0], [3, 7, 3]) if x.kind == "introduced")
    assert steps([finding]) == [("introduced", "b", 2, 3, 5.0)]
    assert (sorted(finding.cleared), finding.newest.fixed_in) == (["a", "c"], label(9))


def test_releases_at_the_limit_do_not_blur_a_large_step():
    table = TimedTable([8], lambda a: 5.5 if a > 5 else 1.1 if a > 1 else 1, noise=0.03, seed=3)
    assert ("introduced", "a", 5, 6) in [
        x[:4] for x in steps(x for x in between(table, [0], [7]) if x.first_bad)
    ]


@pytest.mark.parametrize("command", ["run", "bisect"])
@settings(max_examples=15)
@given(factors=st.lists(st.sampled_from([1, 1, 1.5, 3]), min_size=2, max_size=7), seed=st.integers(0, 99))
def test_exactly_the_planted_steps_are_found(command, factors, seed):
    table = TimedTable([len(factors) + 1], lambda a: math.prod(factors[:a]), seed=seed)
    findings = table.run().findings if command == "run" else between(table, [0], [len(factors)])
    planted = [("introduced", "a", at, at + 1) for at, factor in enumerate(factors) if factor > 1]
    assert [x[:4] for x in steps(findings)] == planted


def test_a_probe_whose_baseline_does_not_run_is_untested():
    table = TimedTable([2], [None, 1].__getitem__)
    broken, working = commands.job_of(table, table.matrix()).cells
    in_matrix, as_probe = table.measure([working, working.against(broken)])
    assert (in_matrix.result.status, as_probe.result.status) == ("OK", "N/A")
    assert "only measured" in in_matrix.result.notes[0]


def test_the_search_for_an_ordinary_failure_times_no_probe():
    table = TimedTable([8], lambda a: 1)
    table.outcome = lambda a: "broken" if a > 4 else "OK"
    assert [number(x.first_bad) for x in between(table, [0], [7])] == [5]
    assert table.contests == 2  # The two ends, and the set that is recommended.
