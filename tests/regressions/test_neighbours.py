"""Findings from grids with planted faults."""

import itertools
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from tables import AXES, Table

from benchmarks.planted import commands
from harness.spec.matrix import NamedEnvironment
from harness.spec.pins import ReleasePin

sizes = st.tuples(*[st.integers(2, 4)] * 3)
few = settings(max_examples=30)


@few
@given(sizes, st.integers(0, 2), st.data())
def test_one_planted_release_is_named_and_the_others_cleared(shape, axis, data):
    first = data.draw(st.integers(1, shape[axis] - 1))
    (finding,) = Table(shape, lambda *point: "S" if point[axis] >= first else "OK").run().findings
    assert (finding.kind, finding.package) == ("introduced", AXES[axis])
    assert (finding.last_good, finding.first_bad) == (f"1.{first - 1}", f"1.{first}")
    assert set(finding.cleared) == set(AXES) - {AXES[axis]}


@few
@given(sizes, st.data())
def test_a_fault_that_needs_two_is_together(shape, data):
    x, y = (data.draw(st.integers(1, size - 1)) for size in shape[:2])
    (finding,) = Table(shape, lambda a, b, c: "S" if a >= x and b >= y else "OK").run().findings
    assert (finding.kind, finding.packages, finding.cleared) == (
        "together",
        {"a": f"1.{x}", "b": f"1.{y}"},
        ["c"],
    )


def test_together_never_names_a_set_that_was_measured_ok():
    done = Table((3, 3), lambda a, b: "S" if a + b >= 3 else "OK").run()
    named = [x.packages for x in done.findings if x.kind == "together"]
    assert sorted(sorted(x.items()) for x in named) == [
        [("a", "1.1"), ("b", "1.2")],
        [("a", "1.2"), ("b", "1.1")],
    ]


@few
@given(sizes, st.data())
def test_with_holes_no_innocent_is_blamed_and_no_culprit_cleared(shape, data):
    first, points = data.draw(st.integers(1, shape[0] - 1)), list(itertools.product(*map(range, shape)))
    holes = data.draw(st.sets(st.sampled_from(points[:-1])))
    found = (
        Table(shape, lambda *point: "N/A" if point in holes else "S" if point[0] >= first else "OK")
        .run()
        .findings
    )
    tested = [point for point in points if point not in holes]
    in_line = any(a[1:] == b[1:] and a[0] < first <= b[0] for a in tested for b in tested)
    assert found
    assert in_line == any(finding.kind == "introduced" for finding in found)
    for finding in found:
        assert "a" not in finding.cleared
        if finding.kind == "introduced":
            assert (finding.package, finding.last_good < f"1.{first}" <= finding.first_bad) == ("a", True)
        else:
            assert "a" in finding.packages or finding.kind == "never_worked"


@few
@given(st.tuples(*[st.integers(2, 3)] * 3), st.data())
def test_in_any_grid_each_blame_has_its_measured_pair_and_each_failure_its_finding(shape, data):
    endings = st.sampled_from(["OK", "OK", "N/A", "S", "T"])
    table = {point: data.draw(endings) for point in itertools.product(*map(range, shape))}
    done = Table(shape, lambda *point: table[point]).run()
    cells = {x.id: x.result for x in done.asked}
    assert {key for x in done.findings for key in x.cells} == {
        x.id for x in cells.values() if x.status == "NG"
    }
    for finding in (x for x in done.findings if x.package):
        good, bad = (cells[key] for key in finding.pairs[0])
        assert (good.status, bad.signature) == ("OK", finding.signature)
        assert [axis for axis in AXES if good.pins[axis] != bad.pins[axis]] == [finding.package]
        assert good.pins[finding.package] == (finding.last_good or finding.first_good)


def test_run_leaves_two_stated_differences_ambiguous_and_bisect_separates_them():
    table = Table((2, 2), lambda a, b: "S" if a else "OK")
    sides = [
        NamedEnvironment(x, axes={name: (ReleasePin(name, x),) for name in "ab"}) for x in ("1.0", "1.1")
    ]
    matrix = replace(table.matrix(), axes={}, environments=tuple(sides))
    (finding,) = commands.run(table, matrix).findings
    assert (finding.kind, finding.packages) == ("ambiguous", {"a": "1.1", "b": "1.1"})
    (finding,) = commands.bisect(table, matrix).findings
    assert (finding.kind, finding.package, finding.cleared) == ("introduced", "a", ["b"])


def test_a_failure_that_no_line_reaches_is_one_finding_from_its_nearest_cell():
    table = Table((2, 2, 2), lambda a, b, c: "S" if a else "OK")
    bad = {"a": ["1.1"], "b": ["1.1"], "c": ["1.0", "1.1"]}
    good = {"a": ["1.0"], "b": ["1.0"], "c": ["1.1"]}
    sides = [
        NamedEnvironment(
            name, axes={x: tuple(ReleasePin(x, y) for y in labels) for x, labels in axes.items()}
        )
        for name, axes in (("bad", bad), ("good", good))
    ]
    (finding,) = commands.run(table, replace(table.matrix(), axes={}, environments=tuple(sides))).findings
    assert (finding.packages, len(finding.cells)) == ({"a": "1.1", "b": "1.1"}, 2)


def test_masked_and_untested_releases_are_listed_and_the_window_is_the_whole_run():
    found = (
        Table((7,), ["OK", "N/A", "T", "T", "S", "S", "OK"].__getitem__).run(a=[0, 1, 2, 4, 5, 6]).findings
    )
    finding = next(x for x in found if (x.kind, x.message) == ("introduced", "Error: S"))
    assert (finding.last_good, finding.first_bad, finding.masked, finding.untested) == (
        "1.0",
        "1.4",
        ["1.2"],
        ["1.1", "1.3"],
    )
    assert (finding.window.first_bad, finding.window.last_bad) == ("1.2", "1.5")
    assert len(found) == 4
