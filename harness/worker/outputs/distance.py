"""How far a lossy model's outputs lie from those of the model that it was made from."""

from typing import Any, Dict, Optional, Set

import numpy as np

from . import boxes

Arrays = Dict[str, Any]
_SAME_BOX = 0.5
_FURTHER, _NEGLIGIBLE = 1.5, 0.01


def between(actual: Arrays, original: Arrays) -> Dict[str, float]:
    """By output, a share: of detections without a match, of labels that differ, or the relative error."""
    if set(actual) != set(original) and len(actual) == len(original):
        actual = dict(zip(original, actual.values()))
    found: Dict[str, float] = {}
    matched: Set[str] = set()
    for group in boxes.groups(original):
        if boxes.is_ranked(group, original) and all(x in actual for x in group.names):
            found[group.boxes] = boxes.unmatched(group, actual, original, _SAME_BOX)
            matched.update(group.names)
    for name in (x for x in original if x not in matched):
        found[name] = _of_arrays(actual.get(name), original[name])
    return found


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
