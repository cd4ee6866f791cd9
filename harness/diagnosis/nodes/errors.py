"""How far a tensor on one side lies from the same tensor on the other."""

from collections.abc import Mapping

import numpy as np

from harness.graph.privacy import Array

ROUNDING = 1e-4
"""An error up to this is taken for rounding in float32."""
_COARSE_ROUNDING = 1e-2
_MASK = 100


def error(ours: Array, theirs: Array) -> float:
    """The largest difference, against the other side's largest value, and at most 1.

    Another shape, another index and a new NaN each count as 1.
    """
    ours, theirs = ours.squeeze(), theirs.squeeze()  # OpenCV gives every tensor two axes or more.
    if ours.shape != theirs.shape:
        return 1
    if theirs.dtype.kind in "OSU" or (theirs.dtype.kind in "iub" and not _is_quantised(theirs)):
        return float((ours != theirs).any())
    ours, theirs = (np.atleast_1d(x).astype(np.promote_types(x.dtype, "f4")) for x in (ours, theirs))
    finite = np.isfinite(ours) & np.isfinite(theirs)
    if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        return 1
    difference, sizes = np.abs(ours[finite] - theirs[finite]), np.abs(theirs[finite])
    if not difference.any():
        return 0
    return float((difference / np.maximum(np.maximum(sizes, difference), _scale(sizes))).max())


def _scale(sizes: Array) -> float:
    """The largest value, but for a mask such as attention's -1e9, which lies far from all the others."""
    largest = float(sizes.max())
    rest = float(sizes[sizes < largest / 2].max(initial=0))
    return max(rest, 1) if largest > _MASK * max(rest, 1) else largest or float(np.finfo("f4").tiny)


def errors(ours: Mapping[str, Array], theirs: Mapping[str, Array]) -> dict[str, float]:
    """Of the tensors that both have. A sequence or a map has the error of its worst item."""
    found: dict[str, float] = {}
    for name in ours.keys() & theirs.keys():
        whole = name.partition("[")[0] if name.endswith("]") else name
        found[whole] = max(found.get(whole, 0), error(ours[name], theirs[name]))
    return found


def rounding_in(element_type: str) -> float:
    """The error that rounding to this type of onnx's may bring."""
    return _COARSE_ROUNDING if element_type.endswith(("16", "int8")) else ROUNDING


def _is_quantised(array: Array) -> bool:
    return array.dtype.kind in "iu" and array.dtype.itemsize <= 2
