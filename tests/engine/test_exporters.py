"""A recipe without a function of its own is compared with the oldest exporter's model."""

import pytest
from graphs import PINS

RECIPE = """\
import numpy as np, onnx
from onnx import helper, numpy_helper
from layers.ends import ends
MEMORY_GB = 0.1
def export(path):
    from layers.choice import operator
    new = onnx.__version__ == "1.17.0"
    weights = numpy_helper.from_array(np.random.RandomState({seed}).rand(3).astype("f4"), "w")
    graph = helper.make_graph([helper.make_node(operator(new), ["x", "w"], ["y"])], "g", *ends, [weights])
    onnx.save(helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)]), path)
"""
ENDS = "from onnx import helper\nends = [[helper.make_tensor_value_info(x, 1, [3])] for x in 'xy']\n"


def run(tool, seed, operator):
    (tool.folder / "layers").mkdir(exist_ok=True)
    (tool.folder / "layers" / "ends.py").write_text(ENDS)
    (tool.folder / "layers" / "choice.py").write_text(
        f"operator = lambda new: {operator!r} if new else 'Add'"
    )
    (tool.folder / "net.py").write_text(RECIPE.format(seed=seed))
    return tool.run(models=["net"], packages=PINS | {"onnx": ["1.17.0", "1.16.0"]})


def test_an_exporter_that_changes_the_outputs_is_blamed_and_an_edit_in_a_package_is_noticed(tool):
    assert run(tool, "0", "Sum").statuses() == ["OK", "OK"]
    done = run(tool, "0", "Sub")
    assert done.statuses("onnx") == {"1.16.0": "OK", "1.17.0": "NG"}
    assert done.cells[0]["reference"].startswith("the model exported with onnx 1.16.0")
    assert [(x["package"], x["first_bad"]) for x in done.findings] == [("onnx", "1.17.0")]


@pytest.mark.parametrize("seed", ["None", "new"])
def test_exports_with_other_weights_are_not_compared(tool, seed):
    done = run(tool, seed.replace("new", "int(new)"), "Add")
    assert done.statuses() == ["OK", "OK"]
    assert "nothing was compared between exporters" in done.cells[0]["notes"][0]
