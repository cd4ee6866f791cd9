"""The compare stage, which sets a cell's outputs against a reference."""

from typing import Annotated, Any

from pydantic import Field

from harness.stages.base import Role, Snippet, Stage, Tool, Values
from harness.stages.options import Section, Tolerance

Share = Annotated[float, Field(gt=0, le=1)]

TOLERANCES = {"rtol": 1e-3, "atol": 1e-4}
_SCRIPT = """\
plain = onnxruntime.SessionOptions()
plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
reference = onnxruntime.InferenceSession(original, plain, providers=["CPUExecutionProvider"])
assert names == [x.name for x in reference.get_outputs()]
for ours, theirs in zip(outputs, reference.run(None, inputs)):
    assert ours.dtype == theirs.dtype, (ours.dtype, theirs.dtype)
    assert ours.shape == theirs.shape, (ours.shape, theirs.shape)
    numpy.testing.assert_allclose(ours, theirs, rtol={rtol}, atol={atol})"""


class Measure(Section):
    rtol: Tolerance | None = None
    atol: Tolerance | None = None
    cosine: Share | None = None
    """The least cosine similarity, as 0.99."""
    top_k: Annotated[int, Field(ge=1)] | None = None
    """How many of each row's highest classes must be the reference's."""
    iou: Share | None = None
    """Match detections by class and box, with at least this intersection over union."""


class Measures(Measure):
    outputs: dict[str, Measure] | None = None
    """By name, an output's own measure."""


class Comparer(Tool):
    name = "compare"
    options = Measures

    def own_options(self, given: Values) -> dict[str, Any]:
        """A tolerance counts even if it is 0 or the default, since it replaces the measure by precision."""
        return {key: value for key, value in given.items() if key in Measures.model_fields}

    def call(self, options: Values) -> Snippet:
        return Snippet(_SCRIPT.format(**{**TOLERANCES, **options}), ("numpy", "onnxruntime"))


COMPARE = Stage("compare", Role.COMPARE, (Comparer(),), memory_per_byte=4, brings="run", by_default=True)
