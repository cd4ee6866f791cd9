"""The compare stage, which sets a cell's outputs against a reference."""

from typing import Annotated, Any

from pydantic import Field

from harness.stages.base import OptionValues, Role, Snippet, Stage, Tool
from harness.stages.options import NotNegative, Section

Share = Annotated[float, Field(gt=0, le=1)]

TOLERANCES = {"rtol": 1e-3, "atol": 1e-4}
WRONG_OUTPUTS = "the outputs are wrong"
_BY_ELEMENT = """\
try:
    for name, theirs in numpy.load(os.path.join(here, "expected.npz")).items():
        ours = numpy.asarray(dict(zip(names, outputs))[name])
        if theirs.dtype.kind == "U":
            ours = ours.astype(str)
        else:
            assert ours.dtype == theirs.dtype, (name, ours.dtype, theirs.dtype)
        assert ours.shape == theirs.shape, (name, ours.shape, theirs.shape)
        if theirs.dtype.kind in "fc":
            numpy.testing.assert_allclose(ours, theirs, rtol={rtol}, atol={atol}, err_msg=name)
        else:
            numpy.testing.assert_array_equal(ours, theirs, err_msg=name)
except AssertionError:
    print({wrong!r})
    raise"""
_BY_OUR_MEASURE = """\
# The folder `measure` has the code that judged the model. It needs only numpy.
from measure import protocol, tensors
from measure.tasks.compare import compare

files = {{name: os.path.join(here, name + ".zip") for name in {files!r}}}
files["outputs"] = os.path.join(tempfile.mkdtemp(), "outputs.zip")
tensors.save(files["outputs"], tensors.flattened(dict(zip(names, outputs))))
try:
    compare(protocol.Task(here, {{"inputs": files, "options": {options!r}}}))
except protocol.StageFailed:
    print({wrong!r})
    raise"""


class Measure(Section):
    rtol: NotNegative | None = None
    atol: NotNegative | None = None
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

    def own_options(self, given: OptionValues) -> dict[str, Any]:
        """A tolerance counts even if it is 0 or the default, since it replaces the measure by precision."""
        return {key: value for key, value in given.items() if key in Measures.model_fields}


def by_element(options: OptionValues) -> Snippet:
    """A reproducer's lines that compare with `expected.npz`."""
    return Snippet(_BY_ELEMENT.format(wrong=WRONG_OUTPUTS, **{**TOLERANCES, **options}), ("numpy",))


def by_our_measure(files: list[str], options: OptionValues) -> Snippet:
    """A reproducer's lines that call a copy of the worker's own code."""
    return Snippet(
        _BY_OUR_MEASURE.format(wrong=WRONG_OUTPUTS, files=files, options=dict(options)), ("tempfile",)
    )


COMPARE = Stage("compare", Role.COMPARE, (Comparer(),), memory_per_byte=4, brings="run", by_default=True)
