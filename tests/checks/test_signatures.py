import pytest

from harness.checks.signatures import Failure, kinds, node_in, signature


@pytest.mark.parametrize(
    "template",
    [
        "Load model from {path} failed:Node ({name}) Op (Reshape) [ShapeInferenceError] incompatible shapes",
        "(op_type:Gather, node name: {name}): Inferred shape and existing shape differ in rank: ({n}) vs (0)",
        "while running Split node. Name:'{name}' Status Message: Cannot split. Input "
        "shape={{{dims}}} at 0x7f{n}a",
        "running Reshape node. Name:'{name}' Status Message: {path}.h:{n} f(int, {name}&) a == "
        "{name} was false. No fit",
    ],
)
def test_a_signature_ignores_names_numbers_and_paths(template):
    one = template.format(path="/tmp/a/model.onnx", name="/Reshape_65", n=3, dims="2,3")
    other = template.format(path="C:\\work\\m.onnx", name="head", n=48, dims="4,3,224")
    assert signature("load", "Fail", one) == signature("load", "Fail", other)
    assert signature("load", "Fail", one) != signature("run", "Fail", one)


def test_a_signature_tells_operators_and_signals_apart():
    assert len({signature("load", "Fail", f"Node (x) Op ({op}) failed") for op in ("Add", "Mul")}) == 2
    assert (
        len({signature("load", "Crash", f"process killed by {name}") for name in ("SIGSEGV", "SIGABRT")}) == 2
    )


def failure(message, stage="load"):
    kind = message.partition(":")[0]
    return Failure(stage, kind, signature(stage, kind, message), message)


FIRST = "ValueError: axis 3 is out of range"


@pytest.mark.parametrize(
    "later",
    [
        "ValueError: axis 4 is out of range. Check the model's opset.",
        "ValueError: Export failed. axis 3 is out of range",
        "ValueError: axis 3 is out of range\nRaised again as ExportError: the export failed",
        "ExportError: cannot export: axis 3 is out of range",
    ],
)
def test_a_message_that_grows_or_is_wrapped_is_the_same_bug(later):
    assert failure(FIRST).same_as(failure(later))
    assert failure(later).same_as(failure(FIRST))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (FIRST, "ValueError: axis 3 is out of range of the second input"),
        (FIRST, "ValueError: rank 3 is out of range"),
        *(
            (text.format("dtype"), text.format("HasField"))
            for text in (
                "AttributeError: 'list' object has no attribute '{}'",
                "ModuleNotFoundError: No module named '{}'",
                "ImportError: cannot import name '{}' from 'onnx' (/lib/onnx/__init__.py)",
                "TypeError: f() got an unexpected keyword argument '{}'",
                "NameError: name '{}' is not defined",
            )
        ),
        (FIRST, "TypeError: axis 3 is out of range"),
        ("AssertionError", "AssertionError: the labels differ"),
        ("ValueError: Bad model. A weight is missing.", "ValueError: Bad model. An input is unused."),
        (
            "KeyError: 'a'\nRaised again as ExportError: failed",
            "OSError: b\nRaised again as ExportError: failed",
        ),
    ],
)
def test_different_bugs_stay_apart(one, other):
    assert not failure(one).same_as(failure(other))
    assert len(set(kinds([failure(one), failure(other)]).values())) == 2


def test_the_same_words_in_another_stage_are_another_bug():
    assert not failure(FIRST).same_as(failure(FIRST, "run"))


def test_two_messages_of_opencv_that_differ_in_a_nodes_name_are_one_failure():
    text = "error: in onnx_importer: (-2:Unspecified error) Node [{}@ai.onnx]:({}) parse error: no limits"
    cases = ("Clip", "y"), ("Clip", "onnx_node!relu6"), ("Pad", "y")
    first, renamed, other = (signature("load", "error", text.format(*x)) for x in cases)
    assert first == renamed != other
    assert node_in(text.format(*cases[1])) == "relu6"
