"""Models, samples and environments as people have them, end to end."""

import json
import subprocess

import graphs
import numpy as np
import onnx
from graphs import PINS, node, value
from helpers import night
from onnx import helper, numpy_helper

FREEZE = "".join(f"{name}=={version}\n" for name, version in PINS.items())


def planned(tool, **matrix):
    done = tool.run("--dry-run", "--json", **matrix)
    assert done.code == 0, done.err
    return json.loads(done.out)


def test_folders_globs_and_equal_stems(tool):
    for name in ("zoo/a", "zoo/b", "more"):
        (tool.folder / name).mkdir(parents=True)
        graphs.tanh(tool.folder / name, "model")
    graphs.tanh(tool.folder / "more", "other")
    cells = planned(tool, models=["zoo", "more/*.onnx", "more/other.onnx"], packages=PINS)["cells"]
    assert [cell["model"] for cell in cells] == ["a/model", "b/model", "more/model", "other"]
    refused = tool.run(models=["none/*.onnx"])
    assert refused.code == 2
    assert "no file matches none/*.onnx" in refused.err


def test_a_model_alone_is_planned_under_three_series_of_onnxruntime(tool):
    cells = json.loads(tool("run", graphs.tanh(tool.folder)["path"], "--dry-run", "--json").out)["cells"]
    assert len({tuple(cell["versions"]["onnxruntime"].split(".")[:2]) for cell in cells}) == 3


def test_each_sample_of_a_zoo_folder_is_judged(tool):
    x = graphs.numbers(2, 3)
    for number, y in enumerate((np.tanh(x), x)):
        (folder := tool.folder / f"test_data_set_{number}").mkdir()
        onnx.save_tensor(numpy_helper.from_array(x), folder / "input_0.pb")
        onnx.save_tensor(numpy_helper.from_array(y), folder / "output_0.pb")
    (cell,) = tool.run(models=[graphs.tanh(tool.folder) | {"inputs": "test_data_set_*"}], packages=PINS).cells
    assert [(x["sample"], x["status"]) for x in cell["shapes"]] == [
        ("test_data_set_0", "OK"),
        ("test_data_set_1", "NG"),
    ]


def test_expected_values_for_bfloat16_a_sequence_and_maps(tool):
    nodes = [
        node("Cast", ["x"], ["narrow"], to=16),
        node("SequenceConstruct", ["x", "x"], ["both"]),
        node("ZipMap", ["x"], ["maps"], domain="ai.onnx.ml", classlabels_strings=["dog", "cat"]),
    ]
    floats = helper.make_tensor_type_proto(1, None)
    kinds = {"both": floats, "maps": helper.make_map_type_proto(8, floats)}
    outputs = [helper.make_value_info(name, helper.make_sequence_type_proto(x)) for name, x in kinds.items()]
    model = graphs.build(nodes, [value("x", [2, 2])], [value("narrow", [2, 2], 16), *outputs])
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    x = np.array([[0.1, 0.9], [0.7, 0.3]])
    right = {"narrow": x, "both": [x, x], "maps": x}
    given = {"right": right, **{name: right | {name: np.flip(right[name], -1)} for name in right}}
    models = [graphs.save(tool.folder, name, model, {"x": x}, expected) for name, expected in given.items()]
    assert tool.run(models=models, packages=PINS).statuses() == ["OK", "NG", "NG", "NG"]


def test_a_model_in_ort_format_is_loaded_and_run(tool):
    tool.run(models=[graphs.tanh(tool.folder, shape=("n", 3))], packages=PINS, stages=["load"])
    code = (
        "import onnxruntime as r; assert r.__version__ == '1.20.1'; o = r.SessionOptions();"
        "o.optimized_model_filepath = 'small.ort'; r.InferenceSession('tanh.onnx', o)"
    )
    installed = next(tool.cache.glob("*/environments/*/lib/*/site-packages/onnxruntime-1.20.1.dist-info"))
    subprocess.run([installed.parents[3] / "bin" / "python", "-B", "-c", code], cwd=tool.folder, check=True)
    done = tool.run(models=["small.ort"], packages=PINS | {"onnxsim": ["skip", "0.4.36"]})
    assert done.statuses() == ["OK", "N/A"]
    assert [x["shapes"]["x"] for x in done.cells[0]["shapes"]] == [[1, 3], [2, 3]]


def test_in_a_nightly_a_missing_file_is_only_that_models_na(tool):
    matrix = {"models": [graphs.tanh(tool.folder, name) for name in "ab"], "packages": PINS}
    night(tool, **matrix)
    (tool.folder / "a.onnx").unlink()
    done = night(tool, **matrix)
    assert (done.code, done.statuses()) == (0, ["N/A", "OK"])
    assert "a.onnx does not exist" in done.cells[0]["message"]
    assert tool.run(**matrix).code == 2


def test_another_simplifier_in_a_freeze_file_runs_only_if_simplify_is_listed(tool):
    (tool.folder / "a.txt").write_text(FREEZE + "onnxoptimizer==0.3.13\n")
    matrix = {"models": [graphs.tanh(tool.folder)], "environments": {"A": {"freeze": "a.txt"}}}
    assert "onnxoptimizer 0.3.13 (not used)" in tool.run(**matrix).words
    listed = tool.run(**matrix, stages=["simplify", "load"])
    assert (listed.statuses(), listed.cells[0]["tools"]["simplify"]) == (["OK"], "onnxoptimizer")
    assert "onnxoptimizer 0.3.13 (not used)" not in listed.words


def test_a_skip_that_is_not_true_of_export_is_explained(tool):
    model = graphs.recipe(tool.folder, imports=["onnxoptimizer"])
    packages = PINS | {"onnxoptimizer": ["skip", "0.3.13"]}
    cells = tool.run(models=[model], packages=packages, **graphs.DATED).cells
    assert "export still has onnxoptimizer 0.3.13" in cells[0]["notes"][0]


def test_the_python_and_the_wheels_of_another_machine(tool):
    (tool.folder / "env.yml").write_text("dependencies:\n- python=3.10\n- onnxruntime=1.20.1=py310_0\n")
    wheel = "https://example.org/onnxruntime-1.20.1-cp38-cp38-other_platform.whl"
    (tool.folder / "a.txt").write_text(f"onnxruntime @ {wheel}\n")

    def plan(freeze, python):
        return planned(
            tool, models=[graphs.tanh(tool.folder)], environments={"A": {"freeze": freeze}}, python=python
        )

    assert [plan("env.yml", x)["cells"][0]["versions"]["python"] for x in (None, "3.11")] == ["3.10", "3.11"]
    found = plan("a.txt", None)
    assert found["cells"][0]["versions"]["onnxruntime"].startswith("1.20.1@")  # It may be a fork's.
    assert 'add `python: "3.8"`' in found["notes"][0]
    (tool.folder / "a.txt").write_text(wheel.replace("example.org", "files.pythonhosted.org"))
    assert plan("a.txt", None)["cells"][0]["versions"]["onnxruntime"] == "1.20.1"
