"""Blame in planted worlds, checked against their truth."""

import pytest
from tables import Table

from benchmarks.planted import commands, judge
from benchmarks.planted.prober import FakeProber
from benchmarks.planted.world import Fault, Package, World, generate


@pytest.mark.parametrize("flaky", [False, True])
def test_no_command_blames_an_innocent_clears_a_culprit_or_misses_what_can_be_found(flaky):
    seeds = range(1000, 1060) if flaky else range(200)
    for command, counts in judge.tally(seeds, flaky).items():
        assert (counts["wrong"], counts["missed"]) == (0, 0), command
        assert counts["right"] > 3 * counts["unsettled"] > 0, command


def test_the_judge_notices_a_wrong_blame_and_a_miss():
    world = World(
        {"a": Package(4), "b": Package(4)}, ("a", "b"), (Fault("Error: x", "load", {"a": range(2, 4)}),)
    )
    done = judge.COMMANDS["bisect"](world)
    (finding,) = done.findings
    assert judge.grade(world, done, searches=True) == "right"
    for change in ({"package": "b"}, {"last_good": "1.2", "first_bad": "1.3"}, {"cleared": ["a"]}):
        done.findings[:] = [finding.model_copy(update=change)]
        assert judge.grade(world, done, searches=True) == "wrong"
    done.findings.clear()
    assert judge.grade(world, done, searches=True) == "missed"


def test_the_generated_worlds_have_every_kind_of_trouble():
    worlds = [generate(seed, flaky=False) for seed in range(200)]
    faults = [fault for world in worlds for fault in world.faults]
    assert {len(world.packages) for world in worlds} == set(range(2, 9))
    assert {len(fault.when) for fault in faults} == {1, 2}
    assert any(None in fault.when.values() for fault in faults)
    assert any(len(world.faults) > 1 for world in worlds)
    assert any(x.without_wheel and x.unimportable for world in worlds for x in world.packages.values())


def between(packages, fault, good, bad):
    world = World(packages, tuple(packages)[:1], (Fault("Error: x", "load", fault),))
    (finding,) = commands.bisect_freezes(FakeProber(world), good, bad).findings
    return finding


def test_a_package_that_the_bad_side_lacks_is_blamed_and_not_the_release_that_dropped_it():
    packages = {"front": Package(4, {"back": [range(4), range(4), None, None]}), "back": Package(4)}
    finding = between(packages, {"back": None}, {"front": 0, "back": 0}, {"front": 3})
    assert (finding.kind, finding.package, finding.first_bad) == ("introduced", "back", "not installed")


def test_a_package_that_the_bad_side_adds_is_blamed_and_not_the_release_that_brings_it():
    packages = {"front": Package(4, {"back": [None, None, range(4), range(4)]}), "back": Package(4)}
    finding = between(packages, {"back": range(4)}, {"front": 0}, {"front": 3, "back": 3})
    assert (finding.kind, finding.package, finding.last_good) == ("introduced", "back", "not installed")


def test_a_package_that_had_to_move_along_is_not_cleared():
    packages = {
        "front": Package(4, {"back": [range(4), range(4), range(2, 4), range(2, 4)]}),
        "back": Package(4),
    }
    finding = between(
        packages,
        {"front": range(2, 4), "back": range(2, 4)},
        {"front": 0, "back": 0},
        {"front": 3, "back": 3},
    )
    assert (finding.package, finding.cleared, finding.only_with) == ("front", [], {})
    assert finding.measured_with == {"back": "1.3"}


def test_ends_that_only_install_together_come_apart_at_a_release_between_them():
    spans = [range(1), range(4), range(4), range(3, 4)]
    packages = {"front": Package(4, {"back": spans}), "back": Package(4)}
    finding = between(packages, {"back": range(2, 4)}, {"front": 0, "back": 0}, {"front": 3, "back": 3})
    assert (finding.package, finding.last_good, finding.first_bad) == ("back", "1.1", "1.2")


@pytest.mark.parametrize("newest", ["other", "N/A"])
def test_the_fix_is_found_although_the_newest_releases_do_not_run(newest):
    table = Table([16], lambda a: "bug" if a == 2 else newest if a > 6 else "OK")
    found = commands.bisect_freezes(table, {"a": 1}, {"a": 2}).findings
    assert [(x.kind, x.first_bad or x.first_good) for x in found] == [("introduced", "1.2"), ("fixed", "1.3")]
    assert (found[0].newest.fixed_in, found[0].window.last_bad) == ("1.3", "1.2")


@pytest.mark.parametrize("seed", [7654, 8470, 8786, 9092, 9746])
def test_a_blame_by_rates_names_the_error_that_the_release_brought(seed):
    world = generate(seed, flaky=True)
    blames = [x for x in judge.COMMANDS["bisect"](world).findings if x.unsteady and x.kind != "flaky"]
    assert [x.message for x in blames] == [world.faults[0].message]
