import contextlib

import numpy as np
import pytest

from harness.worker import tensors
from harness.worker.protocol import BadInput, StageFailed, Task, Untestable
from harness.worker.tasks.compare import compare


def comparing(folder, ours, theirs, **options):
    paths = {"outputs": str(folder / "a"), "reference": str(folder / "b")}
    tensors.save(paths["outputs"], ours), tensors.save(paths["reference"], theirs)
    return Task(str(folder), {"inputs": paths, "options": {"partial": False, **options}})


@pytest.fixture
def check(tmp_path):
    def run(ours, theirs, **options):
        compare(task := comparing(tmp_path, ours, theirs, **options))
        return task.notes

    return run


X = np.array([1, 2, 3], "f4")


@pytest.mark.parametrize(
    ("ours", "words"),
    [
        ({"z": X}, "output names changed"),
        ({"y": X, "z": X}, "output names changed"),
        ({"y": X.astype("f8")}, "type changed: float64, where the reference has float32"),
        ({"y": X[None]}, r"shape changed: \[1, 3\]"),
        ({"y": np.array([1, np.nan, 3], "f4")}, "1 elements are NaN"),
        ({"y": np.array([1, np.inf, 3], "f4")}, "1 elements are infinite"),
        ({"y": X[::-1]}, r"values changed in 2 of 3 elements \(max abs diff 2\)"),
    ],
)
def test_each_kind_of_change_has_its_own_words(check, ours, words):
    with pytest.raises(StageFailed, match=words):
        check(ours, {"y": X})


def test_rounding_passes_but_integers_are_exact(check):
    assert check({"y": X * np.float32(1.0001)}, {"y": X}) == []
    with pytest.raises(StageFailed):
        check({"y": np.array([10_000, 5])}, {"y": np.array([10_001, 5])})


@pytest.mark.parametrize("empty", [np.zeros((0, 4), "f4"), np.zeros((1, 1, 5), "f4"), np.full(3, np.nan)])
def test_empty_or_constant_outputs_are_told_apart(tmp_path, empty):
    compare(task := comparing(tmp_path, {"y": empty}, {"y": empty}))
    assert task.details["is_constant"]


def with_yardsticks(task, **outputs):
    for name, array in outputs.items():
        task.inputs[name] = f"{task.work}/{name}"
        tensors.save(task.inputs[name], {"y": array})
    return task


WAVE = np.sin(np.arange(64, dtype="f4"))


@pytest.mark.parametrize(
    ("ours", "good", "passes"), [(1.08, 1, False), (1.01, 1, True), (1.08, 1.03, True), (1.3, 1.2, False)]
)
def test_a_quantised_model_may_be_off_as_far_as_its_good_side_suggests(tmp_path, ours, good, passes):
    task = comparing(tmp_path, {"y": WAVE * np.float32(ours)}, {"y": WAVE}, precision="int8")
    with contextlib.nullcontext() if passes else pytest.raises(StageFailed, match="where int8 allows"):
        compare(with_yardsticks(task, good=WAVE * np.float32(good)))


@pytest.mark.parametrize(
    ("off", "rounding", "passes"), [(2e-3, 2e-4, True), (2e-3, 1e-6, False), (0.05, 0.05, False)]
)
def test_a_float32_model_may_be_off_by_what_it_makes_of_rounding(tmp_path, off, rounding, passes):
    task = comparing(tmp_path, {"y": WAVE + np.float32(off)}, {"y": WAVE})
    with contextlib.nullcontext() if passes else pytest.raises(StageFailed, match="values changed"):
        compare(with_yardsticks(task, unrounded=WAVE, rounded2=WAVE + np.float32(rounding)))


def detections(order, together):
    boxes, scores, labels = (
        np.arange(16, dtype="f4").reshape(4, 4),
        np.array([0.9, 0.5, 0.5, 0.1], "f4"),
        np.arange(4),
    )
    if together:
        return {"dets": np.c_[boxes[order], scores][None], "labels": labels[order][None]}
    return {"boxes": boxes[order], "labels": labels[order], "scores": scores}


@pytest.mark.parametrize("together", [True, False])
def test_only_detections_of_equal_score_may_change_places(check, together):
    reference = detections([0, 1, 2, 3], together)
    assert "another order" in check(detections([0, 2, 1, 3], together), reference)[0]
    with pytest.raises(StageFailed):
        check(detections([1, 0, 2, 3], together), reference)
    with pytest.raises(StageFailed):
        check(detections([0, 2, 1, 3], together) | {"labels": reference["labels"]}, reference)


def test_a_small_difference_is_ng_and_called_small(tmp_path):
    def notes(ours):
        with pytest.raises(StageFailed):
            compare(task := comparing(tmp_path, {"y": ours}, {"y": X}))
        return task.notes

    assert "less than 1%" in notes(X + np.float32(0.01))[0]
    assert notes(X + np.float32(1)) == []


SIGNAL = np.random.RandomState(0).normal(size=(4, 8, 8)).astype("f4")
NOISE = np.random.RandomState(1).normal(size=SIGNAL.shape).astype("f4")
BORDER = np.pad(np.ones((6, 6), "f4"), 1, constant_values=0.5)
FAULTS = {
    "a factor": SIGNAL * 4,
    "a sign": -SIGNAL,
    "a transposition": SIGNAL.transpose(0, 2, 1),
    "a wrong border": SIGNAL * BORDER,
    "a bias added twice": SIGNAL + np.float32(0.5),
    "one element": np.where(SIGNAL.max() == SIGNAL, np.float32(0), SIGNAL),
}


@pytest.mark.parametrize(("precision", "rounding"), [("float16", 1e-3), ("bfloat16", 1e-2), ("int8", 0.13)])
def test_a_low_precision_tolerates_its_rounding_and_no_fault(check, precision, rounding):
    rounded = {"y": SIGNAL + NOISE * np.float32(rounding)}
    assert f"the model computes in {precision}" in check(rounded, {"y": SIGNAL}, precision=precision)[0]
    for stated in ({}, {"precision": precision, "atol": 1e-4}):
        with pytest.raises(StageFailed):
            check(rounded, {"y": SIGNAL}, **stated)
    for wrong in FAULTS.values():
        with pytest.raises(StageFailed, match=rf"[\d.]+%, where {precision} allows \d+%"):
            check({"y": wrong}, {"y": SIGNAL}, precision=precision)


def test_a_cosine_gives_its_figure_and_sees_one_wrong_sample(check):
    assert check({"y": SIGNAL * 3 + NOISE / 10}, {"y": SIGNAL}, cosine=0.99) == []
    with pytest.raises(StageFailed, match=r"cosine similarity is 0\.6, below the threshold of 0\.99"):
        check({"y": np.array([[1.0, 0]] * 99 + [[3, 4]])}, {"y": np.array([[1.0, 0]] * 100)}, cosine=0.99)
    with pytest.raises(StageFailed, match="similarity is 0,"):
        check({"y": X * 0}, {"y": X}, cosine=0.5)
    with pytest.raises(StageFailed, match="values changed"):  # Any two positive numbers would be alike.
        check({"y": X[:1]}, {"y": X[2:]}, cosine=0.5)


def test_top_k_takes_the_highest_classes_in_any_order(check):
    reference = {"y": np.array([[5.0, 4, 1, 0], [0, 1, 1, 7]])}
    assert check({"y": np.array([[4.0, 9, 1, 0], [0, 1, 2, 7]])}, reference, top_k=2) == []
    with pytest.raises(StageFailed, match="top 2 changed in 1 of 2 rows: as few as 1 agree"):
        check({"y": np.array([[5.0, 0, 1, 0], [0, 1, 1, 7]])}, reference, top_k=2)
    with pytest.raises(StageFailed, match="values changed"):  # Any four of four classes would agree.
        check({"y": -reference["y"]}, reference, top_k=4)


def test_an_outputs_own_measure_holds_for_it_alone(check):
    own = {"outputs": {"a": {"cosine": 0.99}}}
    assert check({"a": X * 2, "b": X}, {"a": X, "b": X}, **own) == []
    with pytest.raises(StageFailed, match="output 'b'"):
        check({"a": X, "b": X * 2}, {"a": X, "b": X}, **own)


def found(rows, form):
    table = np.array(rows, "f4").reshape(-1, 6)
    boxes, scores, labels = table[:, :4], table[:, 4], table[:, 5].astype("i8")
    return {
        "apart": {"boxes": boxes, "labels": labels, "scores": scores},
        "with scores": {"dets": table[None, :, :5], "labels": labels[None]},
        "one table": {"dets": table[None]},
        "class first": {"dets": table[:, [5, 4, 0, 1, 2, 3]]},
    }[form]


@pytest.mark.parametrize("form", ["apart", "with scores", "one table", "class first"])
def test_detections_are_matched_by_box_and_class(check, form):
    cat, dog = [10, 10, 30, 30, 0.9, 1], [50, 50, 90, 70, 0.8, 2]
    reference = found([cat, dog], form)
    check(found([[51, 50, 90, 71, 0.85, 2], [10, 11, 30, 30, 0.7, 1]], form), reference, iou=0.8)
    for rows, words in (
        ([cat, [50, 50, 70, 70, 0.8, 2]], r"row 1 is 0\.5, below the threshold of 0\.8"),
        ([cat, [*dog[:5], 3]], "1 of the reference's 2 detections have no match"),
        ([cat], "1 of the reference's 2"),
        ([], "2 of the reference's 2"),
        ([cat, dog, cat], "1 of its 3"),
    ):
        with pytest.raises(StageFailed, match=words):
            check(found(rows, form), reference, iou=0.8)


def test_only_a_detection_at_the_cut_off_may_be_missing(check):
    rows = [[n * 10, 5, n * 10 + 8, 20, 0.95 - n / 20, 1] for n in range(12)]
    check(found(rows[:-1], "apart"), found(rows, "apart"), iou=0.5)
    check(found(rows[:-1], "apart"), found(rows, "apart"), precision="int8")
    with pytest.raises(StageFailed):
        check(found(rows[1:], "apart"), found(rows, "apart"), iou=0.5)


def test_iou_without_boxes_compares_nothing(check):
    with pytest.raises(Untestable, match="no output holds boxes"):
        check({"y": X}, {"y": X}, iou=0.5)


def test_a_sequence_may_not_grow(check):
    check({"y[0]": X, "y[1]": X}, {"y": [X, X]}, partial=True)
    with pytest.raises(StageFailed, match="names changed"):
        check({"y[0]": X, "y[1]": X}, {"y": [X]}, partial=True)


def test_an_output_that_rounding_of_the_inputs_upsets_is_not_judged(tmp_path):
    def judge(nudged):
        task = comparing(tmp_path, {"y": -SIGNAL}, {"y": SIGNAL}, precision="int8")
        task.inputs["nudged"] = str(tmp_path / "nudged")
        tensors.save(task.inputs["nudged"], {"y": nudged})
        compare(task)

    with pytest.raises(Untestable, match="rounding the inputs already changes the reference"):
        judge(NOISE)
    with pytest.raises(StageFailed):
        judge(SIGNAL + NOISE / 10)


def test_a_misspelt_output_is_refused_with_the_real_names(check):
    check({"a": X, "b": X}, {"a": X}, outputs={"b": {"atol": 0}}, partial=True)
    with pytest.raises(BadInput, match=r"names 'logit', but the model's outputs are logits, items$"):
        check(outputs := {"logits": X, "items[0]": X}, outputs, outputs={"logit": {"atol": 0}})


@pytest.mark.parametrize(("precision", "spread"), [("int8", 3), ("int8", 0.5), ("float16", 0.3)])
@pytest.mark.parametrize("offsets", [-100, np.linspace(-100, -30, 8)[:, None]], ids=["one", "by row"])
def test_an_offset_does_not_hide_wrong_classes(check, precision, spread, offsets):
    logits = (SIGNAL[0] * spread + offsets).astype("f4")
    logits[:, 0] = -np.inf
    step = np.float32(100 / 255)
    rounded = np.round(logits / step) * step if precision == "int8" else logits.astype("f2").astype("f4")
    check({"y": rounded}, {"y": logits}, precision=precision)
    check({"y": logits * np.float32(1.005)}, {"y": logits}, precision=precision)
    with pytest.raises(StageFailed, match="without each row's mean"):
        check({"y": np.c_[logits[:, :1], logits[:, :0:-1]]}, {"y": logits}, precision=precision)


@pytest.fixture
def lossy(tmp_path):
    def run(ours, reference, original, **options):
        task = comparing(tmp_path, {"y": ours}, {"y": reference}, precision="int8", **options)
        task.inputs["original"] = str(tmp_path / "original")
        tensors.save(task.inputs["original"], {"y": original})
        compare(task)

    return run


DESTROYED = {
    "elements are infinite": np.where(SIGNAL > 2, np.float32("inf"), SIGNAL),
    "elements are NaN": SIGNAL * np.float32("nan"),
    "all its values are 0": SIGNAL * 0,
    "the relative error is 1..%": NOISE,
}
HEALTHY = SIGNAL + NOISE * np.float32(0.34)


@pytest.mark.parametrize("words", DESTROYED)
def test_a_destroyed_model_is_not_ok_for_being_its_own_reference(lossy, words):
    ours = DESTROYED[words]
    with pytest.raises(StageFailed, match=f"against the original model, .*{words}"):
        lossy(ours, ours, SIGNAL)
    with pytest.raises(Untestable, match="made-up inputs may be the cause"):
        lossy(ours, ours, SIGNAL, made_up=True)
    with pytest.raises(StageFailed):  # An older release is healthy on the same inputs.
        lossy(ours, HEALTHY, SIGNAL, made_up=True)
    lossy(HEALTHY, ours, SIGNAL)


@pytest.mark.parametrize("made_up", [False, True])
def test_a_healthy_lossy_model_is_ok_as_its_own_reference(lossy, made_up):
    lossy(HEALTHY, HEALTHY, SIGNAL, made_up=made_up)


@pytest.mark.parametrize(("ours", "original"), [(X[:1] / 5, X[:1] / 10), (NOISE - 100, SIGNAL - 100)])
def test_damage_that_rounding_could_explain_is_no_verdict(lossy, ours, original):
    with pytest.raises(Untestable, match="rounding may be the cause"):
        lossy(ours, ours, original)
