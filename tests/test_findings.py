"""Findings from grids with planted faults."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.analysis import findings
from harness.analysis.signatures import signature
from harness.results.format import CellResult, Results

AXES = ("a", "b", "c")
sizes = st.tuples(*[st.integers(2, 4)] * 3)


def grid(shape, outcome, keep=lambda point: True):
    """`outcome` gives OK, N/A, or a signature."""
    cells = []
    for point in filter(keep, itertools.product(*map(range, shape))):
        pins = {axis: f"1.{at}" for axis, at in zip(AXES, point, strict=False)}
        ended = outcome(*point)
        verdict = (
            {"status": ended}
            if ended in ("OK", "N/A")
            else {"status": "NG", "stage": "load", "signature": ended}
        )
        cells.append(
            CellResult(id=str(point), model="m", pins=pins, versions=pins, used=list(pins), **verdict)
        )
    return Results(cells=cells, releases={axis: {f"1.{at}": None for at in range(9)} for axis in AXES})


@given(sizes, st.integers(0, 2), st.data())
def test_one_planted_release_is_named_and_the_others_cleared(shape, axis, data):
    first = data.draw(st.integers(1, shape[axis] - 1))
    (finding,) = findings.find(grid(shape, lambda *point: "S" if point[axis] >= first else "OK"))
    assert (finding.kind, finding.package) == ("introduced", AXES[axis])
    assert (finding.last_good, finding.first_bad) == (f"1.{first - 1}", f"1.{first}")
    assert set(finding.cleared) == set(AXES) - {AXES[axis]}


@given(sizes, st.data())
def test_a_fault_that_needs_two_is_together(shape, data):
    x, y = (data.draw(st.integers(1, size - 1)) for size in shape[:2])
    (finding,) = findings.find(grid(shape, lambda a, b, c: "S" if a >= x and b >= y else "OK"))
    assert (finding.kind, finding.packages, finding.cleared) == (
        "together",
        {"a": f"1.{x}", "b": f"1.{y}"},
        ["c"],
    )


@given(sizes, st.data())
def test_with_holes_no_innocent_is_blamed_and_no_culprit_cleared(shape, data):
    first = data.draw(st.integers(1, shape[0] - 1))
    holes = data.draw(st.sets(st.sampled_from(list(itertools.product(*map(range, shape))))))
    results = grid(shape, lambda *point: "N/A" if point in holes else "S" if point[0] >= first else "OK")
    for finding in findings.find(results):
        assert "a" not in finding.cleared
        if finding.kind == "introduced":
            assert (finding.package, finding.last_good < f"1.{first}" <= finding.first_bad) == ("a", True)
        else:
            assert "a" in finding.packages or finding.kind == "never_worked"


@given(sizes, st.data())
def test_in_any_grid_each_blame_has_its_measured_pair_and_each_failure_its_finding(shape, data):
    results = grid(shape, lambda *_: data.draw(st.sampled_from(["OK", "OK", "N/A", "S", "T"])))
    found, cells = findings.find(results), results.by_id()
    assert {key for x in found for key in x.cells} == {x.id for x in results.cells if x.status == "NG"}
    for finding in (x for x in found if x.package):
        good, bad = (cells[key] for key in finding.pairs[0])
        assert (good.status, bad.signature) == ("OK", finding.signature)
        assert [axis for axis in AXES if good.pins[axis] != bad.pins[axis]] == [finding.package]
        assert good.pins[finding.package] == (finding.last_good or finding.first_good)


def test_packages_that_only_move_together_are_ambiguous():
    (finding,) = findings.find(
        grid((2, 2), lambda a, b: "S" if a else "OK", keep=lambda point: point[0] == point[1])
    )
    assert (finding.kind, finding.packages) == ("ambiguous", {"a": "1.1", "b": "1.1"})


def test_masked_and_untested_releases_are_listed_and_the_window_is_the_whole_run():
    line = ["OK", "N/A", "T", None, "S", "S", "OK"]
    found = findings.find(grid((7,), line.__getitem__, keep=lambda point: line[point[0]]))
    finding = next(x for x in found if (x.kind, x.signature) == ("introduced", "S"))
    assert (finding.last_good, finding.first_bad, finding.masked, finding.untested) == (
        "1.0",
        "1.4",
        ["1.2"],
        ["1.1", "1.3"],
    )
    assert (finding.window.first_bad, finding.window.last_bad) == ("1.2", "1.5")
    assert len(found) == 4


@pytest.mark.parametrize(
    "template",
    [
        "Load model from {path} failed:Node ({name}) Op (Reshape) [ShapeInferenceError] incompatible shapes",
        "(op_type:Gather, node name: {name}): Inferred shape and existing shape differ in rank: ({n}) vs (0)",
        "while running Split node. Name:'{name}' Status Message: Cannot split. Input "
        "shape={{{dims}}} at 0x7f{n}a",
        "running Reshape node. Name:'{name}' Status Message: {path}.h:{n} f(int, {name}&) a == "
        "{name} was false. No fit",
    ],
)
def test_a_signature_ignores_names_numbers_and_paths(template):
    one = template.format(path="/tmp/a/model.onnx", name="/Reshape_65", n=3, dims="2,3")
    other = template.format(path="C:\\work\\m.onnx", name="head", n=48, dims="4,3,224")
    assert signature("load", "Fail", one) == signature("load", "Fail", other)
    assert signature("load", "Fail", one) != signature("run", "Fail", one)


def test_a_signature_tells_operators_and_signals_apart():
    assert len({signature("load", "Fail", f"Node (x) Op ({op}) failed") for op in ("Add", "Mul")}) == 2
    assert (
        len({signature("load", "Crash", f"process killed by {name}") for name in ("SIGSEGV", "SIGABRT")}) == 2
    )
