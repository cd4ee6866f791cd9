"""Chains of transforms, on real releases of their tools."""

import graphs
import numpy as np
import onnx
import pytest
from graphs import PINS, node, numbers, value
from helpers import ends

DAY = {"as_of": "2024-12-04"}
RENAME = """\
import onnx
OPTIONS = {"scale": 1.0}
def transform(source, target, scale):
    model = onnx.load(source)
    for tensor in model.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * scale, tensor.name))
    onnx.save(onnx.compose.add_prefix(model, "new_"), target)
"""


def dense(folder, shapes_recorded=False):
    """Two layers, the first with its weights transposed."""
    nodes = [
        node("Gemm", ["x", "w1", "b"], ["h"], "first", transB=1),
        node("Relu", ["h"], ["r"], "relu"),
        node("MatMul", ["r", "w2"], ["y"], "second"),
    ]
    weights = {"w1": numbers(24, 16), "b": numbers(24), "w2": numbers(24, 8)}
    model = graphs.build(nodes, [value("x", [4, 16])], [value("y", [4, 8])], **weights)
    if shapes_recorded:
        model.graph.value_info.append(value("w1", [24, 16]))
    return graphs.save(folder, "dense", model)


def kept(done, at=0):
    return onnx.load(done.folder / done.cells[at]["model_file"])


def operators(model):
    return {x.op_type for x in model.graph.node}


def test_every_transform_does_its_work_and_raises_no_alarm(tool):
    (tool.folder / "rename.py").write_text(RENAME)
    chains = {
        "dynamic": ["quantize_dynamic"],
        "static": ["quantize_static"],
        "half": ["float16"],
        "script": ["onnxscript_optimize"],
        "opset": ["infer_shapes", "convert_opset", "strip_shapes"],
        "twice": ["infer_shapes", "strip_shapes", "infer_shapes"],
        "cut": ["cut"],
        "own": ["rename.py"],
    }
    models = [
        dense(tool.folder) | {"name": x, "stages": [*stages, "compare"]} for x, stages in chains.items()
    ]
    options = {"convert_opset": {"opset": 17}, "cut": {"inputs": "h", "outputs": "r"}}
    done = tool.run("--keep-models", models=models, packages=PINS, options=options, **DAY)
    assert done.statuses() == ["OK"] * len(chains), done.out
    made = {name: kept(done, at) for at, name in enumerate(chains)}
    assert ("MatMulInteger" in operators(made["dynamic"]), "QuantizeLinear" in operators(made["static"])) == (
        True,
        True,
    )
    assert made["half"].graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    assert (made["opset"].opset_import[0].version, len(made["opset"].graph.value_info)) == (17, 0)
    assert (len(made["twice"].graph.value_info), operators(made["cut"])) == (2, {"Relu"})
    assert made["own"].graph.output[0].name == "new_y"
    assert done.cells[4]["stages"][0]["step"] == done.cells[5]["stages"][0]["step"]
    assert all("distance from the original" in " ".join(x["notes"]) for x in done.cells[:3])


def test_the_users_transform_is_blamed_by_explain_and_its_script_repeats_it(tool):
    (tool.folder / "rename.py").write_text(RENAME.replace('onnx.compose.add_prefix(model, "new_")', "model"))
    flags = "--stages=rename.py,infer_shapes,compare", "--option=rename.scale=2", "--as-of=2024-12-04"
    done = tool("explain", dense(tool.folder)["path"], *graphs.with_flags(), *flags)
    assert (done.code, done.results["explanations"][0]["stage"]) == (0, "rename")
    assert "and repeats the failure" in done.words


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        ({"stages": ["quantise_dynamic"]}, "did you mean quantize_dynamic"),
        ({"options": {"quantize_dynamic": {"weight_typ": "QInt8"}}}, "did you mean weight_type"),
        ({"stages": ["rename.py"], "options": {"rename": {"scal": 2}}}, "did you mean scale"),
        ({"stages": ["float16", "float16"], "options": {"float16_2": {"keep_io": 1}}}, "keep_io_types"),
        ({"stages": ["convert_opset"]}, "needs the option opset"),
        ({"stages": ["absent.py"]}, "absent.py does not exist"),
    ],
)
def test_a_misspelt_stage_or_option_is_refused(tool, matrix, words):
    (tool.folder / "rename.py").write_text(RENAME)
    done = tool.run(models=[dense(tool.folder)], **matrix)
    assert (done.code, words in done.err, "matrix.yaml:" in done.err) == (2, True, True), done.err


def test_an_option_that_a_release_lacks_is_not_tested(tool):
    options = {"quantize_dynamic": {"optimize_model": False}}
    packages = {"onnxruntime": ["1.15.1", "1.20.1"], "numpy": "1.26.4"}
    done = tool.run(
        models=[dense(tool.folder)], stages=["quantize_dynamic"], packages=packages, options=options
    )
    assert (done.statuses(), "has no option optimize_model" in done.cells[1]["message"]) == (
        ["OK", "N/A"],
        True,
    )


def test_the_quantiser_is_blamed_and_stripping_the_shapes_cures_it(tool):
    model = dense(tool.folder, shapes_recorded=True)
    packages = {"onnxruntime": ["1.16.3", "1.17.0"], "onnx": "1.16.2", "numpy": "1.26.4"}
    done = tool.run(models=[model], stages=["quantize_dynamic", "compare"], packages=packages, **DAY)
    (found,) = done.findings
    assert (ends(found), found["at_fault"]) == (
        ("introduced", "onnxruntime", "1.16.3", "1.17.0"),
        ["quantize_dynamic"],
    )
    explained = tool("explain", "matrix.yaml", "--cell", done.cells[1]["id"])
    ways = [x["yaml"] for x in explained.results["workarounds"]]
    assert "stages: [strip_shapes, quantize_dynamic, load, run, compare]" in ways


def test_a_lossy_release_may_get_better_but_not_clearly_worse(tool, index):
    for version, error in (("1", 1.2), ("2", 1.0), ("3", 1.5)):
        source = f"""
import sys, types, onnx
def convert_float_to_float16(model):
    last = model.graph.initializer[-1]
    last.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(last) * {error}, last.name))
    return model
sys.modules[__name__ + ".float16"] = sys.modules[__name__]
"""
        index.publish("onnxconverter-common", f"9{version}", source=source)
    packages = PINS | {"onnxconverter-common": ["91", "92", "93"]}
    matrix = {"models": [dense(tool.folder)], "stages": ["float16", "compare"], "packages": packages, **DAY}
    done = tool.run(**matrix)
    assert (done.statuses(), ends(done.findings[0])[2:]) == (["OK", "OK", "NG"], ("92", "93"))
    assert "It lies 50% from the original, and the reference 20%." in done.cells[2]["message"]
    stated = tool.run("--model", "dense", "--option", "compare.rtol=0.01", **matrix)
    assert stated.statuses() == ["OK", "NG", "NG"]


def test_a_lossy_regression_is_explained_against_the_good_release(tool, index):
    for version, error in (("91", 1.1), ("92", 1.5)):
        source = f"""
import sys, onnx
def convert_float_to_float16(model, op_block_list=(), node_block_list=()):
    kept = "Mul" in op_block_list or "second" in node_block_list
    for x in (x for x in model.graph.initializer if x.name == "b" and not kept):
        x.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(x) * {error}, x.name))
    return model
float16 = sys.modules[__name__ + ".float16"] = sys.modules[__name__]
"""
        index.publish("onnxconverter-common", version, source=source)
    nodes = [node("Mul", ["x", "a"], ["t"], "first"), node("Mul", ["t", "b"], ["y"], "second")]
    model = graphs.build(nodes, [value("x", [3])], [value("y", [3])], a=numbers(3), b=numbers(3) + 1)
    states = "--good=onnxconverter-common==91", "--bad=onnxconverter-common==92", "--stages=float16,compare"
    states += ("--option=compare.rtol=0.01",)  # The remedy must then change the reference too.
    done = tool(
        "bisect", graphs.save(tool.folder, "m", model)["path"], *states, *graphs.with_flags(), "--explain"
    )
    (found,) = done.results["explanations"]
    assert (found["node"]["name"], found["difference"]["good"]) == ("second", "onnxconverter-common 91")
    assert {"node_block_list": ["second"]} in [x["options"] for x in done.results["workarounds"]]
    assert "repeats the failure. It passes under onnxconverter-common 91" in done.words
    assert (done.folder / "bug-report" / "measure" / "tasks" / "compare.py").exists()


def test_onnxslims_options_take_effect_on_an_old_and_a_new_release(tool):
    nodes = [node("Neg", ["c"], ["n"]), node("Add", ["x", "n"], ["y"])]
    model = graphs.save(
        tool.folder, "m", graphs.build(nodes, [value("x", [3])], [value("y", [3])], c=numbers(3))
    )
    models = [model | {"name": "folded"}, model | {"options": {"simplify": {"skip_constant_folding": True}}}]
    packages = PINS | {"onnxslim": ["0.1.34", "0.1.62"]}
    done = tool.run("--keep-models", models=models, stages=["simplify"], packages=packages, **DAY)
    assert ["Neg" in operators(kept(done, at)) for at in range(4)] == [False, False, True, True]


def test_explain_finds_onnxslims_fusion_pattern(tool):
    nodes = [
        node("Gemm", ["x", "w", "b"], ["g"], transB=1),
        node("Reshape", ["g", "shape"], ["r"]),
        node("Mul", ["r", "m"], ["y"]),
    ]
    constants = {"w": numbers(6, 4), "b": numbers(6), "m": numbers(6), "shape": np.array([1, 2, 6])}
    model = graphs.build(nodes, [value("x", [2, 4])], [value("y", [1, 2, 6])], **constants)
    path = graphs.save(tool.folder, "m", model)["path"]
    done = tool("explain", path, *graphs.with_flags(onnxslim="0.1.62"), "--as-of=2024-12-04")
    assert done.results["explanations"][0]["culprits"] == ["FusionGemmMul"]


def test_other_runtimes_agree_and_name_the_operator_that_they_lack(tool):
    odd = graphs.build([node("Det", ["x"], ["y"])], [value("x", [3, 2, 2])], [value("y", [3])])
    models = [dense(tool.folder), graphs.save(tool.folder, "odd", odd)]
    packages = PINS | {"openvino": "2024.5.0", "opencv-python-headless": "4.10.0.84"}
    done = tool.run(models=models, runtimes=["onnxruntime", "openvino", "opencv"], packages=packages, **DAY)
    assert [x["runtime"] for x in done.cells[:3]] == ["onnxruntime", "openvino", "opencv"]
    assert done.statuses() == ["OK"] * 4 + ["NG"] * 2, done.out
    assert "runtime onnxruntime openvino opencv" in done.words
    assert [x["message"].split("\n")[0].split()[-1] for x in done.cells[4:]] == ["Det", "Det"]
    assert not any("openvino-telemetry" in x["packages"] for x in done.results["environments"].values())
    assert {x["runtime"] for x in tool.run(models=models[:1], packages=packages, **DAY).cells} == {
        "onnxruntime"
    }


def test_openvino_gets_the_right_inputs_where_it_drops_one_and_renames_another(tool):
    nodes = [node("Dropout", ["b"], ["kept"]), node("Sub", ["kept", "c"], ["y"])]
    model = graphs.build(nodes, [value(name, [3]) for name in ("unused", "b", "c")], [value("y", [3])])
    inputs = {"unused": numbers(3), "b": 5 * numbers(3), "c": 2 * numbers(3)}
    models = [graphs.save(tool.folder, "m", model, inputs, {"y": 3 * numbers(3)})]
    done = tool.run(models=models, runtimes=["openvino"], packages=PINS | {"openvino": "2024.5.0"}, **DAY)
    assert (done.statuses(), done.cells[0]["stages"][-1]["stage"]) == (["OK"], "compare")


@pytest.mark.parametrize("runtime", ["openvino==2024.5.0", "opencv-python-headless==4.10.0.84"])
def test_each_runtime_has_a_reproducer(tool, runtime):
    odd = graphs.build([node("Det", ["x"], ["y"])], [value("x", [3, 2, 2])], [value("y", [3])])
    flags = "--runtime", runtime.replace("-", "=").partition("=")[0], "--with", runtime, "--as-of=2024-12-04"
    done = tool("explain", graphs.save(tool.folder, "odd", odd)["path"], *graphs.with_flags(), *flags)
    assert "and repeats the failure" in done.words


def test_session_options_reach_onnxruntime(tool):
    def status(**session):
        matrix = {"models": [graphs.padded_pool(tool.folder)], "packages": PINS}
        return tool.run(options={"load": {"session": session}}, **matrix).statuses()

    assert status(graph_optimization_level="ORT_DISABLE_ALL") == ["OK"]
    assert status(**{"optimization.disable_specified_optimizers": "Pad_Fusion"}) == ["OK"]
    assert (status(enable_mem_pattern=False), status(no_such=1)) == (["NG"], ["N/A"])


def test_a_library_of_custom_operators_serves_the_reference_too(tool):
    nodes = [node("NegPos", ["x"], ["neg", "pos"], domain="ai.onnx.contrib")]
    model = graphs.build(nodes, [value("x", [3])], [value("neg", [3]), value("pos", [3])])
    model.opset_import.add(domain="ai.onnx.contrib", version=1)
    matrix = {"models": [graphs.save(tool.folder, "m", model)], "packages": PINS, **DAY}
    by_package = tool.run(options={"load": {"custom_ops": "onnxruntime-extensions"}}, **matrix)
    assert (by_package.statuses(), by_package.cells[0]["stages"][-1]["stage"]) == (["OK"], "compare")
    library = next(
        tool.cache.glob("v1/environments/*/lib/*/site-packages/onnxruntime_extensions/_extensions_pydll*.so")
    )
    assert tool.run(options={"load": {"custom_ops": str(library)}}, **matrix).statuses() == ["OK"]
    assert tool.run(options={"load": {"custom_ops": "m.onnx"}}, **matrix).statuses() == ["N/A"]


def test_a_conversion_that_overflows_is_never_ok_and_a_misspelt_output_is_refused(tool):
    model = graphs.build(
        [node("Mul", ["x", "w"], ["y"])], [value("x", [9])], [value("y", [9])], w=9e3 * numbers(9)
    )
    model.graph.node.extend([node("Mul", ["y", "w"], ["z"])])
    model.graph.output[0].name = "z"
    models = [
        graphs.save(tool.folder, "real", model, {"x": numbers(9)}),
        graphs.save(tool.folder, "made", model),
    ]
    done = tool.run(models=models, stages=["float16", "compare"], packages=PINS, **DAY)
    assert done.statuses() == ["NG", "N/A"]
    assert "against the original model, 9 elements are infinite" in done.cells[0]["message"]
    refused = tool.run(
        models=models[:1], packages=PINS, options={"compare": {"outputs": {"Z": {"atol": 0}}}}, **DAY
    )
    assert (refused.code, "matrix.yaml:" in refused.err, "outputs are z" in refused.err) == (2, True, True)
