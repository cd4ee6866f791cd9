"""What a night takes for news, and whom it blames, where cells, ranges and the matrix file change."""

import datetime
import shlex

import graphs
from graphs import EXPORT
from helpers import night

from harness.checks.measured import Measured
from harness.regressions import known
from harness.results.format import CellResult, StageResult
from harness.spec.matrix import Known

TODAY = datetime.datetime.now(datetime.timezone.utc).date()


def test_latest_beside_the_same_pin_still_gets_todays_dependencies(tool, index):
    index.publish("front", "1.0", requires=["back"]), index.publish("back", "1.0")
    model = graphs.recipe(tool.folder, "import back; assert v(back) < (2,)", ["front"])

    def tonight(values, out):
        file = tool.write(models=[model], packages={"front": values}, **EXPORT)
        return tool("nightly", file, "--cache-size", "9000GB", out=out)

    orders = {"a": ["latest", "1.0"], "b": ["1.0", "latest"]}
    assert [tonight(x, out).code for out, x in orders.items()] == [0, 0]
    index.publish("back", "2.0", TODAY)
    assert [tonight(x, out).code for out, x in orders.items()] == [1, 1]


def two_environments(tool, index):
    index.publish("one", "1.0"), index.publish("two", "1.0")
    body = "assert v(one) != (2, 0) and v(two) != (2, 0), 'output differs'"
    return {
        "models": [graphs.recipe(tool.folder, body, ["one", "two"])],
        "environments": {
            "A": {"packages": {"one": "latest", "two": "1.0"}},
            "B": {"packages": {"one": "1.0", "two": "latest"}},
        },
        **EXPORT,
    }


def test_a_lasting_failure_keeps_its_own_culprit(tool, index):
    matrix = two_environments(tool, index)
    assert night(tool, **matrix).code == 0
    index.publish("one", "2.0")
    night(tool, **matrix)
    index.publish("two", "2.0")
    night(tool, **matrix)
    index.publish("two", "3.0")  # B is fixed. A still fails, with two 1.0, because of one 2.0.
    last = night(tool, **matrix)
    assert last.statuses() == ["NG", "OK"]
    assert [x["package"] for x in last.findings] == ["one"]


def test_two_culprits_of_one_night_are_both_named(tool, index):
    matrix = two_environments(tool, index)
    assert night(tool, **matrix).code == 0
    index.publish("one", "2.0"), index.publish("two", "2.0")
    assert {x["package"] for x in night(tool, **matrix).findings} == {"one", "two"}


def test_a_new_release_in_a_range_is_compared_with_its_own_line(tool, index):
    index.publish("one", "1.0"), index.publish("one", "2.0"), index.publish("two", "1.0")
    body = "assert v(one) < (2,) and v(two) < (2,), 'output differs'"
    matrix = {
        "models": [graphs.recipe(tool.folder, body, ["one", "two"])],
        "packages": {"one": ">=1.0", "two": "latest"},
        "known": [{"message": "output differs", "when": {"one": ">=2.0"}}],
        **EXPORT,
    }
    assert night(tool, **matrix).code == 0
    index.publish("two", "2.0")  # The only cell that worked is now NG, and not known.
    assert night(tool, **matrix).code == 1


def test_a_release_in_a_range_that_changes_nothing_is_quiet(tool, index):
    index.publish("one", "1.0"), index.publish("one", "2.0"), index.publish("two", "1.0")
    model = graphs.recipe(tool.folder, "assert v(one) >= (2,)", ["one", "two"])
    matrix = {"models": [model], "packages": {"one": ">=1.0", "two": "latest"}, **EXPORT}
    night(tool, **matrix)
    index.publish("two", "2.0")
    assert night(tool, **matrix).code == 0


def test_a_failure_that_outgrows_its_known_entry_is_news(tool, index):
    index.publish("lib", "1.0")
    matrix = {
        "models": [graphs.recipe(tool.folder, "assert False, 'old fault'", ["lib"])],
        "packages": {"lib": "latest"},
        "known": [{"message": "old fault", "when": {"lib": "<2"}}],
        **EXPORT,
    }
    assert night(tool, **matrix).code == 0
    index.publish("lib", "2.0")
    assert night(tool, **matrix).code == 1


def test_a_shape_that_newly_fails_is_news(tool):
    def write(sizes):
        nodes = [graphs.node("Reshape", ["x", "to"], ["y"])]
        model = graphs.build(nodes, [graphs.value("x", ["n"])], [graphs.value("y", [None, None])], to=sizes)
        return graphs.save(tool.folder, "m", model) | {"shapes": [{"x": [n]} for n in (3, 4, 8)]}

    matrix = {"packages": graphs.PINS, "stages": ["run"]}
    first = night(tool, models=[write([-1, 2])], **matrix)
    assert [x["status"] for x in first.cells[0]["shapes"]] == ["NG", "OK", "OK"]
    second = night(tool, models=[write([-1, 16])], **matrix)
    assert [x["status"] for x in second.cells[0]["shapes"]] == ["NG", "NG", "NG"]
    assert second.code == 1


def test_an_entry_for_a_second_failure_is_not_stale():
    stages = [StageResult(stage=x, status="NG", message=f"{x} fault") for x in ("check", "load")]
    cell = CellResult(model="m", status="NG", stage="check", message="check fault", stages=stages)
    entries = [Known(f"m.yaml:{n}", x.message, "", (), {}) for n, x in enumerate(stages)]
    measured = Measured.stored(cell, {})
    assert known.marked(measured, entries).known
    assert not known.marked(measured, entries[:1]).known
    assert known.stale([measured], entries) == []


def test_the_reference_is_fixed_again_once_the_baselines_cannot_run_the_model(tool):
    def tonight(day, ir):
        ends = [graphs.value("x", [3])], [graphs.value("y", [3])]
        entry = graphs.save(tool.folder, "m", graphs.build([graphs.node("Tanh", ["x"], ["y"])], *ends, ir=ir))
        done = night(tool, models=[entry], packages={"onnxruntime": "latest", "numpy": "1.26.4"}, as_of=day)
        return done.cells[0]["reference"]

    tonight("2023-07-01", 7)  # onnxruntime 1.15.1, which does not take IR 10.
    assert tonight("2024-10-01", 10) == tonight("2024-12-04", 10)


def test_a_recipe_that_raises_its_own_pin_is_not_said_never_to_have_worked(tool, index):
    index.publish("lib", "1.0"), index.publish("lib", "2.0")

    def tonight(version):
        file = tool.folder / f"{graphs.recipe(tool.folder, 'assert v(lib) < (2,)', ['lib'])}.py"
        file.write_text(file.read_text().replace("['lib']", f"['lib=={version}']"))
        return night(tool, models=["custom"], **EXPORT)

    assert tonight("1.0").code == 0
    broken = tonight("2.0")
    assert [(x["kind"], x["package"]) for x in broken.findings] == [("introduced", "the model file")]


def test_an_edited_pin_is_bisected_and_its_undoing_is_a_fix(tool, index):
    for version in ("1.0", "2.0", "3.0"):
        index.publish("lib", version)
    model = graphs.recipe(tool.folder, "assert v(lib) < (2,)", ["lib"])

    def tonight(version):
        return night(tool, models=[model], packages={"lib": version}, **EXPORT)

    assert tonight("1.0").code == 0
    broken = tonight("3.0")
    assert (broken.code, [(x["last_good"], x["first_bad"]) for x in broken.findings]) == (1, [("1.0", "2.0")])
    fixed = tonight("1.0")
    assert (fixed.code, "Fixed: 1 cell" in fixed.out) == (0, True)


def test_a_nights_commands_still_repeat_its_cell_after_latest_has_moved(tool, index):
    index.publish("front", "1.0", requires=["back"]), index.publish("back", "1.0")
    index.publish("back", "2.0", TODAY)
    model = graphs.recipe(tool.folder, "import back; assert v(back) < (2,)", ["front"])
    kept = night(tool, models=[model], packages={"front": "latest"}, **EXPORT)
    index.publish("front", "2.0", TODAY, requires=["back<2"])
    for command, job in ((kept.cells[0]["command"], "run"), (kept.findings[0]["command"], "explain")):
        again = tool(*shlex.split(command)[1:], out=job)
        assert (again.results["job"], again.cells[0]["id"]) == (job, kept.cells[0]["id"])
        assert again.cells[0]["status"] == "NG"
    refused = tool("run", "matrix.yaml", "--cell", kept.cells[0]["id"], "--with", "back==1.0")
    assert (refused.code, "a package that is an axis" in refused.err) == (2, True)
