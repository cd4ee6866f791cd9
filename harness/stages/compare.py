"""The compare stage, which sets a cell's outputs against a reference."""

from typing import Any

from harness.stages.base import Role, Snippet, Stage, Tool, Values
from harness.stages.options import Section, Tolerance

_TOLERANCES = {"rtol": 1e-3, "atol": 1e-4}
_SCRIPT = """\
plain = onnxruntime.SessionOptions()
plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
reference = onnxruntime.InferenceSession(original, plain, providers=["CPUExecutionProvider"])
assert names == [x.name for x in reference.get_outputs()]
for ours, theirs in zip(outputs, reference.run(None, inputs)):
    assert ours.dtype == theirs.dtype, (ours.dtype, theirs.dtype)
    assert ours.shape == theirs.shape, (ours.shape, theirs.shape)
    numpy.testing.assert_allclose(ours, theirs, rtol={rtol}, atol={atol})"""


class Tolerances(Section):
    rtol: Tolerance | None = None
    atol: Tolerance | None = None


class Comparer(Tool):
    name = "compare"
    options = Tolerances

    def own_options(self, given: Values) -> dict[str, Any]:
        return {key: given.get(key, default) for key, default in _TOLERANCES.items()}

    def call(self, options: Values) -> Snippet:
        return Snippet(_SCRIPT.format(**options), ("numpy", "onnxruntime"))


COMPARE = Stage("compare", Role.COMPARE, (Comparer(),), memory_per_byte=4, brings="run", by_default=True)
