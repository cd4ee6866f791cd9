import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

from harness.worker.inputs.declared import Graph


def test_a_models_interface_is_read_as_onnx_wrote_it(tmp_path):
    def value(name, shape, kind=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, kind, shape)

    branch = helper.make_graph([helper.make_node("Elu", ["é"], ["b"], alpha=0.5)], "b", [], [value("b", [])])
    graph = helper.make_graph(
        [helper.make_node("If", ["flag"], ["y"], then_branch=branch, else_branch=branch)],
        "g",
        [value("flag", [], TensorProto.BOOL), value("é", ["n", 3]), value("w", [999]), value("idle", [1])],
        [value("y", None, TensorProto.FLOAT16)],
        [numpy_helper.from_array(np.ones(999, np.float32), "w")],
    )
    save(helper.make_model(graph), tmp_path / "model.onnx")
    read = Graph(str(tmp_path / "model.onnx"))
    assert read.inputs == [("flag", 9, 0), ("é", 1, 2), ("idle", 1, 1)]
    assert (read.outputs, read.names_read()) == ([("y", 10, None)], {"flag", "é", "b", "y"})
