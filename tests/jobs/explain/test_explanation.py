import json
import os
import subprocess

import graphs
import numpy as np
import onnx
import uv
from graphs import PINS, node, value, with_flags
from helpers import python_of

PASS = "eliminate_consecutive_idempotent_ops"


def test_the_pass_the_workarounds_the_difference_and_a_folder_that_stands_alone(tool):
    graphs.chain(tool.folder, padding=30)
    done = tool("explain", "chain.onnx", *with_flags(onnxsim="0.4.36"))
    results = done.results
    (explanation,) = results["explanations"]
    assert (done.code, done.cells[0]["stage"], explanation["stage"], explanation["culprits"]) == (
        0,
        "load",
        "simplify",
        [PASS],
    )
    assert [x["options"] for x in results["workarounds"]] == [
        {"skipped_optimizers": [PASS]},
        {"perform_optimization": False},
        {"skip": True},
    ]
    assert {x["for_cell"] for x in results["workarounds"]} == {explanation["cell"]}
    assert explanation["signature"] == done.cells[0]["signature"]
    assert explanation["difference"]["changes"][0].startswith("Gone: Reshape Lift")
    assert (
        "in front of Reshape Split (shape 1×4×9, constant [0, -1, 6])"
        in explanation["difference"]["changes"][0]
    )

    reduced = onnx.load(done.folder / results["reduced"])
    onnx.checker.check_model(reduced, full_check=True)
    assert [x.name for x in reduced.graph.node if x.op_type == "Reshape"] == ["Lift", "Split"]
    assert len(reduced.graph.node) <= 3
    script = subprocess.run(
        [
            uv.find_uv_bin(),
            "run",
            "--no-project",
            "-p",
            python_of(tool, "3.10").path,
            done.folder / "bug-report" / "repro.py",
        ],
        capture_output=True,
        text=True,
        env={k: v for k, v in os.environ.items() if k != "VIRTUAL_ENV"},
    )
    assert script.returncode == 1
    assert "Dimension could not be inferred" in script.stderr

    matrix = f'python: "3.10"\nmodels: [chain.onnx]\npackages: {PINS | {"onnxsim": "0.4.36"}}\n'
    (tool.folder / "cured.yaml").write_text(matrix + results["workarounds"][0]["yaml"])
    assert tool("run", "cured.yaml", out="cured").statuses() == ["OK"]


def test_wrong_numbers_are_traced_to_an_optimiser_and_a_tensor(tool):
    options = {"compare": {"outputs": {"y": {"atol": 1e-5}}}}  # The reduced model has no such output.
    matrix = {"models": [graphs.padded_pool(tool.folder)], "packages": PINS, "options": options}
    planned = json.loads(tool.run("--dry-run", "--json", **matrix).out)
    done = tool("explain", "matrix.yaml", "--cell", planned["cells"][0]["id"])
    (explanation,) = done.results["explanations"]
    assert (explanation["stage"], explanation["culprits"]) == ("load", ["Pad_Fusion"])
    assert (explanation["first_wrong_tensor"], explanation["reduced_nodes"]) == ("pooled", 2)
    assert "The lowest optimisation level that fails is basic." in explanation["details"]
    assert "repeats the failure" in done.words


def test_a_crash_reduces_too(tool):
    graphs.reciprocal(tool.folder)
    done = tool("explain", "reciprocal.onnx", *with_flags())
    assert done.results["workarounds"][0]["options"] == {"disabled_optimizers": ["DivMulFusion"]}
    assert "repeats the failure" in done.words


def test_where_nothing_helps_it_says_so_and_keeps_the_users_weights_out(tool):
    secret = graphs.numbers(300, 300)
    nodes = [node("Tanh", ["x"], ["t"]), node("MatMul", ["t", "w"], ["y"], "Product")]
    graphs.save(
        tool.folder, "bad", graphs.build(nodes, [value("x", [1, 7])], [value("y", [1, 300])], w=secret)
    )
    done = tool("explain", "bad.onnx", *with_flags())
    assert done.results["explanations"][0]["node"]["name"] == "Product"
    assert done.results["workarounds"] == []
    assert "No workaround was found" in done.words
    assert "turn off the runtime's optimisations: NG" in done.words
    assert (done.folder / done.results["reduced"]).stat().st_size < 100_000
    assert not np.array_equal(np.load(done.folder / "bug-report" / "inputs.npz")["w"], secret)


def test_a_fault_that_needs_the_users_inputs_goes_to_the_private_folder_and_stays_there(tool):
    lookup = node("Gather", ["table", "ids"], ["y"], doc_string="/home/me/secret.py")
    model = graphs.build(
        [lookup], [value("ids", [4], 7)], [value("y", [4], 3)], table=np.int8(range(50, 120))
    )
    graphs.save(tool.folder, "m", model, {"ids": np.array([5, 61, 7001, 8])})
    flags = "--inputs", "m-inputs.npz", *with_flags()
    done = tool("explain", "m.onnx", *flags)
    assert (done.results["reduced"], "repeats the failure" in done.words) == (
        "bug-report-private/model.onnx",
        True,
    )
    assert b"secret" not in (done.folder / done.results["reduced"]).read_bytes()
    for folder in (done.folder, tool("report", "out", out="copy").folder):
        assert [x.name for x in folder.glob("bug-*")] == ["bug-report-private"]

    model.graph.node[0].attribute.append(onnx.helper.make_attribute("axis", 3))  # Now any values fail.
    graphs.save(tool.folder, "m", model)
    done = tool("explain", "m.onnx", *flags)
    assert [x.name for x in done.folder.glob("bug-*")] == ["bug-report"]
    assert bytes(range(50, 60)) not in (done.folder / "bug-report" / "model.onnx").read_bytes()
    assert 7001 not in np.load(done.folder / "bug-report" / "inputs.npz")["ids"]


def test_a_model_that_is_ok_has_nothing_to_explain(tool):
    done = tool("explain", graphs.tanh(tool.folder)["path"], *with_flags())
    assert (done.code, done.statuses()) == (1, ["OK"])
    assert "nothing to explain" in done.words


def test_a_range_of_a_simplifier_simplifies_with_its_newest_release(tool):
    done = tool(
        "explain", graphs.chain(tool.folder)["path"], *with_flags(), "--with", "onnxsim>0.4.28,<0.4.33"
    )
    assert done.statuses("onnxsim") == {"0.4.31": "NG"}


def test_a_fault_that_needs_an_unknown_rank_still_reduces(tool):
    """As in the real detectors: the dropped Reshape leaves its input recorded as a scalar."""
    nodes = [
        node("Reshape", ["x", "wanted"], ["t0"]),
        *(node("Neg", [f"t{n}"], [f"t{n + 1}"]) for n in range(30)),
    ]
    nodes += [
        node("Reshape", ["t30", "flat"], ["rows"], "First"),
        node("Reshape", ["rows", "split"], ["boxes"], "Second"),
    ]
    nodes.append(node("Abs", ["boxes"], ["y"]))
    model = graphs.build(
        nodes,
        [value("x", [24]), value("wanted", ["rank"], 7)],
        [value("y", [None] * 3)],
        opset=11,
        flat=[1, -1, 12],
        split=[-1, 3, 4],
    )
    entry = graphs.save(tool.folder, "m", model, {"x": graphs.numbers(24), "wanted": np.array([2, 12])})
    done = tool("explain", "m.onnx", "--inputs", entry["inputs"], *with_flags(onnxsim="0.4.36"))
    (explanation,) = done.results["explanations"]
    assert (explanation["culprits"], explanation["reduced_nodes"] <= 5) == ([PASS], True)
    assert any("is recorded to give scalar" in change for change in explanation["difference"]["changes"])


def test_a_reproducer_keeps_the_users_expected_outputs(tool):
    model = graphs.build([node("Neg", ["x"], ["y"])], [value("x", [3])], [value("y", [3])])
    graphs.save(tool.folder, "m", model, {"x": graphs.numbers(3)}, {"y": graphs.numbers(3)})
    done = tool("explain", "m.onnx", "--inputs=m-inputs.npz", "--expected=m-expected.npz", *with_flags())
    folder = done.folder / "bug-report-private"
    assert np.array_equal(np.load(folder / "expected.npz")["y"], graphs.numbers(3))
    assert "repeats the failure" in done.words
    assert "it was not seen to pass" in (folder / "README.md").read_text()


def test_a_fault_in_value_info_reduces(tool):
    nodes = [node("Neg", [f"t{n - 1}" if n else "x"], [f"t{n}"]) for n in range(6)]
    model = graphs.build(nodes, [value("x", [3])], [value("t5", [3])])
    model.graph.value_info.append(value("t2", [3], onnx.TensorProto.INT64))
    done = tool("explain", graphs.save(tool.folder, "m", model)["path"], *with_flags())
    assert (done.results["explanations"][0]["reduced_nodes"], "repeats the failure" in done.words) == (
        1,
        True,
    )
