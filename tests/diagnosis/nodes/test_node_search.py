"""The search for the node, on sides that onnx's own evaluator runs with a planted fault."""

from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from graphs import build, node, value
from onnx.reference import ReferenceEvaluator

from harness.diagnosis.nodes import accounting, errors
from harness.diagnosis.nodes.search import NodeSearch
from harness.graph.flow import Flow

X = {"x": np.linspace(1, 2, 16, dtype="f4")}


@dataclass
class Planted:
    """`faults` scale some tensors. One in `fused` is right wherever its input is an output."""

    flow: Flow
    faults: dict
    fused: tuple = ()
    most_bytes: int = 0

    def run(self, model, inputs=None):
        model = onnx.load_from_string(model)
        outputs, nodes = [x.name for x in model.graph.output], []
        for original in model.graph.node:
            nodes.append(own := onnx.NodeProto.FromString(original.SerializeToString()))
            if (
                own.op_type != "Identity"
                and (name := own.output[0]) in self.faults
                and not (name in self.fused and own.input[0] in outputs)
            ):
                own.output[0] = f"{name} before"
                factor = onnx.numpy_helper.from_array(np.array(self.faults[name], "f4"))
                nodes.append(node("Constant", [], [f"{name} factor"], value=factor))
                nodes.append(node("Mul", [f"{name} before", f"{name} factor"], [name]))
        del model.graph.node[:]
        model.graph.node.extend(nodes)
        found = dict(zip(outputs, ReferenceEvaluator(model).run(None, inputs or X), strict=True))
        self.most_bytes = max(self.most_bytes, sum(x.nbytes for x in found.values()))
        return lambda: found


def model_of(nodes, last, **weights):
    return build(nodes, [value("x", [16])], [value(last, [16])], **weights)


def chain(count):
    return [node("Neg", [f"t{n - 1}" if n else "x"], [f"t{n}"]) for n in range(count)]


def search_in(model, faults, fused=(), room=1 << 20):
    good, bad = Planted(Flow(model), {}), Planted(Flow(model), faults, fused)
    theirs, ours = (side.run(model.SerializeToString())() for side in (good, bad))
    return NodeSearch(good, bad, X, errors.errors(ours, theirs), room)


@pytest.mark.parametrize("at", [0, 1, 80, 158, 159])
@pytest.mark.parametrize("room", [1 << 20, 16 * 64])
def test_a_wrong_kernel_is_found_in_few_executions_and_little_memory(at, room):
    search = search_in(model_of(chain(160), "t159"), {f"t{at}": 1.5}, room=room)
    assert (search.find().tensor, search.executions <= 6, search.bad.most_bytes <= room + 64) == (
        f"t{at}",
        True,
        True,
    )


@pytest.mark.parametrize("places", [(1,), (80,), (159,), (40, 90)])
@pytest.mark.parametrize("room", [1 << 20, 16 * 64])
def test_a_fault_that_an_extra_output_hides(places, room):
    names = [f"t{at}" for at in places]
    search = search_in(model_of(chain(160), "t159"), dict.fromkeys(names, 1.5), names, room)
    found = search.find()
    assert (found.tensor, found.hidden_by, search.executions <= 15) == (names[0], f"t{places[0] - 1}", True)


def test_rounding_that_grows_along_the_graph_blames_no_node():
    search = search_in(model_of(chain(160), "t159"), {f"t{n}": 1.00005 for n in range(160)})
    assert (search.find(), search.is_finished, search.errors["t159"] > 5e-3) == (None, True, True)


def test_a_node_that_only_magnifies_rounding_is_not_blamed():
    nodes = [*chain(2), node("Sub", ["t1", "nearly"], ["rest"]), node("Neg", ["rest"], ["y"])]
    search = search_in(model_of(nodes, "y", nearly=X["x"] - np.float32(1e-5)), {"t0": 1.000001})
    assert (search.find(), search.amplifiers) == (None, ["rest"])


def test_a_fault_behind_rounding_is_checked_on_the_same_inputs():
    found = search_in(model_of(chain(9), "t8"), {"t0": 1.000001, "t5": 1.5}).find()
    assert (found.tensor, found.is_checked, 0 < found.before < 1e-5) == ("t5", True, True)


def test_an_earlier_difference_that_reaches_no_output_is_not_blamed():
    nodes = [node("Abs", ["x"], ["size"]), node("Sign", ["size"], ["one"]), node("Mul", ["one", "x"], ["y"])]
    assert search_in(model_of(nodes, "y"), {"size": 2.0, "y": 1.5}).find().tensor == "y"


def account_of(model, faults, fused=()):
    search = search_in(model, faults, fused)
    return accounting.find(search, search.good.run(model.SerializeToString())())


@pytest.mark.parametrize("harmless", [1.00014, 1.05])
def test_a_harmless_change_before_the_fault_is_not_blamed(harmless):
    account = account_of(model_of(chain(12), "t11"), {"t2": harmless, "t7": -1.0})
    assert account.origin.tensor == "t7"
    assert account.is_checked
    assert account.lesser == ("t2",)


def test_a_harmless_change_that_feeds_a_wrong_fusion_is_not_blamed():
    assert account_of(model_of(chain(12), "t11"), {"t6": 1.001, "t7": -1.0}, ["t7"]).origin.tensor == "t7"


def test_a_fault_behind_an_attention_mask_is_not_called_rounding():
    nodes = [node("Add", ["x", "mask"], ["masked"]), node("Softmax", ["masked"], ["weights"])]
    model = model_of([*nodes, node("Neg", ["weights"], ["y"])], "y", mask=np.float32([0] * 12 + [-1e9] * 4))
    search = search_in(model, {"masked": 1.0})
    right = search.good.run(model.SerializeToString())()
    search.bad.faults = {"masked": [3.0] * 12 + [1.0] * 4}
    search.errors = errors.errors(search.bad.run(model.SerializeToString())(), right)
    assert accounting.find(search, right).origin.tensor == "masked"


@pytest.mark.parametrize(
    ("ours", "theirs", "error"),
    [
        (np.float32([1, 2.5]), np.float32([[1, 2]]), 0.25),
        (np.float32([1, np.nan]), np.float32([1, 2]), 1),
        (np.float32([np.nan, -np.inf, 0]), np.float32([np.nan, -np.inf, 0]), 0),
        (np.int64([1000, 3]), np.int64([1000, 2]), 1),
        (np.uint8([199, 0]), np.uint8([200, 0]), 0.005),
        (np.float32([1, 1]), np.float32([1, 1, 1]), 1),
        (np.float32(3), np.float32(0), 1),
    ],
)
def test_the_error_of_a_tensor(ours, theirs, error):
    assert errors.error(np.asarray(ours), np.asarray(theirs)) == pytest.approx(error)
