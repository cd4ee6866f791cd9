"""A matrix, end to end, on real releases."""

import json
import re
import shlex

import graphs
import numpy as np
import onnx
import pytest
from graphs import PINS, node, value


def test_quick_names_the_release_and_a_second_run_does_nothing(tool):
    first = tool("run", "quick")
    assert first.code == 0
    assert first.statuses() == ["OK", "OK", "OK", "NG", "NG"] * 2
    assert {(cell["stage"], cell["runtime"]) for cell in first.cells if cell["known"]} == {
        ("load", "onnxruntime")
    }
    (finding,) = first.findings
    assert (finding["kind"], finding["package"]) == ("introduced", "onnxsim")
    assert (finding["last_good"], finding["first_bad"], finding["untested"]) == ("0.4.30", "0.4.31", [])
    assert finding["cleared"] == ["onnxruntime"]
    assert max(map(len, first.out.splitlines())) <= 100
    pins = (first.folder / "constraints.txt").read_text().splitlines()
    assert {"onnxsim==0.4.30", "onnxruntime==1.20.0", "numpy==1.26.4"} <= set(pins)

    again = tool("run", "quick", "--json", "--offline")
    assert json.loads(again.out)["steps"]["executed"] == 0
    assert [x["message"] for x in again.cells] == [x["message"] for x in first.cells]


def test_the_printed_commands_work(tool):
    done = tool.run(models=[graphs.chain(tool.folder)], packages=PINS | {"onnxsim": ["0.4.28", "0.4.33"]})
    assert done.code == 1
    assert done.findings[0]["untested"] == ["0.4.30", "0.4.31"]
    repeated = tool(*shlex.split(done.cells[1]["command"])[1:], out="one")
    assert repeated.statuses("onnxsim") == {"0.4.33": "NG"}
    assert "Only a part of the matrix was run" in repeated.words
    assert "recommendation" not in repeated.results
    narrowed = tool(*shlex.split(done.findings[0]["command"])[1:], out="narrowed")
    assert (narrowed.findings[0]["last_good"], narrowed.findings[0]["first_bad"]) == ("0.4.30", "0.4.31")


def test_one_more_release_runs_only_its_simplify_if_it_writes_the_same_bytes(tool):
    models = [graphs.tanh(tool.folder, shape=(7, 3))]
    tool.run(models=models, packages=PINS | {"onnxsim": ["0.4.30"]})
    more = {"models": models, "packages": PINS | {"onnxsim": ["0.4.30", "0.4.31"]}}
    planned = tool.run("--dry-run", **more)
    assert "to run  simplify tanh with onnxsim 0.4.31" in planned.out
    assert "cached  simplify tanh with onnxsim 0.4.30" in planned.out
    assert tool.run(**more).results["steps"]["executed"] == 1


def test_a_dry_run_builds_and_writes_nothing(tool):
    done = tool.with_own_cache()("run", "quick", "--dry-run")
    assert done.code == 0
    assert "10 cells; 0 steps cached" in done.out
    assert "onnxsim: skip, 0.4.28" in done.out
    assert (
        len(done.out.splitlines()) < 25 < len(tool("run", "quick", "--dry-run", "--verbose").out.splitlines())
    )
    assert not list(tool.cache.glob("*/environments/*"))
    assert not done.folder.exists()


def test_a_crash_is_ng_and_both_ends_of_its_window_are_found(tool):
    releases = ["1.15.1", "1.20.1", "1.21.0"]
    done = tool.run(models=[graphs.reciprocal(tool.folder)], packages=PINS | {"onnxruntime": releases})
    assert done.statuses() == ["OK", "NG", "OK"]
    assert (done.cells[1]["stage"], done.cells[1]["message"]) == ("load", "process killed by SIGSEGV")
    assert [x["kind"] for x in done.findings] == ["introduced", "fixed"]
    assert (done.findings[1]["last_bad"], done.findings[1]["first_good"]) == ("1.20.1", "1.21.0")


def test_without_expected_the_oldest_runtime_is_the_reference_and_no_side_is_called_right(tool):
    model = {"path": graphs.padded_pool(tool.folder)["path"]}
    done = tool.run(models=[model], packages=PINS | {"onnxruntime": ["1.20.1", "1.15.1"]})
    assert done.statuses("onnxruntime") == {"1.15.1": "OK", "1.20.1": "NG"}
    assert done.cells[0]["reference"].endswith("unoptimised, under onnxruntime 1.15.1")
    assert "not which side is right" in done.words


def test_what_cannot_be_tried_is_na_with_the_cure(tool):
    done = tool.with_real_index().run(
        models=[graphs.tanh(tool.folder)],
        python=["3.10", "3.5"],
        packages=PINS | {"onnxsim": ["0.4.1", "0.6.1", "0.4.36"]},
    )
    assert done.code == 0
    assert done.statuses() == ["N/A", "N/A", "OK", "N/A", "N/A", "N/A"]
    assert "it has wheels for Python 3.6, 3.7, 3.8, 3.9" in done.cells[0]["message"]
    assert "has no wheel for Python 3.10" in done.cells[1]["message"]
    assert "uv python install 3.5" in done.cells[5]["message"]
    assert {cell["runtime"] for cell in done.cells} == {"onnxruntime"}
    assert done.findings == []


def test_a_package_that_does_not_import_is_not_the_models_fault(tool):
    done = tool.run(models=[graphs.tanh(tool.folder)], packages={"onnxruntime": "1.16.2", "numpy": "2.1.3"})
    assert (done.code, done.statuses()) == (3, ["N/A"])
    assert "does not import" in done.cells[0]["message"]


def test_a_cell_with_no_stage_to_run_is_not_ok(tool):
    done = tool.run(models=[graphs.tanh(tool.folder)], packages=PINS, stages=["export", "simplify"])
    assert (done.code, done.statuses()) == (3, ["N/A"])


def test_a_failed_check_lets_the_later_stages_run(tool):
    model = graphs.build([node("Tanh", ["x"], ["y"])], [value("x", [2])], [value("y", [5])])
    done = tool.run(models=[graphs.save(tool.folder, "m", model)], packages=PINS, stages=["check", "load"])
    assert [(x["stage"], x["status"]) for x in done.cells[0]["stages"]] == [("check", "NG"), ("load", "OK")]
    assert done.cells[0]["stage"] == "check"


def test_an_axis_that_reaches_no_stage_is_not_used_and_never_cleared(tool):
    packages = PINS | {"onnxsim": ["0.4.30", "0.4.31"], "tabulate": ["0.8.10", "0.9.0"]}
    done = tool.run(models=[graphs.chain(tool.folder)], packages=packages)
    assert done.results["unused"] == ["tabulate"]
    assert done.findings[0]["cleared"] == []


def test_latest_and_ranges_see_only_releases_up_to_the_date_but_a_pin_holds(tool):
    packages = PINS | {"onnxsim": [">=0.4.28,<0.4.31", "latest", "0.4.36"], "onnx": "1.17"}
    done = tool.run(
        models=[graphs.chain(tool.folder)], packages=packages, as_of="2023-06-05", stages=["simplify"]
    )
    assert done.statuses("onnxsim") == dict.fromkeys(["0.4.28", "0.4.30", "0.4.31", "0.4.36"], "OK")
    assert done.cells[0]["versions"]["onnx"] == "1.17.0"


def test_an_old_release_gets_the_dependencies_of_its_time(tool):
    done = tool.run(models=[graphs.tanh(tool.folder)], packages={"onnxruntime": "1.16.2"})
    load = done.cells[0]["stages"][0]
    assert (done.statuses(), load["as_of"][:7]) == (["OK"], "2023-11")
    assert done.results["environments"][load["environment"]]["packages"]["numpy"].startswith("1.26")


def test_a_dynamic_axis_is_tried_at_a_second_size(tool):
    nodes = [
        node("Split", ["x"], ["first", "second"], "/Split", split=[1, 1]),
        node("Add", ["first", "second"], ["y"]),
    ]
    model = graphs.build(nodes, [value("x", ["batch", "width"])], [value("y", [1, "width"])], opset=11)
    entry = graphs.save(tool.folder, "traced", model) | {
        "shapes": [{"x": [2, 3]}, {"x": [2, 6]}, {"x": [4, 3]}]
    }
    done = tool.run(models=[entry, graphs.tanh(tool.folder, shape=("n", "m"))], packages=PINS)
    assert [x["status"] for x in done.cells[0]["shapes"]] == ["OK", "OK", "NG"]
    assert [x["shapes"]["x"] for x in done.cells[1]["shapes"]] == [[1, 16], [2, 16], [1, 32]]
    (finding,) = done.findings
    assert (finding["kind"], finding["package"]) == ("never_worked", None)
    assert "The batch axis of x is declared dynamic but runs only at 2" in done.words


def test_inputs_of_every_type_are_made_up_and_compared(tool):
    kinds = [*range(1, 14), 16, 17, 19, 21, 22]
    nodes = [node("Identity", [f"x{k}"], [f"y{k}"]) for k in kinds if k < 21]
    nodes += [node("DequantizeLinear", [f"x{k}", "scale"], [f"y{k}"]) for k in (21, 22)]
    models = []
    for number, kind in enumerate(kinds):
        ends = [value(f"x{kind}", ["n", 3], kind)], [value(f"y{kind}", ["n", 3], kind if kind < 21 else 1)]
        models.append(
            graphs.save(
                tool.folder, f"t{kind}", graphs.build([nodes[number]], *ends, 21, 10, scale=np.float32(1))
            )
        )
    lookup = [node("Gather", ["table", "ids"], ["rows"]), node("Mul", ["rows", "gain"], ["y"])]
    ends = [value("ids", ["batch", "length"], 7), value("gain", [])], [value("y", ["batch", "length", 2])]
    models.append(graphs.save(tool.folder, "lookup", graphs.build(lookup, *ends, table=graphs.numbers(3, 2))))
    done = tool.run(models=models, packages={"onnxruntime": "1.21.0", "numpy": "1.26.4"})
    assert {cell["model"]: cell["message"] for cell in done.cells if cell["status"] != "OK"} == {}


def test_a_model_that_draws_random_numbers_is_not_called_wrong(tool):
    nodes = [node("Identity", ["x"], ["same"]), node("RandomNormalLike", ["same"], ["noise"])]
    nodes.append(node("Add", ["x", "noise"], ["y"]))
    model = graphs.save(tool.folder, "noisy", graphs.build(nodes, [value("x", [8])], [value("y", [8])]))
    done = tool.run(models=[model], packages=PINS | {"onnxsim": ["skip", "0.4.36"]})
    assert [(cell["status"], cell["stage"]) for cell in done.cells] == [("OK", None), ("N/A", "compare")]


def test_a_known_failure_hides_no_other(tool):
    model = graphs.chain_model()
    model.graph.output[0].CopyFrom(value("y", [9, 9, 9, 9]))
    matrix = {
        "models": [
            graphs.save(tool.folder, "m", model, {"x": graphs.numbers(4, 9)}, {"y": graphs.numbers(1, 6, 6)})
        ],
        "packages": PINS,
        "stages": ["check", "compare"],
    }
    assert tool.run(**matrix, known=[{"stage": "check"}]).code == 1
    assert tool.run(**matrix, known=[{"stage": "check"}, {"stage": "compare"}]).code == 0


def test_a_simplifier_that_never_ran_is_not_cleared(tool):
    packages = PINS | {"onnxruntime": ["1.15.1", "1.20.1"], "onnxsim": ["skip", "0.4.36"]}
    done = tool.run(models=[graphs.reciprocal(tool.folder)], packages=packages, stages=["load"])
    assert (done.findings[0]["cleared"], done.results["unused"]) == ([], ["onnx", "onnxsim"])


def test_external_data_and_a_part_between_two_tensors(tool):
    nodes = [node("MatMul", ["x", "w"], ["features"]), node("MatMul", ["features", "head"], ["y"])]
    head = graphs.numbers(40, 30)
    model = graphs.build(
        nodes, [value("x", [1, 40])], [value("y", [1, 30])], w=graphs.numbers(40, 40), head=head
    )
    (tool.folder / "weights").mkdir()
    onnx.save(model, tool.folder / "big.onnx", save_as_external_data=True, location="weights/all.bin")
    np.savez(tool.folder / "in.npz", features=np.ones((1, 40)))
    np.savez(tool.folder / "out.npz", y=head.sum(axis=0, keepdims=True))
    part = {
        "path": "big.onnx",
        "name": "head",
        "between": {"inputs": ["features"]},
        "inputs": "in.npz",
        "expected": "out.npz",
    }
    matrix = {"models": ["big.onnx", part], "packages": PINS | {"onnxsim": ["skip", "0.4.36"]}}
    assert tool.run(**matrix, stages=["simplify", "check", "compare"]).statuses() == ["OK"] * 4
    data = tool.folder / "weights" / "all.bin"
    data.write_bytes(bytes(data.stat().st_size))
    assert tool.run(**matrix).statuses()[2:] == ["NG", "NG"]


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("onnxslim", "0.1.43"),
        ("onnxoptimizer", "0.3.13"),
        ("polygraphy", "0.49.9"),
        ("onnx-simplifier", "0.4.30"),
    ],
)
def test_another_simplifier_is_one_more_column(tool, name, version):
    nodes = [node("Identity", ["w"], ["same"]), node("Add", ["x", "same"], ["y"])]
    model = graphs.save(
        tool.folder, "m", graphs.build(nodes, [value("x", [2])], [value("y", [2])], w=graphs.numbers(2))
    )
    done = tool.run(models=[model], packages=PINS | {"onnxsim": ["skip", "0.4.36"], name: ["skip", version]})
    assert [(x["versions"]["onnxsim"], x["versions"][name], x["status"]) for x in done.cells] == [
        ("skip", "skip", "OK"), ("0.4.36", "skip", "OK"), ("skip", version, "OK"),
    ]  # fmt: skip
    assert done.cells[2]["stages"][0]["output"] != done.cells[2]["source"]


def test_where_no_set_is_whole_a_tried_workaround_is_named(tool):
    done = tool.run(
        models=[graphs.chain(tool.folder), graphs.tanh(tool.folder)], packages=PINS | {"onnxsim": "0.4.36"}
    )
    best = done.results["recommendation"]["sets"][0]
    assert best["breaks"] == ["chain"]
    assert best["workaround"]["options"] == {"skipped_optimizers": ["eliminate_consecutive_idempotent_ops"]}


def test_init_writes_a_matrix_that_runs_and_never_overwrites(tool):
    (tool.folder / "requirements.txt").write_text("onnx==1.17.0\nonnxruntime==1.20.1\nonnxsim==0.4.36\n")
    tool.env = {key: text for key, text in tool.env.items() if key not in ("VIRTUAL_ENV", "CONDA_PREFIX")}
    assert "from requirements.txt" in tool("init").out
    matrix = tool.folder / "matrix.yaml"
    assert "onnxruntime: [1.20.1, latest]" in matrix.read_text()
    dated = re.sub(r"# as_of: .*", "as_of: 2024-12-04", matrix.read_text())
    matrix.write_text(re.sub(r'python: ".*"', 'python: "3.10"', dated))
    assert tool("run").statuses("onnxsim") == {"skip": "OK", "0.4.36": "NG"}
    assert tool("init").code == 2


def test_the_advice_says_not_to_simplify_where_only_the_other_environment_does(tool):
    plain = "".join(f"{name}=={version}\n" for name, version in PINS.items())
    (tool.folder / "a.txt").write_text(plain)
    (tool.folder / "b.txt").write_text(plain + "onnxsim==0.4.31\n")
    done = tool.run(
        models=["reshape_chain"],
        environments={"A": {"freeze": "a.txt"}, "B": {"freeze": "b.txt"}},
        known=[{"stage": "load", "when": {"onxsim": "0.4.31"}}],
    )
    assert (done.code, done.statuses()) == (1, ["OK", "NG"])
    assert "no onnxsim" in done.results["recommendation"]["words"]
    assert "fits no cell, since none has a version of onxsim" in done.words
