"""What the gate decides, in planted suites."""

import pytest

from benchmarks.planted import suites, upgrades
from benchmarks.planted.suites import Regression, SuiteProber, SuiteWorld
from benchmarks.planted.world import Package, World
from harness.spec.matrix import Known

OLD, FIRST, LAST = suites.Test("t.py::test_a", 1), suites.Test("t.py::test_b"), suites.Test("u.py::test_c")


def prober(*regressions, tests=(OLD, FIRST, LAST), names="ab", seed=0):
    return SuiteProber(
        SuiteWorld(World(dict.fromkeys(names, Package(6)), tuple(names), seed=seed), tests, regressions)
    )


def from_release_3(effect, test=FIRST, **how):
    return Regression(effect, test, {"b": range(3, 6)}, **how)


def blames(upgrade):
    return [
        ([f"{x.package} {x.last_good}", f"{x.package} {x.first_bad}"], tuple(x.tests))
        for x in upgrades.blames(upgrade)
    ]


def recommended(upgrade):
    return [{upgrade.recommendation.sets[0].pins[name]} for name in "ab"]


def test_no_mistake_in_steady_worlds():
    assert upgrades.tally(range(120)).keys() == {"broken", "healthy", "release named"}


@pytest.mark.parametrize("effect", ["fails", "skips", "vanishes", "crashes", "import", "conftest"])
def test_each_way_to_lose_a_test_beside_an_old_failure(effect):
    upgrade = upgrades.upgrade(prober(from_release_3(effect)))
    assert (upgrade.exit_code, [edge for edge, _ in blames(upgrade)]) == (1, [["b 1.2", "b 1.3"]])
    assert recommended(upgrade) == [{"1.5"}, {"1.2"}]
    assert (FIRST.name, "lost") in [(x.name, x.state) for x in upgrade.gate.checks]


@pytest.mark.parametrize("seed", range(5))
def test_a_healthy_upgrade_passes_with_old_flaky_and_renamed_tests(seed):
    tests = OLD, suites.Test("t.py::test_id", has_version=True), suites.Test("u.py::test_flaky", 0.5)
    upgrade = upgrades.upgrade(prober(tests=tests, seed=seed))
    assert (upgrade.exit_code, blames(upgrade), recommended(upgrade)) == (0, [], [{"1.5"}, {"1.5"}])


@pytest.mark.parametrize("seed", range(5))
def test_a_flaky_test_with_the_same_error_hides_no_regression(seed):
    tests = suites.Test("t.py::test_a", 0.5), FIRST
    upgrade = upgrades.upgrade(prober(from_release_3("fails"), tests=tests, seed=seed))
    assert (upgrade.exit_code, blames(upgrade)) == (1, [(["b 1.2", "b 1.3"], (FIRST.name,))])


@pytest.mark.parametrize("seed", range(5))
def test_failing_four_times_in_five_is_lost_and_blamed(seed):
    upgrade = upgrades.upgrade(prober(from_release_3("fails", rate=0.8), seed=seed))
    assert (upgrade.exit_code, blames(upgrade)) == (1, [(["b 1.2", "b 1.3"], (FIRST.name,))])
    assert recommended(upgrade) == [{"1.5"}, {"1.2"}]


def test_a_test_that_fails_only_in_the_whole_suite_is_searched_there():
    upgrade = upgrades.upgrade(prober(from_release_3("fails", needs_the_suite=True)))
    assert blames(upgrade) == [(["b 1.2", "b 1.3"], (FIRST.name,))]


@pytest.mark.parametrize(
    ("message", "code"), [(FIRST.name, 0), ("t.py", 0), ("an older release", 0), ("t.py::test", 1)]
)
def test_known_accepts_a_lost_test_by_id_or_message(message, code):
    assert (
        upgrades.upgrade(prober(from_release_3("skips")), [Known("", message, "", (), {})]).exit_code == code
    )


def test_accepting_a_test_that_crashes_does_not_accept_those_after_it():
    known = [Known("", FIRST.name, "", (), {})]
    assert upgrades.upgrade(prober(from_release_3("crashes")), known).exit_code == 1


@pytest.mark.parametrize("failing", [1, 10])
def test_one_culprit_costs_at_most_four_suites_and_is_named_before_it_is_confirmed(failing):
    tests = tuple(suites.Test(f"t.py::test_{n}") for n in range(100))
    measuring = prober(
        *(from_release_3("asserts", x) for x in tests[:failing]), tests=tests, names="abcdefghijkl"
    )
    ((_, lost),) = blames(upgrades.upgrade(measuring))
    assert (len(lost), measuring.runs.total() <= 400) == (failing, True)
    (verdict, _), (words, executions), _ = measuring.announced
    assert verdict.startswith("Broken")
    assert ("b, last good 1.2, first bad 1.3" in words, executions < 16) == (True, True)
