import graphs
import onnx
import pytest
from graphs import build, node, value
from onnx import helper

from harness.graph.difference import difference
from harness.graph.hints import find_hints


def kinds(model):
    return [hint.kind for hint in find_hints(model)]


def reshape(shape, target):
    return build(
        [node("Reshape", ["x", "target"], ["y"])], [value("x", shape)], [value("y", None)], target=target
    )


def choice(operator, **attributes):
    def branch(inner):
        return helper.make_graph([inner], "branch", [], [value(inner.output[0], None)])

    branches = {
        "then_branch": branch(node(operator, ["x"], ["a"], **attributes)),
        "else_branch": branch(node("Identity", ["x"], ["b"])),
    }
    return build(
        [node("If", ["c"], ["y"], **branches)],
        [value("x", [3, 1]), value("c", [], 9)],
        [value("y", None)],
        opset=11,
    )


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (reshape([4, 9], [0, -1, 6]), ["reshape-size"]),
        (reshape([4, 9], [0, -1, 3]), []),
        (reshape([0, 12], [0, -1]), ["reshape-empty"]),
        (reshape(["batch", 6], [1, 2, 3]), ["fixed-batch"]),
        (choice("Squeeze", axes=[1]), ["if-rank"]),
        (choice("Relu"), []),
    ],
)
def test_hints(model, expected):
    assert kinds(model) == expected


def test_a_state_whose_batch_is_its_second_axis_gets_no_hint():
    nodes = [node("Tanh", ["x"], ["y"]), node("Tanh", ["state"], ["next"])]
    ends = ([value(a, [None, None]), value(b, [2, None, 8])] for a, b in (("x", "state"), ("y", "next")))
    assert kinds(build(nodes, *ends)) == []


def test_hints_look_inside_functions():
    inner = choice("Squeeze", axes=[1])
    model = build(
        [node("Choose", ["x", "c"], ["y"], domain="own")],
        inner.graph.input,
        inner.graph.output,
        opset=11,
        ir=8,
    )
    model.functions.append(
        helper.make_function("own", "Choose", ["x", "c"], ["y"], inner.graph.node, inner.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("own", 1))
    assert kinds(model) == ["if-rank"]


def test_renaming_is_no_change():
    assert difference(graphs.chain_model(padding=5), graphs.chain_model("renamed/", padding=5)).changes == []


def test_a_missing_node_is_found_among_renamed_ones():
    bad = graphs.chain_model("other/", padding=3)
    bad.graph.node[4].input[0] = bad.graph.node[3].input[0]
    del bad.graph.node[3]
    gone, rewired = difference(graphs.chain_model(padding=3), bad).changes
    assert gone.startswith("Gone: Reshape Lift (shape 4×9, constant [1, 4, 9])")
    assert rewired.startswith("Rewired: Reshape other/Split")


def test_a_changed_constant_is_shown():
    (change,) = difference(reshape([4, 9], [0, -1, 3]), reshape([4, 9], [0, -1, 9])).changes
    assert "constant [0, -1, 3] became constant [0, -1, 9]" in change


def test_the_command_marks_hints_as_hints(tool):
    onnx.save(reshape([0, 12], [0, -1]), tool.folder / "m.onnx")
    done = tool("inspect", "m.onnx")
    assert done.code == 0
    assert "ai.onnx 13 oldest onnxruntime: 1.6," in done.words
    assert "hint: Reshape y: the -1 in [0, -1] is ambiguous for [0, 12]" in done.words
    assert "The graphs are the same" in tool("inspect", "m.onnx", "m.onnx").out


def test_types_and_the_places_of_optional_inputs_count():
    def clip(inputs, kind=1):
        return build(
            [node("Clip", inputs, ["y"])],
            [value("x", [2], kind), value("w", [], kind)],
            [value("y", [2], kind)],
        )

    assert difference(clip(["x", "w", ""]), clip(["x", "", "w"])).changes
    assert "x float16[2]" in difference(clip(["x", "w"]), clip(["x", "w"], 10)).changes[0]


def test_external_data_is_compared_by_its_values(tool):
    for name, scale, external in (("a", 1, False), ("b", 1, True), ("c", 2, True)):
        model = build(
            [node("Add", ["x", "w"], ["y"])],
            [value("x", [2000])],
            [value("y", [2000])],
            w=scale * graphs.numbers(2000),
        )
        onnx.save(model, tool.folder / f"{name}.onnx", save_as_external_data=external, location=f"{name}.bin")
    assert "The graphs are the same" in tool("inspect", "a.onnx", "b.onnx").out
    assert "has other values" in tool("inspect", "b.onnx", "c.onnx").out


def test_an_unchanged_node_is_drawn_in_both_pictures_or_in_neither():
    def chain(*operators):
        names = ["x", *operators[:-1], "y"]
        nodes = [node(x, [a], [b], x) for x, a, b in zip(operators, names, names[1:], strict=False)]
        return build(nodes, [value("x", [3])], [value("y", [3])])

    found = difference(
        chain("Abs", "Exp", "Neg", "Relu", "Sin"), chain("Abs", "Exp", "Relu", "Sin"), ["Relu"]
    )
    drawn = [[x.name for x in side] for side in (found.before, found.after)]
    assert drawn == [["Exp", "Neg", "Relu", "Sin"], ["Exp", "Relu", "Sin"]]
