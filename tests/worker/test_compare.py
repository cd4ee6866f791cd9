import numpy as np
import pytest

from harness.worker import tensors
from harness.worker.protocol import Failure, Task
from harness.worker.tasks.compare import compare


def comparing(folder, ours, theirs):
    paths = {"outputs": str(folder / "a"), "reference": str(folder / "b")}
    tensors.save(paths["outputs"], ours), tensors.save(paths["reference"], theirs)
    return Task(str(folder), {"inputs": paths, "options": {"rtol": 1e-3, "atol": 1e-4, "partial": False}})


@pytest.fixture
def check(tmp_path):
    def run(ours, theirs):
        compare(task := comparing(tmp_path, ours, theirs))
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
    with pytest.raises(Failure, match=words):
        check(ours, {"y": X})


def test_rounding_passes_but_integers_are_exact(check):
    assert check({"y": X * np.float32(1.0001)}, {"y": X}) == []
    with pytest.raises(Failure):
        check({"y": np.array([10_000, 5])}, {"y": np.array([10_001, 5])})


@pytest.mark.parametrize("empty", [np.zeros((0, 4), "f4"), np.zeros((1, 1, 5), "f4"), np.full(3, np.nan)])
def test_empty_or_constant_outputs_prove_little(check, empty):
    assert "proved little" in check({"y": empty}, {"y": empty})[0]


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
    with pytest.raises(Failure):
        check(detections([1, 0, 2, 3], together), reference)
    with pytest.raises(Failure):
        check(detections([0, 2, 1, 3], together) | {"labels": reference["labels"]}, reference)


def test_a_small_difference_is_ng_with_a_word_on_rounding(tmp_path):
    def notes(ours):
        with pytest.raises(Failure):
            compare(task := comparing(tmp_path, {"y": ours}, {"y": X}))
        return task.notes

    assert "may be rounding" in notes(X + np.float32(0.01))[0]
    assert notes(X + np.float32(1)) == []
