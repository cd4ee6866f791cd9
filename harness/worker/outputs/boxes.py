"""Match two lists of detections by box and class, whatever their order and their number."""

from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

import numpy as np

from ..tensors import Arrays
from . import detections

# A detection near the score at which the list is cut off comes and goes with rounding.
_NEAR_THE_CUT, _MOST_AT_THE_CUT = 0.05, 0.1


class DetectionOutputs(NamedTuple):
    """The outputs that describe the same detections."""

    boxes: str
    names: List[str]
    axis: int
    """The axis that counts the detections."""


class _Layout(NamedTuple):
    start: int
    """The first of the box's four columns."""
    centred: bool
    classes: List[Tuple[str, Optional[int]]]
    scores: List[Tuple[str, Optional[int]]]


class Match(NamedTuple):
    problem: Optional[str]
    ours: Arrays
    """The matched rows of each output, in the same order as in `theirs`."""
    theirs: Arrays


def groups(arrays: Arrays) -> List[DetectionOutputs]:
    return [DetectionOutputs(*found) for found in detections.groups(arrays)]


def is_ranked(group: DetectionOutputs, arrays: Arrays) -> bool:
    """Whether the outputs are surely detections: corners, beside scores in falling order."""
    layout = _layout(group, arrays)
    if layout.centred or not layout.scores or arrays[group.boxes].shape[group.axis] < 2:
        return False
    return bool((np.diff(_column(arrays, group, layout.scores[0]), axis=-1) <= 0).all())


def judged(group: DetectionOutputs, arrays: Arrays) -> List[str]:
    """The outputs that matching judges: the boxes and the classes."""
    return [group.boxes, *(name for name, _ in _layout(group, arrays).classes)]


def match(group: DetectionOutputs, actual: Arrays, expected: Arrays, least: float) -> Match:
    layout = _layout(group, expected if expected[group.boxes].size else actual)
    rows: List[Dict[str, List[Any]]] = [{name: [] for name in group.names} for _ in range(2)]
    for image in np.ndindex(*expected[group.boxes].shape[: group.axis]):
        sides = [{name: arrays[name][image] for name in group.names} for arrays in (actual, expected)]
        problem, pairs = _match_image(group._replace(axis=0), layout, sides, least)
        if problem:
            return Match(problem, {}, {})
        for kept, side, chosen in zip(rows, sides, pairs.T):
            for name in group.names:
                kept[name].append(side[name][chosen])
    ours, theirs = ({x: np.concatenate(parts) for x, parts in kept.items() if parts} for kept in rows)
    return Match(None, ours, theirs)


def unmatched(group: DetectionOutputs, actual: Arrays, expected: Arrays, least: float) -> float:
    """The share of both sides' detections that the other side has no box of the same class for."""
    layout, found = _layout(group, expected), []
    for image in np.ndindex(*expected[group.boxes].shape[: group.axis]):
        sides = [{name: arrays[name][image] for name in group.names} for arrays in (actual, expected)]
        near = _overlaps_in_class(group._replace(axis=0), layout, sides) >= least
        found += [*near.any(axis=0), *near.any(axis=1)]
    return 1 - float(np.mean(found)) if found else 0.0


def _layout(group: DetectionOutputs, arrays: Arrays) -> _Layout:
    """Beside the box, whole numbers are classes, and other numbers are scores."""
    table = arrays[group.boxes].reshape(-1, arrays[group.boxes].shape[-1])
    width = table.shape[1]

    def has_corners(start: int) -> bool:
        return bool((table[:, start + 2 : start + 4] >= table[:, start : start + 2]).all())

    def fits(start: int) -> bool:
        rest = np.delete(table, range(start, start + 4), axis=1).T
        return has_corners(start) and all(_is_whole(x) or (np.abs(x) <= 1).all() for x in rest)

    def has_score(start: int) -> bool:
        return not _is_whole(np.delete(table, range(start, start + 4), axis=1))

    start = max(filter(fits, range(width - 3)), key=has_score, default=0)
    places: List[Tuple[str, Optional[int]]] = [
        (group.boxes, column) for column in range(width) if not start <= column < start + 4
    ]
    places += [
        (name, None)
        for name in group.names
        if arrays[name].size == len(table) and name != group.boxes and arrays[name].dtype.kind in "fiu"
    ]
    classes = [place for place in places if _is_whole(_column(arrays, group, place))]
    return _Layout(start, not has_corners(start), classes, [x for x in places if x not in classes])


def _is_whole(values: Any) -> bool:
    return bool((values == np.round(values)).all())


def _column(arrays: Arrays, group: DetectionOutputs, place: Tuple[str, Optional[int]]) -> Any:
    name, column = place
    array = arrays[name]
    return array.reshape(array.shape[: group.axis + 1]) if column is None else array[..., column]


def _corners(table: Any, layout: _Layout) -> Any:
    box = table[:, layout.start : layout.start + 4].astype("f8")
    return np.c_[box[:, :2] - box[:, 2:] / 2, box[:, :2] + box[:, 2:] / 2] if layout.centred else box


def _overlaps(ours: Any, theirs: Any) -> Any:
    low, high = np.maximum(ours[:, None, :2], theirs[:, :2]), np.minimum(ours[:, None, 2:], theirs[:, 2:])
    shared = np.clip(high - low, 0, None).prod(axis=2)
    areas = [np.abs(x[:, 2:] - x[:, :2]).prod(axis=1) for x in (ours, theirs)]
    union = areas[0][:, None] + areas[1] - shared
    # Boxes without an area, such as padding, match if they lie in the same place.
    same = np.isclose(ours[:, None], theirs, rtol=1e-2, atol=1e-3).all(axis=2)
    return np.nan_to_num(np.where(union > 0, shared / np.where(union > 0, union, 1), same))


def _overlaps_in_class(group: DetectionOutputs, layout: _Layout, sides: List[Arrays]) -> Any:
    overlaps = _overlaps(*(_corners(side[group.boxes], layout) for side in sides))
    for place in layout.classes:
        ours, theirs = (_column(side, group, place) for side in sides)
        overlaps = overlaps * (ours[:, None] == theirs)
    return overlaps


def _match_image(
    group: DetectionOutputs, layout: _Layout, sides: List[Arrays], least: float
) -> Tuple[Optional[str], Any]:
    corners = [_corners(side[group.boxes], layout) for side in sides]
    overlaps = _overlaps_in_class(group, layout, sides)
    pairs = []
    taken: List[Set[int]] = [set(), set()]
    candidates = np.argwhere(overlaps >= least - 1e-9)
    for mine, other in sorted(map(tuple, candidates), key=lambda pair: -overlaps[pair]):
        if mine not in taken[0] and other not in taken[1]:
            pairs.append((mine, other))
            taken[0].add(mine)
            taken[1].add(other)
    for at, whose in ((1, "the reference's"), (0, "its")):
        real = [row for row, box in enumerate(corners[at]) if (box != box[0]).any() or np.isnan(box).any()]
        left = [row for row in real if row not in taken[at]]
        if left and not _at_the_cut(group, layout, sides[at], real, left):
            free = [row for row in range(len(corners[1 - at])) if row not in taken[1 - at]]
            best = max([0.0, *(overlaps.T if at else overlaps)[left[0], free]])
            return (
                f"{len(left)} of {whose} {len(real)} detections have no match of the same class: the "
                f"best IoU for row {left[0]} is {best:.3g}, below the threshold of {least:g}"
            ), None
    return None, np.array(sorted(pairs, key=lambda pair: pair[1]), int).reshape(-1, 2)


def _at_the_cut(
    group: DetectionOutputs, layout: _Layout, side: Arrays, real: List[int], left: List[int]
) -> bool:
    if not layout.scores or len(left) > _MOST_AT_THE_CUT * len(real):
        return False
    scores = _column(side, group, layout.scores[0])
    return bool((scores[left] <= scores[real].min() + _NEAR_THE_CUT).all())
