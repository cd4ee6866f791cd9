"""Every job gives the same answer to the same fault."""

import pytest

from benchmarks.planted import commands, suites, upgrades
from benchmarks.planted.agreement import disagreements
from benchmarks.planted.prober import FakeProber
from benchmarks.planted.suites import Regression, SuiteProber, SuiteWorld
from benchmarks.planted.world import Fault, Package, World
from harness.report import ways_out
from harness.spec.matrix import Known

OLD, FIRST, SLOW = (
    suites.Test("t.py::test_old", 1),
    suites.Test("t.py::test_a"),
    suites.Test("u.py::test_slow", seconds=30),
)
RELEASES = 6
BOUNDARY = "introduced", "lib", "1.2", "1.3"


def prober(effect, tests=(FIRST, SLOW), struck=(FIRST,), rate=1, is_script=False, seed=0):
    """lib 1.3 brings the fault. It is installed because app needs it."""
    packages = {"app": Package(RELEASES, {"lib": [range(RELEASES)] * RELEASES}), "lib": Package(RELEASES)}
    faults = tuple(Regression(effect, test, {"lib": range(3, RELEASES)}, rate) for test in struck)
    return SuiteProber(SuiteWorld(World(packages, ("app",), seed=seed), tests, faults, is_script))


def matrix(measuring, axes, known=()):
    return upgrades.of_the_test(commands.matrix_of(measuring.world, axes), "results", known)


def run(measuring, known=()):
    return commands.run(measuring, matrix(measuring, {"app": range(RELEASES)}, known)).results


def bisect_matrix(measuring):
    return commands.bisect(measuring, matrix(measuring, {"app": [0, RELEASES - 1]})).results


def nightly(measuring, known=()):
    measuring.today, latest = 0, matrix(measuring, {"app": ["latest"]}, known)
    return commands.nights(measuring, latest, latest, lambda: setattr(measuring, "today", RELEASES)).results


JOBS = [run, bisect_matrix, upgrades.bisect, upgrades.upgrade, nightly]
every_job = pytest.mark.parametrize("job", JOBS, ids=lambda job: job.__name__)


def answer(results):
    assert list(disagreements(results)) == []
    blames = upgrades.blames(results)
    return [(x.kind, x.package, x.last_good, x.first_bad, *x.tests) for x in blames]


@every_job
@pytest.mark.parametrize("effect", ["fails", "asserts", "skips", "vanishes", "crashes"])
def test_a_lost_test_beside_an_old_failure(job, effect):
    assert answer(job(prober(effect, (OLD, FIRST, SLOW)))) == [(*BOUNDARY, FIRST.name)]


@every_job
def test_a_file_that_no_longer_imports_beside_an_old_failure(job):
    assert answer(job(prober("import", (OLD, FIRST, SLOW), [SLOW]))) == [(*BOUNDARY, SLOW.file)]


@every_job
def test_a_release_that_makes_every_test_skip(job):
    results = job(prober("skips", struck=[FIRST, SLOW]))
    assert answer(results) == [(*BOUNDARY, FIRST.name, SLOW.name)]
    assert results.exit_code in (1, None)


@every_job
def test_a_number_that_changes(job):
    assert answer(job(prober("number", is_script=True))) == [BOUNDARY]


@every_job
def test_an_unrelated_test_is_not_run_by_the_search(job):
    results = job(measuring := prober("fails"))
    # It runs in the cells that were asked for, and in a set that is recommended.
    assert measuring.runs[SLOW.name] <= (RELEASES if job is run else 4)
    assert answer(results) == [(*BOUNDARY, FIRST.name)]


@every_job
@pytest.mark.parametrize("seed", range(4))
def test_a_script_that_fails_three_times_in_four(job, seed):
    results = job(prober("fails", rate=0.75, is_script=True, seed=seed))
    has_failed = any(cell.status == "NG" for cell in results.cells)
    assert answer(results) == ([BOUNDARY] if has_failed else [])


@pytest.mark.parametrize("job", [run, upgrades.upgrade, nightly], ids=lambda job: job.__name__)
@pytest.mark.parametrize(("releases", "code"), [(">=1.3", 0), ("<1.3", 1)])
def test_known_with_a_condition_on_a_package_that_is_not_pinned(job, releases, code):
    assert job(prober("fails"), [Known("", "always", "", (), {"lib": releases})]).exit_code == code


def between(packages, when, good, bad):
    world = World(packages, tuple(packages), (Fault("Error: x", "load", when),))
    return commands.bisect_freezes(FakeProber(world), good, bad).results


def test_a_way_out_names_all_that_has_to_move_with_the_fix():
    needs = [range(4)] * 3 + [range(3, 4)]
    results = between(
        {"a": Package(4, {"b": needs}), "b": Package(4)},
        {"a": range(1, 3)},
        {"a": 0, "b": 0},
        {"a": 2, "b": 1},
    )
    commands = [ways_out.command(way) for way in results.findings[0].ways_out]
    assert commands == ["pip install a==1.3 b==1.3", "pip install a==1.0"]


def test_the_newest_release_that_was_ok_is_recommended_and_not_the_first_fixed():
    results = between({"a": Package(9)}, {"a": range(1, 3)}, {"a": 0}, {"a": 2})
    assert results.findings[0].newest.fixed_in == "1.3"
    assert results.recommendation.sets[0].pins["a"] == "1.8"


def test_only_measured_releases_are_called_ng():
    measuring = FakeProber(World({"a": Package(9)}, ("a",), (Fault("Error: x", "load", {"a": range(1, 9)}),)))
    (finding,) = commands.run(measuring, commands.matrix_of(measuring.world, {"a": [0, 1, 8]})).findings
    assert "These releases were measured NG, in this way or another: 1.1 and 1.8." in finding.details


def test_no_search_looks_past_the_matrixs_date():
    measuring = FakeProber(World({"a": Package(9)}, ("a",), (Fault("Error: x", "load", {"a": range(1, 6)}),)))
    dated = commands.as_of(commands.matrix_of(measuring.world, {"a": [0, 2]}), 4)
    (finding,) = commands.bisect(measuring, dated).findings
    assert finding.newest.version == "1.4"
    assert finding.newest.fixed_in is None


@pytest.mark.parametrize(
    "untruth",
    [
        lambda finding: finding.ways_out[0].versions.pop("b"),
        lambda finding: setattr(finding.ways_out[0], "cell", finding.pairs[0][1]),
        lambda finding: finding.dates.update({"1.0": "2020-01-01"}),
        lambda finding: finding.cleared.append("a"),
        lambda finding: finding.measured_bad.append("1.0"),
    ],
)
def test_the_check_of_the_planted_worlds_notices_an_untruth(untruth):
    needs = [range(4)] * 3 + [range(3, 4)]
    results = between(
        {"a": Package(4, {"b": needs}), "b": Package(4)},
        {"a": range(1, 3)},
        {"a": 0, "b": 0},
        {"a": 2, "b": 1},
    )
    assert list(disagreements(results)) == []
    untruth(results.findings[0])
    assert list(disagreements(results)) != []
