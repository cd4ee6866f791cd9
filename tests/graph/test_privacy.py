import graphs
import numpy as np
import onnx
from graphs import node, value
from onnx import helper, numpy_helper

from harness.graph import privacy

SECRETS = [np.random.RandomState(n).uniform(5, 100, 6) for n in range(7)]


def constant(name, array):
    return node("Constant", [], [name], value=numpy_helper.from_array(array))


def test_weights_and_notes_go_wherever_they_lie_and_shapes_stay():
    floats = [x.astype("f4") for x in SECRETS]
    branch = helper.make_graph(
        [constant("inner", floats[0])], "b", [], [value("inner", [6])], doc_string="/home/me"
    )
    nodes = [
        node("If", ["flag"], ["a"], then_branch=branch, else_branch=branch),
        constant("b", floats[1]),
        node("Scaler", ["x"], ["c"], domain="ai.onnx.ml", scale=floats[2].tolist()),
        node("LabelEncoder", ["x"], ["d"], domain="ai.onnx.ml", values_strings=["/home/me", "you"]),
        node("Own", ["x"], ["e"], domain="local", doc_string="/home/me"),
        node("Concat", ["rows", "columns"], ["shape"], axis=0),
        node("Sum", ["a", "b", "c", "d", "e", "bytes", "bias", "half"], ["sum"]),
        node("Reshape", ["sum", "shape"], ["y"]),
    ]
    weights = {
        "bytes": SECRETS[3].astype("i1"),
        "bias": SECRETS[4].astype("i4"),
        "half": SECRETS[5].astype("f2"),
    }
    model = graphs.build(nodes, [value("x", [6])], [value("y", None)], rows=[1, 2], columns=[3], **weights)
    model.functions.append(helper.make_function("local", "Own", ["x"], ["k"], [constant("k", floats[6])], []))
    helper.set_model_props(model, {"source": "/home/me"})
    traces = [x.tobytes() for x in (floats[0], floats[1], floats[2][:1], floats[6], *weights.values())]
    assert all(x in model.SerializeToString() for x in traces)

    privacy.remove_notes(model)
    privacy.make_up_weights(model, privacy.private_names(model, ()))
    assert [x for x in (*traces, b"/home/me") if x in model.SerializeToString()] == []
    kept = {x.name: numpy_helper.to_array(x) for x in model.graph.initializer}
    assert (kept["rows"].tolist(), kept["bytes"].dtype, kept["half"].shape) == ([1, 2], np.int8, (6,))


def test_what_is_computed_from_the_users_inputs_is_private_but_their_shape_is_not():
    nodes = [
        node("Cast", ["ids"], ["narrow"], to=onnx.TensorProto.INT32),
        node("Shape", ["narrow"], ["size"]),
    ]
    nodes.append(node("Add", ["size", "one"], ["y"]))
    model = graphs.build(nodes, [value("ids", [4], 7)], [value("y", [1], 7)], one=[1])
    assert (privacy.private_names(model, ["ids"]), privacy.private_names(model, [])) == (
        {"ids", "narrow"},
        set(),
    )
