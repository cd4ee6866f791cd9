"""How far a tensor on one side lies from the same tensor on the other."""

from collections.abc import Mapping

import numpy as np

from harness.graph.privacy import Array

ROUNDING = 1e-4
"""An error up to this is taken for rounding in float32."""
_COARSE_ROUNDING = 1e-2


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
    difference, scale = (
        float(np.abs(x).max(initial=0)) for x in (ours[finite] - theirs[finite], theirs[finite])
    )
    return difference / max(scale, difference) if difference else 0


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
