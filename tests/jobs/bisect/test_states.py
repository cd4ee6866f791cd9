import math

import graphs
import pytest
from graphs import PINS, with_flags
from helpers import ends, python_of

pytestmark = pytest.mark.stand_ins

EXPORT = ["--stages", "export", *with_flags(onnxruntime=None), "--as-of", "2024-12-04"]


def test_a_masked_release_gets_its_own_finding_and_the_window_covers_both(tool):
    entry = graphs.silent_chain(tool.folder)
    files = "--inputs", entry["inputs"], "--expected", entry["expected"]
    done = tool(
        "bisect",
        "silent.onnx",
        *files,
        "--good",
        "onnxsim==0.4.28",
        "--bad",
        "onnxsim==0.4.35",
        *with_flags(),
    )
    assert done.code == 0
    asked, other = done.findings
    assert ends(asked) == ("introduced", "onnxsim", "0.4.30", "0.4.35")
    assert (asked["stage"], asked["masked"], asked["window"]["first_bad"]) == (
        "simplify",
        ["0.4.31", "0.4.33", "0.4.34"],
        "0.4.31",
    )
    assert (ends(other), other["stage"]) == (("introduced", "onnxsim", "0.4.30", "0.4.31"), "compare")
    assert "onnx-matrix bisect silent.onnx --inputs" in (done.folder / "upstream.md").read_text()


@pytest.mark.all_repeats
def test_two_freeze_files_end_at_one_package_and_clear_the_others(tool):
    graphs.chain(tool.folder)
    (tool.folder / "a.txt").write_text(
        "onnx==1.16.0\nonnxruntime==1.15.1\nonnxsim==0.4.28\nnumpy==1.26.4\nflask==2.0.0"
    )
    (tool.folder / "b.txt").write_text(
        "onnx==1.17.0\nonnxruntime==1.20.1\nonnxsim==0.4.33\nnumpy==1.26.4\nflask==3.0.0"
    )
    done = tool("bisect", "chain.onnx", "--good", "a.txt", "--bad", "b.txt", "--python", "3.10")
    (finding,) = done.findings
    assert ends(finding) == ("introduced", "onnxsim", "0.4.30", "0.4.31")
    assert {"onnx", "onnxruntime"} <= set(finding["cleared"])
    assert finding["unused"] == ["flask"]


@pytest.fixture
def lib(index):
    """Releases 1.0 to 1.19, one a day."""
    for number in range(20):
        index.publish("lib", f"1.{number}", f"2024-02-{number + 1:02}")
    return index


def bisect(tool, body, good="lib==1.0", bad="lib==1.19", *flags, imports=("lib",)):
    return tool(
        "bisect", graphs.recipe(tool.folder, body, imports), "--good", good, "--bad", bad, *EXPORT, *flags
    )


@pytest.mark.all_repeats
def test_the_search_is_logarithmic_and_a_second_one_executes_nothing(tool, lib):
    done = bisect(tool, "assert v(lib) < (1, 13)", "lib==1.0", "lib==1.19", "--jobs", "1")
    assert [ends(x) for x in done.findings] == [("introduced", "lib", "1.12", "1.13")]
    assert len(done.statuses("lib")) <= math.ceil(math.log2(20)) + 4
    assert done.findings[0]["counts"] == {"lib 1.12": {"OK": 6}, "lib 1.13": {"NG": 6}}
    assert (
        bisect(tool, "assert v(lib) < (1, 13)", "lib==1.0", "lib==1.19", "--jobs", "1").results["steps"][
            "executed"
        ]
        == 0
    )


def test_what_cannot_be_tested_is_stepped_round_and_never_judged(tool, index):
    index.publish("lib", "1.0"), index.publish("lib", "1.1", source_only=True)
    index.publish("lib", "1.1", tag="cp310-cp310-win_arm64")  # So it is not built unasked.
    index.publish("lib", "1.2", source="import not_declared")
    index.publish("lib", "1.3rc1"), index.publish("lib", "1.3", yanked=True), index.publish("lib", "1.4")
    done = bisect(tool, "assert v(lib) < (1, 1)", "lib==1.0", "lib==1.4")
    assert (ends(done.findings[0]), done.findings[0]["untested"]) == (
        ("introduced", "lib", "1.0", "1.4"),
        ["1.1", "1.2", "1.3"],
    )
    assert done.statuses("lib") == {"1.0": "OK", "1.2": "N/A", "1.4": "NG"}


def test_a_newer_good_end_finds_the_fix(tool, lib):
    done = bisect(tool, "assert v(lib) > (1, 2)", "lib==1.4", "lib==1.0")
    assert [ends(x) for x in done.findings] == [("fixed", "lib", "1.2", "1.3")]


def test_all_reports_every_window(tool, index):
    for number in range(6):
        index.publish("lib", f"1.{number}")
    done = bisect(tool, "assert v(lib)[1] not in (1, 3, 4)", "lib==1.0", "lib==1.4", "--all")
    assert sorted(ends(x)[2:] for x in done.findings) == [
        ("1.0", "1.1"),
        ("1.1", "1.2"),
        ("1.2", "1.3"),
        ("1.4", "1.5"),
    ]


def test_ends_that_are_not_as_stated_stop_the_search(tool, lib):
    done = bisect(tool, "pass")
    assert (done.code, done.findings, len(done.cells)) == (1, [], 2)
    assert "under --bad it is OK" in done.words


@pytest.mark.all_repeats
def test_a_failure_that_does_not_repeat_is_flaky_and_blames_nothing(tool, lib):
    body = """
        with open(HERE / lib.__version__, "a") as runs:
            runs.write("x")
            assert v(lib) < (1, 1) or runs.tell() > 1
    """
    (finding,) = bisect(tool, body, "lib==1.0", "lib==1.1", "--jobs", "1").findings
    assert (finding["kind"], finding["package"]) == ("flaky", None)
    assert finding["counts"] == {"lib 1.0": {"OK": 5}, "lib 1.1": {"NG": 1, "OK": 19}}


def test_a_fault_that_needs_two_changes_is_together(tool, index):
    for name in ("one", "two", "three"):
        for version in ("1.0", "2.0", "3.0"):
            index.publish(name, version)
    states = (
        ",".join(f"{name}=={version}" for name in ("one", "two", "three")) for version in ("1.0", "3.0")
    )
    (finding,) = bisect(
        tool, "assert v(one) < (2,) or v(three) < (3,)", *states, imports=("one", "two", "three")
    ).findings
    assert (finding["kind"], finding["packages"], finding["cleared"]) == (
        "together",
        {"one": "2.0", "three": "3.0"},
        ["two"],
    )


def test_two_dates_find_a_transitive_dependency_and_its_day(tool, lib):
    lib.publish("front", "1.0", "2024-01-01", requires=["lib"])
    lib.publish("front", "2.0", "2024-02-10", requires=["lib"])
    done = bisect(tool, "import lib; assert v(lib) < (1, 5)", "2024-02-03", "2024-02-12", imports=("front",))
    (finding,) = done.findings
    assert (ends(finding), finding["dates"]["1.5"]) == (("introduced", "lib", "1.4", "1.5"), "2024-02-06")
    assert "front" in finding["cleared"]


def test_what_a_release_drags_along_is_said_and_not_blamed_a_second_time(tool, index):
    index.publish("dep", "1.0"), index.publish("dep", "2.0")
    index.publish("lib", "1.0", requires=["dep<2"]), index.publish("lib", "2.0", requires=["dep>=2"])
    (finding,) = bisect(tool, "assert v(lib) < (2,)", "lib==1.0", "lib==2.0").findings
    assert (ends(finding), finding["moved"]) == (("introduced", "lib", "1.0", "2.0"), {"dep": ["1.0", "2.0"]})
    assert finding["cleared"] == []


def test_in_a_matrix_a_model_with_another_boundary_gets_its_own_finding(tool, lib):
    bodies = {"a": 2, "b": 2, "c": 3}
    models = [
        graphs.recipe(tool.folder, f"assert v(lib) < (1, {x}), 'broken'  # {name}", ["lib"], name)
        for name, x in bodies.items()
    ]
    tool.write(
        models=models,
        packages={"lib": ["1.0", "1.4"], "onnx": PINS["onnx"]},
        stages=["export"],
        as_of="2024-12-04",
    )
    done = tool("bisect", "matrix.yaml")
    assert sorted((x["first_bad"], sorted(x["models"])) for x in done.findings) == [
        ("1.2", ["a", "b"]),
        ("1.3", ["c"]),
    ]


def test_releases_that_came_since_the_last_look_are_searched(tool, index):
    index.publish("lib", "1.0")
    tool.run(
        models=[graphs.recipe(tool.folder, imports=["lib"])],
        packages=PINS | {"lib": "1.0"},
        stages=["export"],
    )
    index.publish("lib", "1.1"), index.publish("lib", "1.2")
    assert ends(bisect(tool, "assert v(lib) < (1, 1)", "lib==1.0", "lib==1.2").findings[0])[2:] == (
        "1.0",
        "1.1",
    )


def test_where_only_skip_was_ok_an_older_release_that_works_is_found(tool):
    tool.write(models=[graphs.chain(tool.folder)], packages=PINS | {"onnxsim": ["skip", "0.4.33"]})
    assert ends(tool("bisect", "matrix.yaml").findings[0]) == ("introduced", "onnxsim", "0.4.30", "0.4.31")


def test_a_fix_that_needs_a_newer_python_is_tried_under_it(tool, index, needs):
    needs(python_of(tool, "3.11"), "Python 3.11")
    index.publish("lib", "1.0"), index.publish("lib", "1.1"), index.publish("lib", "1.2")
    index.publish("lib", "1.3", tag="py311-none-any")
    newest = bisect(tool, "assert v(lib)[1] not in (1, 2)", "lib==1.0", "lib==1.1").findings[0]["newest"]
    assert (newest["version"], newest["status"], newest["python"], newest["fixed_in"]) == (
        "1.3",
        "OK",
        "3.11",
        "1.3",
    )
    assert "It is still in lib 1.2" in newest["words"]
