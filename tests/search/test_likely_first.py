"""The search for the package begins with what the failure points to, and stays between the two ends."""

import pytest

from benchmarks.planted import commands
from benchmarks.planted.prober import FakeProber
from benchmarks.planted.world import Fault, Package, World, number
from harness.checks.clues import Clues

NAMES = [f"pkg{n:02}" for n in range(32)]


def sets_for(clues, culprit="pkg27"):
    fault = Fault("Error: x", "load", {culprit: range(1, 2)})
    world = World(dict.fromkeys(NAMES, Package(2)), tuple(NAMES), (fault,), clues=clues)
    prober = FakeProber(world)
    (finding,) = commands.bisect_freezes(prober, dict.fromkeys(NAMES, 0), dict.fromkeys(NAMES, 1)).findings
    assert finding.package == culprit
    return len({key.split()[2] for key in prober.executions})


@pytest.mark.parametrize("named", [("pkg27",), ("pkg03", "pkg27"), ("pkg27", "pkg03", "pkg04", "pkg05")])
def test_a_culprit_in_the_traceback_takes_at_most_five_sets_of_32_changes(named):
    assert sets_for(Clues(named)) <= 5


def test_a_wrong_clue_costs_at_most_two_sets_and_never_the_answer():
    assert sets_for(Clues(("pkg03", "pkg04", "pkg05", "pkg06"))) <= sets_for(Clues()) + 2
    assert sets_for(Clues(imported=("pkg03",))) <= sets_for(Clues()) + 2


def test_what_was_not_imported_comes_last():
    assert sets_for(Clues(imported=("pkg03", "pkg27"))) < sets_for(Clues())


def test_packages_that_move_together_are_searched_by_date_and_between_their_ends():
    in_step = [range(n // 8 * 8, n // 8 * 8 + 8) for n in range(48)]
    packages = {"front": Package(48, {"back": in_step}), "back": Package(48)}
    prober = FakeProber(World(packages, ("front",), (Fault("Error: x", "load", {"front": range(29, 48)}),)))
    done = commands.bisect_freezes(prober, {"front": 10, "back": 10}, {"front": 47, "back": 47})
    (finding,) = done.findings
    assert (finding.package, finding.last_good, finding.first_bad) == ("front", "1.28", "1.29")
    installed = [prober.environments[key.split()[2]].packages for key in prober.executions]
    assert min(number(label) for packages in installed for label in packages.values()) == 10
    assert len({str(packages) for packages in installed}) <= 14
