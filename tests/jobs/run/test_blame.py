"""Set-ups in which it is easy to blame the wrong release, or to miss the right one."""

import graphs
import pytest
from graphs import DATED, EXPORT, PINS, node, value
from helpers import ends, night

pytestmark = pytest.mark.stand_ins

HANGS_ONCE = """
    if v(lib) == (2, 0) and not (HERE / 'hung').exists():
        (HERE / 'hung').touch()
        time.sleep(600)
"""
ONE_BUG = """
    if v(lib) == (2, 0): raise ValueError('axis 3 is out of range')
    if v(lib) == (3, 0): raise ValueError('axis 3 is out of range. Check the opset.')
    if v(lib) == (4, 0):
        try: raise ValueError('axis 3 is out of range. Check the opset.')
        except ValueError as error: raise RuntimeError('the export failed') from error
"""


def publish(index, count):
    for number in range(1, count + 1):
        index.publish("lib", f"{number}.0")


@pytest.mark.stand_ins(False)
def test_a_dependency_that_changes_the_example_inputs_is_blamed_by_run_and_by_bisect(tool, index):
    for number, day in ((1, "2024-11-01"), (2, "2024-11-10")):
        index.publish("lib", f"{number}.0", day, requires=["dep"]), index.publish("dep", f"{number}.0", day)
    (tool.folder / "custom.py").write_text("""
import dep, numpy as np, onnx
from onnx import helper
REQUIREMENTS = ["lib"]
def export(path):
    ends = [helper.make_tensor_value_info("x", 7, [1])], [helper.make_tensor_value_info("y", 1, [1])]
    table = helper.make_tensor("table", 1, [2], [1, 2])
    graph = helper.make_graph([helper.make_node("Gather", ["table", "x"], ["y"])], "g", *ends, [table])
    onnx.save(helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)]), path)
    return {"x": np.array([int(dep.__version__[0])])}, None
""")
    pins = [f"{name}=={version}" for name, version in PINS.items()]
    ran = tool.run(models=["custom"], packages={"lib": ["1.0", "2.0"]}, constraints=pins, stages=["run"])
    for done in (ran, tool("bisect", "matrix.yaml", out="bisected")):
        assert [(ends(x), x["stage"]) for x in done.findings] == [
            (("introduced", "dep", "1.0", "2.0"), "run")
        ]


@pytest.mark.all_repeats
def test_an_export_that_hangs_once_is_flaky_and_not_ng_for_ever(tool, index):
    publish(index, 2)
    model = graphs.recipe(tool.folder, HANGS_ONCE, ["lib"])
    done = tool.run(
        "--jobs",
        "1",
        models=[model],
        packages={"lib": ["1.0", "2.0"]},
        options={"export": {"timeout": 15}},
        **DATED,
    )
    (finding,) = done.findings
    assert (finding["kind"], finding["package"], finding["counts"]["lib 2.0"]) == (
        "flaky",
        None,
        {"NG": 1, "OK": 19},
    )
    assert tool("run", "matrix.yaml").statuses() == ["OK", "OK"]


def test_rerun_ignores_stored_outcomes_and_replaces_them(tool):
    tool.write(models=[graphs.recipe(tool.folder, "assert (HERE / 'mended').exists()")], **DATED)
    assert tool("run", "matrix.yaml").statuses() == ["NG"]
    (tool.folder / "mended").touch()
    assert [tool("run", "matrix.yaml", *x).statuses() for x in ([], ["--rerun"], [])] == [
        ["NG"],
        ["OK"],
        ["OK"],
    ]


@pytest.mark.all_repeats
def test_a_night_does_not_blame_a_release_for_a_failure_that_does_not_repeat(tool, index):
    body = "assert v(lib) < (2,) or (HERE / 'failed').exists(), (HERE / 'failed').touch()"
    matrix = {"models": [graphs.recipe(tool.folder, body, ["lib"])], "packages": {"lib": "latest"}, **DATED}
    index.publish("lib", "1.0")
    night(tool, **matrix | {"as_of": None})
    index.publish("lib", "2.0")
    assert [x["kind"] for x in night(tool, **matrix | {"as_of": None}).findings] == ["flaky"]


def test_a_known_failure_at_check_hides_no_finding_at_compare(tool):
    entry = graphs.padded_pool(tool.folder, output_rank=False)
    packages = PINS | {"onnxruntime": ["1.18.1", "1.20.1"]}
    ran = tool.run(
        models=[entry],
        packages=packages,
        stages=["check", "compare"],
        known=[{"stage": "check"}],
        as_of="2024-12-04",
    )
    assert [(x["kind"], x["stage"], x["known"]) for x in ran.findings] == [
        ("introduced", "compare", False),
        ("never_worked", "check", True),
    ]
    assert (ran.code, "onnxruntime==1.18.1" in (ran.folder / "constraints.txt").read_text()) == (1, True)
    assert ends(tool("bisect", "matrix.yaml", out="b").findings[0]) == (
        "introduced",
        "onnxruntime",
        "1.18.1",
        "1.19.0",
    )
    explained = tool("explain", "matrix.yaml", "--cell", ran.cells[1]["id"], out="e")
    assert explained.results["explanations"][0]["culprits"] == ["Pad_Fusion"]


def test_a_wrong_shape_is_ng_though_the_values_are_random(tool):
    nodes = [node("Reshape", ["x", "flat"], ["rows"]), node("Reshape", ["rows", "split"], ["parts"])]
    nodes += [node("RandomNormalLike", ["parts"], ["noise"]), node("Add", ["parts", "noise"], ["y"])]
    model = graphs.build(
        nodes, [value("x", [1, 5, 6])], [value("y", [None] * 3)], flat=[-1, 6], split=[0, -1, 2]
    )
    (cell,) = tool.run(
        models=[graphs.save(tool.folder, "m", model)], packages=PINS | {"onnxsim": "0.4.31"}
    ).cells
    assert (cell["status"], cell["stage"], "the shape changed" in cell["message"]) == ("NG", "compare", True)


def test_one_bug_is_one_finding_however_its_message_grows(tool, index):
    publish(index, 4)
    matrix = {"models": [graphs.recipe(tool.folder, ONE_BUG, ["lib"])], "packages": {"lib": ">=1"}, **DATED}
    ran = tool.run(**matrix)
    states = "--good", "lib==1.0", "--bad", "lib==4.0", "--stages", "export", "--as-of", "2024-12-04"
    for done in (ran, tool("bisect", "custom", *states, *graphs.with_flags(onnxruntime=None), out="b")):
        assert [(ends(x), x["message"], x["masked"]) for x in done.findings] == [
            (("introduced", "lib", "1.0", "2.0"), "ValueError: axis 3 is out of range", [])
        ]
    for words, known in (("out of range", [True] * 3), ("the export failed", [False, False, True])):
        assert [
            x["known"] for x in tool.run(known=[{"message": words}], out="k", **matrix).cells[1:]
        ] == known


def test_verbose_shows_each_command_without_credentials(tool, index):
    index.publish("lib", "1.0")
    index.password = "hunter2-of-the-index"
    tool.env["UV_INDEX"] = index.url.replace("://", f"://user:{index.password}@")
    done = tool.with_own_cache().run(
        "--verbose", models=[graphs.recipe(tool.folder, imports=["lib"])], **EXPORT
    )
    commands = [line.partition("] $ ")[2] for line in done.err.splitlines() if "] $ " in line]
    assert all(
        any(words in command for command in commands) for words in ("pip compile", "pip install", "boot.py")
    )
    assert "hunter2" not in done.err
