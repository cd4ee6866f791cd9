"""The ways in which an output's values can be judged. Each says how they fail, or gives None."""

from typing import Any, Dict, NamedTuple, Optional, Sequence, Tuple

import numpy as np

RTOL, ATOL = 1e-3, 1e-4


class Noise(NamedTuple):
    """The most that rounding may do to an output at one precision. Each figure is a share."""

    overall: float
    """The length of the difference, against the length of the reference."""
    single: float
    """One element's difference, against the reference's largest value."""
    labels: float
    """The integers, such as an ArgMax's, that may be others."""
    iou: float
    step: float
    """The gap between two neighbouring numbers, against their size."""


NOISE = {
    "float16": Noise(0.01, 0.02, 0.01, 0.9, 2**-10),
    "bfloat16": Noise(0.05, 0.1, 0.05, 0.7, 2**-7),
    "int8": Noise(0.25, 0.25, 0.1, 0.5, 1 / 255),
}
_WITHOUT_OFFSET = 0.5
_LEAST_STEPS, _TIMES_HEALTHY = 4, 4
"""Below float32, an output may always be off by this many steps, or this many times a healthy run's error."""
_MOST_IN_FLOAT32, _TIMES_ROUNDING = 0.01, 16
"""In float32, an element may be off by this many times what rounding does, up to this share of the
largest.
"""

Pairs = Sequence[Tuple[Any, Any]]
"""Each has two healthy results for one output, whose distance shows what is usual for the model."""


def usual_noise(precision: str, healthy: Pairs) -> Noise:
    """The limits for a model whose healthy runs lie so far apart. None is above the precision's own."""
    most = NOISE[precision]
    if any(ours.shape != theirs.shape for ours, theirs in healthy):
        return most
    least = _LEAST_STEPS * most.step
    seen = [_shares(*pair) for pair in healthy]
    overall = max([least, *(_TIMES_HEALTHY * shares[0] for shares in seen)])
    single = max([2 * least, *(_TIMES_HEALTHY * shares[1] for shares in seen)])
    return most._replace(overall=min(overall, most.overall), single=min(single, most.single))


def may_be_rounding(ours: Any, theirs: Any) -> bool:
    """Whether a difference in float32 is small enough for that."""
    return theirs.dtype.kind == "f" and _shares(ours, theirs)[1] < _MOST_IN_FLOAT32


def is_rounding(ours: Any, theirs: Any, rounded: Pairs) -> bool:
    """Whether rounding the model's own weights moves this output about as far."""
    seen = [_shares(*pair)[1] for pair in rounded if pair[0].shape == pair[1].shape]
    return may_be_rounding(ours, theirs) and _shares(ours, theirs)[1] <= _TIMES_ROUNDING * max(
        seen, default=0
    )


def _is_quantised(array: Any) -> bool:
    return bool(array.dtype.kind in "iu" and array.dtype.itemsize <= 2)


def _shares(ours: Any, theirs: Any) -> Tuple[float, float]:
    """The two figures that `Noise.overall` and `Noise.single` limit."""
    is_quantised = _is_quantised(theirs)
    ours, theirs = _finite(ours, theirs)
    difference = np.abs(ours - theirs)
    if is_quantised:  # The zero point is no part of the signal, and one step is always rounding.
        theirs, difference = theirs - theirs.mean(), np.maximum(difference - 1, 0)

    def share(error: Any, scale: Any) -> float:
        return 0.0 if not error else float(error / scale) if scale and np.isfinite(error) else float("inf")

    return (
        share(np.linalg.norm(difference), np.linalg.norm(theirs)),
        share(difference.max(initial=0), np.abs(theirs).max(initial=0)),
    )


def close(ours: Any, theirs: Any, stated: Dict[str, Any]) -> Any:
    if np.asarray(theirs).dtype.kind in "fc":
        rtol, atol = stated.get("rtol", RTOL), stated.get("atol", ATOL)
        return np.isclose(ours, theirs, rtol=rtol, atol=atol, equal_nan=True)
    return ours == theirs


def by_element(ours: Any, theirs: Any, stated: Dict[str, Any]) -> Optional[str]:
    wrong = ~np.asarray(close(ours, theirs, stated))
    if not wrong.any():
        return None
    words = f"the values changed in {int(wrong.sum())} of {wrong.size} elements"
    if theirs.dtype.kind == "U":
        return words
    largest = np.abs(ours[wrong].astype(complex) - theirs[wrong].astype(complex)).max()
    return f"{words} (max abs diff {largest:.3g})"


def within_noise(ours: Any, theirs: Any, precision: str, noise: Optional[Noise] = None) -> Optional[str]:
    """Unlike a cosine, this notices a wrong scale, and a single element that is far off."""
    noise, exact = noise or NOISE[precision], by_element(ours, theirs, {})
    if not exact or theirs.dtype.kind in "Uc":
        return exact
    quantised = _is_quantised(theirs)
    if theirs.dtype.kind != "f" and not quantised:
        share = float(np.mean(ours != theirs))
        words = f"{exact}: that is {share:.1%}, where {precision} allows {noise.labels:.0%}"
        return words if share > noise.labels else None
    within_rows = _within_rows(ours, theirs, noise.step)
    figures = "the relative error is", "against the largest value, one is off by"
    for words, share, most in zip(figures, _shares(ours, theirs), (noise.overall, noise.single)):
        if share > most:
            figure = f"{share:.1%}" if np.isfinite(share) else "infinite"
            return f"{exact}: {words} {figure}, where {precision} allows {100 * most:.2g}%"
    if within_rows > _WITHOUT_OFFSET and not quantised:
        figure = f"without each row's mean, the error is {within_rows:.1%}"
        return f"{exact}: {figure}, where {precision} allows {_WITHOUT_OFFSET:.0%}"
    return None


def _within_rows(ours: Any, theirs: Any, step: float) -> float:
    """The error against the spread in each row. An offset, as of logits near -100, inflates other scales."""
    error, signal = centred(ours, theirs)
    whole = _finite(ours, theirs)[1]
    shares = [0.0]
    for size, steps in ((np.linalg.norm, 1), (lambda x: np.abs(x).max(), 3)):
        if size(error) > steps * step * size(whole) and size(signal):
            shares.append(float(size(error) / size(signal)))
    return max(shares)


def centred(ours: Any, theirs: Any) -> Any:
    """The difference and the reference as rows of classes, each less its mean; 0 where not finite."""
    finite = np.isfinite(theirs).reshape(-1, classes_in(theirs))
    count = np.maximum(finite.sum(axis=1, keepdims=True), 1)
    ours, theirs = (x.reshape(finite.shape) for x in _finite(ours, theirs))
    return [finite * (x - x.sum(axis=1, keepdims=True) / count) for x in (ours - theirs, theirs)]


def cosine(ours: Any, theirs: Any, least: float) -> Optional[str]:
    """Each item along the first axis is judged alone, so that one wrong sample of a batch shows."""
    rows = len(theirs) if theirs.ndim > 1 and theirs.size > len(theirs) else 1
    ours, theirs = (x.reshape(rows, -1) for x in _finite(ours, theirs)) if theirs.size else (ours, theirs)
    if np.array_equal(ours, theirs):
        return None
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    similarity = (ours * theirs).sum(axis=1) / np.where(lengths > 0, lengths, 1)
    lowest = np.where(close(ours, theirs, {"rtol": 0, "atol": 1e-12}).all(axis=1), 1, similarity).min()
    if lowest >= least - 1e-12:
        return None
    return f"the cosine similarity is {lowest:.6g}, below the threshold of {least:g}"


def classes_in(array: Any) -> int:
    """The size of the last axis that has more than one element, as in 1×1000×1×1."""
    return next((int(size) for size in reversed(array.shape) if size != 1), 1)


def top_k(ours: Any, theirs: Any, k: int) -> Optional[str]:
    """In each row the k highest must be the reference's, in any order. Ties in the reference may swap."""
    ours, theirs = (np.nan_to_num(x.reshape(-1, classes_in(x))) for x in (ours, theirs))
    chosen = np.argsort(-ours, axis=1, kind="mergesort")[:, :k]
    kth = np.sort(theirs, axis=1)[:, -k, None]
    shared = (theirs[np.arange(len(theirs))[:, None], chosen] >= kth).sum(axis=1)
    if (shared == k).all():
        return None
    return (
        f"the top {k} changed in {int((shared < k).sum())} of {len(shared)} rows: as few as "
        f"{int(shared.min())} agree, where top_k asks for {k}"
    )


def _finite(ours: Any, theirs: Any) -> Any:
    """Both in float64, with zeros where the reference is not finite. Those places are compared apart."""
    finite = np.isfinite(theirs)
    return [np.where(finite, array, 0).astype("f8") for array in (ours, theirs)]


def is_informative(array: Any, atol: float = ATOL) -> bool:
    """Whether it is more than empty or constant."""
    if array.dtype.kind in "fc":
        array = array[np.isfinite(array)]
        if array.size > 1:
            return bool(np.abs(array - array[0]).max() > atol)
        return bool(array.size and np.abs(array[0]) > atol)
    return bool((array != array.flat[0]).any() if array.size > 1 else array.size and array.flat[0])
