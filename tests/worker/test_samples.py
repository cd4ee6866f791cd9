"""Inputs and expected outputs, in the files that people have."""

import base64
import io
import json

import graphs
import numpy as np
import onnx
import pytest
from graphs import node, value
from onnx import helper, numpy_helper

from harness.worker import tensors
from harness.worker.outputs import precision
from harness.worker.protocol import BadInput, Task
from harness.worker.tasks.prepare import prepare

A, B = graphs.numbers(2, 3), graphs.numbers(2, 3) * 2
SUB = graphs.build([node("Sub", ["a", "b"], ["y"])], [value(x, [2, 3]) for x in "ab"], [value("y", [2, 3])])


def prepared(folder, model, **given):
    """For each sample, its inputs and its expected outputs."""
    onnx.save(model, folder / "m.onnx")
    paths = {f"{key}:{n}": str(folder / name) for key in given for n, name in enumerate(given[key])}
    description = {"inputs": {"model": str(folder / "m.onnx"), **paths}, "options": {"files": given}}
    prepare(task := Task(str(folder), description))

    def load(name):
        path = folder / "out" / name / tensors.FILENAME
        return tensors.load(str(path)) if path.exists() else None

    return [(load(f"inputs{n}"), load(f"expected{n}")) for n in range(len(task.details["cases"]))]


def as_polygraphy(array):
    np.save(content := io.BytesIO(), array)
    return {"array": base64.b64encode(content.getvalue()).decode(), "polygraphy_class": "ndarray"}


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "set").mkdir()
    for name, numbered, array in (("a", "input_0", A), ("b", "input_1", B), ("y", "output_0", A - B)):
        np.save(tmp_path / name, array.astype("f8"))
        onnx.save_tensor(numpy_helper.from_array(array), tmp_path / "set" / f"{numbered}.pb")
    (tmp_path / "in.json").write_text(
        json.dumps([{"a": as_polygraphy(A), "b": as_polygraphy(B)}] * 2), "utf-16"
    )
    results = {"lst": [["onnxrt", [{"outputs": {"y": {"values": as_polygraphy(A - B)}}}] * 2]]}
    (tmp_path / "out.json").write_text(json.dumps(results))
    return tmp_path


@pytest.mark.parametrize(
    ("given", "count"),
    [
        ({"inputs": ["set"]}, 1),
        ({"inputs": ["set/input_1.pb", "set/input_0.pb"], "expected": ["set/output_0.pb"]}, 1),
        ({"inputs": ["b.npy", "a.npy"], "expected": ["y.npy"]}, 1),
        ({"inputs": ["in.json"], "expected": ["out.json"]}, 2),
    ],
)
def test_every_format_gives_the_same_values(saved, given, count):
    found = prepared(saved, SUB, **given)
    np.testing.assert_equal(found, [({"a": A, "b": B}, {"y": A - B})] * count)
    assert {x.dtype.name for side in found[0] for x in side.values()} == {"float32"}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"inputs": ["a.npy"]}, "no array for the input 'b'"),
        ({"inputs": ["in.json"], "expected": ["y.npy"]}, "number of samples is 1, but `inputs` has 2"),
        ({"inputs": ["set"], "expected": ["z.npz"]}, r"z\.npz: the model has no output 'z'; it has y"),
        ({"inputs": ["cut.json"]}, r"cut\.json:2: broken JSON"),
        ({"inputs": ["cut.pb"]}, r"cut\.pb: it is truncated"),
    ],
)
def test_a_mistake_is_named(saved, given, words):
    np.savez(saved / "z", z=A)
    (saved / "cut.json").write_text('[{"a":\n')
    (saved / "cut.pb").write_bytes((saved / "set" / "input_0.pb").read_bytes()[:-3])
    with pytest.raises(BadInput, match=words):
        prepared(saved, SUB, **given)


def test_sequences_are_read_from_a_pb_a_stack_or_numbered_arrays(tmp_path):
    kind = helper.make_sequence_type_proto(helper.make_tensor_type_proto(1, None))
    model = graphs.build([node("Identity", ["x"], ["y"])], *([helper.make_value_info(x, kind)] for x in "xy"))
    (tmp_path / "x.pb").write_bytes(numpy_helper.from_list([A, B]).SerializeToString())
    np.savez(tmp_path / "stack", x=[A, B])
    np.savez(tmp_path / "items", **{"x[1]": B, "x[0]": A})
    found = prepared(tmp_path, model, inputs=["x.pb", "stack.npz", "items.npz"])
    np.testing.assert_equal(found, [({"x": [A, B]}, None)] * 3)


@pytest.mark.parametrize(
    ("nodes", "lowest"),
    [
        ([node("Cast", ["half"], ["w"], to=1), node("Mul", ["x", "w"], ["y"])], "float32"),
        (
            [node("Cast", ["x"], ["h"], to=10), node("Exp", ["h"], ["e"]), node("Cast", ["e"], ["y"], to=1)],
            "float16",
        ),
        ([node("DequantizeLinear", ["q", "x"], ["w"]), node("MatMul", ["x", "w"], ["y"])], "int8"),
        ([node("MatMulInteger", ["q", "q"], ["y"])], "int8"),
    ],
)
def test_the_precision_is_what_the_graph_computes_in(nodes, lowest):
    model = graphs.build(nodes, [value("x", [1])], [value("y", [1])], half=np.float16(1), q=np.int8(1))
    assert precision.of_graph(model.graph) == lowest
