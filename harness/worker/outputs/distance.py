"""How far a lossy model's outputs lie from those of the model that it was made from."""

from typing import Any, Dict, NamedTuple, Optional, Set, Tuple

import numpy as np

from ..tensors import Arrays
from . import boxes, measures

_SAME_BOX = 0.5
_FURTHER, _NEGLIGIBLE = 1.5, 0.01
# An output of zeros is 100% off. Healthy quantised models were seen 34% off.
_VALUES_LOST, _LABELS_LOST = 0.8, 0.95
_FEW_VALUES = 8


class Damage(NamedTuple):
    """An output that says nothing of the original's any more."""

    output: str
    kind: str
    words: str
    is_certain: bool = True
    """False if rounding can do the same to a healthy model, as to a single value near 0."""


def between(actual: Arrays, original: Arrays) -> Dict[str, float]:
    """By output, a share: of detections without a match, of labels that differ, or the relative error."""
    actual = _renamed(actual, original)
    found, matched = _of_detections(actual, original)
    return {**found, **{x: _of_arrays(actual.get(x), original[x]) for x in original if x not in matched}}


def damage(actual: Arrays, original: Arrays) -> Optional[Damage]:
    """The clearest sign that a lossy transform has destroyed the model, if there is one."""
    actual = _renamed(actual, original)
    detections, matched = _of_detections(actual, original)
    found = [
        Damage(name, "OutputBoxes", f"{share:.0%} of the detections have no match")
        for name, share in detections.items()
        if share >= _LABELS_LOST
    ]
    # Labels and indices swap at the least change, so they count only where there is nothing else.
    has_values = any(map(_holds_values, original.values()))
    for name in (x for x in original if x in actual):
        ours, theirs = actual[name], original[name]
        if _holds_values(theirs):
            found += filter(None, [_not_finite(name, ours, theirs)])
        if name not in matched and ours.shape == theirs.shape and _holds_values(theirs) == has_values:
            found += filter(None, [(_lost_values if has_values else _lost_labels)(name, ours, theirs)])
        elif name not in matched and theirs.size and not ours.size:
            found.append(Damage(name, "OutputShape", "it is empty", theirs.size >= _FEW_VALUES))
    return max(found, key=lambda x: x.is_certain, default=None)


def _holds_values(array: Any) -> bool:
    return bool(array.dtype.kind == "f" or (array.dtype.kind in "iu" and array.dtype.itemsize <= 2))


def _not_finite(name: str, ours: Any, theirs: Any) -> Optional[Damage]:
    count = int((~np.isfinite(ours)).sum()) - int((~np.isfinite(theirs)).sum())
    kind, word = ("OutputNaN", "NaN") if np.isnan(ours).any() else ("OutputInf", "infinite")
    return Damage(name, kind, f"{count} elements are {word}") if count > 0 else None


def _lost_values(name: str, ours: Any, theirs: Any) -> Optional[Damage]:
    both = np.isfinite(ours) & np.isfinite(theirs)
    ours, theirs = (np.where(both, x, 0).astype("f8") for x in (ours, theirs))
    largest = np.abs(ours - theirs).max(initial=0)
    if largest <= measures.ATOL and ours.any() == theirs.any():
        return None
    is_certain = theirs.size >= _FEW_VALUES and largest > _NEGLIGIBLE
    if not ours.any():
        return Damage(name, "OutputValues", "all its values are 0", largest > _NEGLIGIBLE)
    share = _of_arrays(ours, theirs)
    if share >= _VALUES_LOST:
        return Damage(name, "OutputValues", f"the relative error is {share:.0%}", is_certain)
    error, signal = measures.centred(ours, theirs)
    if np.abs(signal).max() <= _NEGLIGIBLE * np.abs(theirs).max():
        return None
    if ours.min() == ours.max():
        return Damage(name, "OutputValues", "all its values are the same", is_certain)
    share = float(np.linalg.norm(error) / np.linalg.norm(signal))
    words = f"without each row's mean, the error is {share:.0%}"
    return Damage(name, "OutputValues", words, is_certain=False) if share >= _VALUES_LOST else None


def _lost_labels(name: str, ours: Any, theirs: Any) -> Optional[Damage]:
    share = _of_arrays(ours, theirs)
    collapsed = len(np.unique(ours)) == 1 < len(np.unique(theirs)) and share >= 0.5
    words = f"{share:.0%} of its elements differ"
    return (
        Damage(name, "OutputValues", words, theirs.size >= _FEW_VALUES)
        if share >= _LABELS_LOST or collapsed
        else None
    )


def _renamed(actual: Arrays, original: Arrays) -> Arrays:
    by_position = set(actual) != set(original) and len(actual) == len(original)
    return dict(zip(original, actual.values())) if by_position else actual


def _of_detections(actual: Arrays, original: Arrays) -> Tuple[Dict[str, float], Set[str]]:
    """For each output of ranked boxes, the share without a match; and all the outputs that this covers."""
    ranked = [
        x for x in boxes.groups(original) if boxes.is_ranked(x, original) and set(x.names) <= set(actual)
    ]
    shares = {group.boxes: boxes.unmatched(group, actual, original, _SAME_BOX) for group in ranked}
    return shares, {name for group in ranked for name in group.names}


def _of_arrays(ours: Optional[Any], theirs: Any) -> float:
    if ours is None or ours.shape != theirs.shape:
        return float("inf")
    if theirs.dtype.kind != "f":
        return float(np.mean(ours != theirs)) if theirs.size else 0.0
    finite = np.isfinite(theirs)
    error = float(np.linalg.norm(ours[finite].astype("f8") - theirs[finite]))
    scale = float(np.linalg.norm(theirs[finite].astype("f8")))
    return 0.0 if not error else error / scale if scale and np.isfinite(error) else float("inf")


def is_clearly_further(ours: Dict[str, float], theirs: Dict[str, float]) -> bool:
    return any(x > _FURTHER * theirs[name] + _NEGLIGIBLE or x == float("inf") for name, x in ours.items())


def in_words(distances: Dict[str, float]) -> str:
    name = max(distances, key=distances.__getitem__)
    if distances[name] == float("inf"):
        return f"not finite in '{name}'"
    return f"{100 * distances[name]:.3g}%" + (f" in '{name}'" if len(distances) > 1 else "")
