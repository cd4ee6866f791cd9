from hypothesis import given
from hypothesis import strategies as st

from harness.plan.versions import ABSENT, MODEL, TOOL, Change, StageVersions, Versions


def stage(tool="", extras=(), **labels):
    return StageVersions(tool, labels, {name: name for name in extras})


def test_a_package_that_moves_otherwise_in_another_stage_is_a_change_of_its_own():
    good = Versions("m", {"export": stage(numpy="1.0", onnx="1"), "load": stage(numpy="1.24", onnx="1")})
    bad = Versions("m", {"export": stage(numpy="2.0", onnx="2"), "load": stage(numpy="1.25", onnx="2")})
    assert good.diff(bad) == [
        Change("numpy", "1.0", "2.0", ("export",)),
        Change("onnx", "1", "2", ("export", "load")),
        Change("numpy", "1.24", "1.25", ("load",)),
    ]


def test_presence_counts_only_for_what_was_asked_for():
    good = Versions("m", {"load": stage(extras=["plugin"], plugin="1", dropped="1")})
    bad = Versions("m", {"load": stage(brought="1")})
    assert good.diff(bad) == [Change("plugin", "1", ABSENT, ("load",))]
    assert [x.name for x in good.diff(bad, watched={"brought"})] == ["plugin", "brought"]


def test_a_simplifier_and_the_model_file_are_changes():
    plain = Versions("old", {"load": stage("onnxruntime")})
    simplified = Versions("new", {"simplify": stage("onnxsim", onnxsim="0.4.36"), **plain.stages})
    assert plain.diff(simplified) == [
        Change(MODEL, "old", "new"),
        Change("onnxsim", "skip", "0.4.36", ("simplify",)),
    ]
    assert simplified.diff(plain)[1] == Change(TOOL, "onnxsim", "skip", ("simplify",))


labels = st.dictionaries(st.sampled_from("abcd"), st.sampled_from(["1", "2", "3"]))
stages = st.builds(
    lambda tool, labels, extras: stage(tool, extras & labels.keys(), **labels | {tool: "1"}),
    st.sampled_from(["onnxsim", "onnxslim"]),
    labels,
    st.sets(st.sampled_from("abcd")),
)
versions = st.builds(
    Versions, st.sampled_from("xy"), st.fixed_dictionaries({"load": stages}, optional={"simplify": stages})
)


@given(versions, versions)
def test_no_change_gives_the_good_side_and_all_give_the_bad_side(good, bad):
    base = good.filled_from(bad)
    assert good.diff(base) == []
    assert bad.diff(base.apply(good.diff(bad), bad)) == []
