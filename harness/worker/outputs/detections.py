"""Line up two lists of detections, so that the order among equal scores does not count.

Outputs are taken for detections by their values: boxes, and beside them scores in falling order.
Rows change places only with rows of the same score, so no real difference is hidden.
"""

from typing import Any, Callable, List, Optional, Tuple

import numpy as np

from ..tensors import Arrays

Close = Callable[[Any, Any], Any]


def align(actual: Arrays, expected: Arrays, close: Close) -> Tuple[Arrays, List[str]]:
    """`actual` with its rows in `expected`'s order, and notes on what was allowed."""
    aligned, notes = dict(actual), set()
    for _, names, axis in groups(expected):
        for name in names:
            aligned[name] = actual[name].copy()
        for image in np.ndindex(*expected[names[0]].shape[:axis]):
            ours = [aligned[name][image] for name in names]
            theirs = [expected[name][image] for name in names]
            note = _align_rows(ours, theirs, close)
            if note:
                notes.add(note)
    return aligned, sorted(notes)


def groups(arrays: Arrays) -> List[Tuple[str, List[str], int]]:
    """Each output of boxes, with all that describe the same detections, and the axis that counts them."""
    names = list(arrays)
    boxes = [
        name
        for name, array in arrays.items()
        if array.dtype.kind == "f" and array.ndim in (2, 3) and 4 <= array.shape[-1] <= 7
    ]
    boxes = [name for name in boxes if "box" in name.lower()] or boxes  # Logits may be as narrow.
    if len(boxes) > 1 and all(arrays[name].ndim == 2 for name in boxes):  # One set an image.
        starts = [0] + [names.index(name) for name in boxes[1:]]
        spans = [names[start:end] for start, end in zip(starts, [*starts[1:], len(names)])]
    else:
        spans = [names]
    found = []
    for box, span in zip(boxes, spans):
        rows = arrays[box].shape[:-1]
        found.append((box, [n for n in span if arrays[n].shape[: len(rows)] == rows], len(rows) - 1))
    return found


def _scores(arrays: List[Any]) -> Optional[Callable[[List[Any]], Any]]:
    """How to take the scores from a group's arrays."""
    places: List[Tuple[int, Any]] = [(at, slice(None)) for at, x in enumerate(arrays) if x.ndim == 1]
    for at, array in enumerate(arrays):
        if array.ndim == 2 and array.shape[1] <= 7:
            places += [(at, (slice(None), column)) for column in range(4, array.shape[1])]
    for at, where in places:
        values = arrays[at][where]
        if values.dtype.kind == "f" and len(values) > 1 and (np.diff(values) <= 0).all():
            return lambda group: group[at][where]
    return None


def _align_rows(ours: List[Any], theirs: List[Any], close: Close) -> Optional[str]:
    """Reorder `ours` in place."""
    scores_of = _scores(theirs)
    if scores_of is None or not close(scores_of(ours), scores_of(theirs)).all():
        return None
    scores = scores_of(theirs)

    def same(mine: int, other: int) -> bool:
        return all(np.all(close(a[mine], b[other])) for a, b in zip(ours, theirs))

    order = list(range(len(scores)))
    wanted = [row for row in order if not same(row, row)]
    free = list(wanted)
    for row in wanted:
        match = next((mine for mine in free if same(mine, row)), None)
        if match is None:
            return None
        order[row] = match
        free.remove(match)
    if not wanted:
        return None
    for array in ours:
        array[...] = array[order]
    return "detections of equal score came in another order"
