"""What changed between two graphs. Nodes are matched by structure, so a new name is no change."""

from collections.abc import Callable, Collection, Hashable, Iterable

import onnx

from harness.graph import reading
from harness.graph.view import View
from harness.results.format import DrawnNode, GraphDifference

_MOST_CHANGES = 30
_NEAR = 3


def difference(good: onnx.ModelProto, bad: onnx.ModelProto, focus: Collection[str] = ()) -> GraphDifference:
    """With `focus`, names of nodes or tensors, only the changes near them are listed, if there are any."""
    before, after = View(reading.inlined(good)), View(reading.inlined(bad))
    twins = _Matcher(before, after).match()
    back = {theirs: ours for ours, theirs in twins.items()}
    changes = [
        dict.fromkeys((at for at in before.nodes if at not in twins), "gone"),
        dict.fromkeys((at for at in after.nodes if at not in back), "added"),
    ]
    words = {(0, at): f"Gone: {before.describe(at)}{before.successors_in_words(at)}." for at in changes[0]}
    words |= {(1, at): f"Added: {after.describe(at)}{after.successors_in_words(at)}." for at in changes[1]}
    for ours, theirs in twins.items():
        if change := _compare(before, after, ours, theirs, twins):
            changes[0][ours] = changes[1][theirs] = change[0]
            words[1, theirs] = change[1]
    ends = [
        f"The {side} changed: {a} became {b}."
        for side, a, b in zip(("inputs", "outputs"), before.ends(), after.ends(), strict=True)
        if a != b
    ]

    centres = [before.find(focus), after.find(focus)]
    centres = [
        centres[0] or [back[x] for x in centres[1] if x in back],
        centres[1] or [twins[x] for x in centres[0] if x in twins],
    ]
    # The nearest first; at the same distance, what is gone before what follows from it.
    distances = [view.distances(centres[side], _NEAR, _NEAR) for side, view in enumerate((before, after))]
    near = {key: distances[key[0]][key[1]] for key in words if key[1] in distances[key[0]]}
    ranked = sorted(near, key=lambda key: near[key] - 2 * (changes[key[0]][key[1]] in ("gone", "added")))
    shown = (ranked or list(words))[:_MOST_CHANGES]
    failing = [list(found) for found in centres]
    if shown and shown[0] not in near:  # Draw the first change instead.
        side, at = next((key for key in shown if key[0] == 1 and key[1] in back), shown[0])
        centres = [[back[at]], [at]] if side and at in back else [[], [at]] if side else [[at], []]
    return GraphDifference(
        changes=[*(words[key] for key in shown), *ends],
        before=_drawing(before, centres[0], changes[0], []) if shown else [],
        after=_drawing(after, centres[1], changes[1], failing[1]) if shown else [],
        elsewhere=len(words) - len(shown),
    )


def _compare(
    before: View, after: View, ours: int, theirs: int, twins: dict[int, int]
) -> tuple[str, str] | None:
    old, new = before.sources[ours], after.sources[theirs]
    expected = [("node", twins.get(x[1]), x[2]) if x[0] == "node" else x for x in old]
    if expected == new and before.attributes[ours] == after.attributes[theirs]:
        return _compare_ranks(before, after, ours, theirs)
    only_values = len(old) == len(new) and all(
        a == b or a[0] == b[0] == "constant" for a, b in zip(expected, new, strict=True)
    )
    if expected == new:
        return (
            "changed",
            f"Changed: the attributes of {after.title(theirs)}: {before.settings(ours)} became "
            f"{after.settings(theirs)}.",
        )
    moves = [
        f"its input {a} became {b}" if a != b else f"its input {a} has other values"
        for a, b, x, y in zip(before.origins(ours), after.origins(theirs), expected, new, strict=False)
        if x != y
    ] or [f"the number of its inputs went from {len(old)} to {len(new)}"]
    kind = "changed" if only_values else "rewired"
    return kind, f"{kind.capitalize()}: {after.describe(theirs)}: {'; '.join(moves)}."


def _compare_ranks(before: View, after: View, ours: int, theirs: int) -> tuple[str, str] | None:
    """A graph also records shapes, and a runtime believes them. One that is lost often becomes a scalar's."""
    for old, new in zip(before.nodes[ours].output, after.nodes[theirs].output, strict=False):
        was, now = before.recorded_rank(old), after.recorded_rank(new)
        if (
            now is not None
            and now != was
            and (was is not None or (not now and before.value(old) != "scalar"))
        ):
            title = after.title(theirs)
            return (
                "changed",
                f"Changed: {title} is recorded to give {after.value(new)}; before: {before.value(old)}.",
            )
    return None


def _drawing(view: View, centres: list[int], changes: dict[int, str], failing: list[int]) -> list[DrawnNode]:
    # A column that reads on a phone: two layers above and one below, each of two nodes, changed ones first.
    drawn = centres[:1]
    for neighbours, layers in ((view.parents, 2), (view.children, 1)):
        layer = centres[:1]
        for _ in range(layers):
            found = dict.fromkeys(x for at in layer for x in neighbours(at) if x not in drawn)
            layer = sorted(found, key=lambda at: at not in changes)[:2]
            drawn += layer
    drawn.sort()
    return [
        DrawnNode.model_validate(
            {
                "name": view.nodes[at].name or view.nodes[at].output[0],
                "operator": view.nodes[at].op_type,
                "change": changes.get(at, "same"),
                "failing": at in failing[:1],
                "inputs": [view.value(name) for name in view.nodes[at].input if name],
                "parents": [drawn.index(x) for x in dict.fromkeys(view.parents(at)) if x in drawn],
            }
        )
        for at in drawn
    ]


Key = Callable[[View, int], Hashable]


class _Matcher:
    def __init__(self, before: View, after: View) -> None:
        self._before, self._after = before, after
        self._twins: dict[int, int] = {}
        self._taken: set[int] = set()

    def match(self) -> dict[int, int]:
        """From the surest evidence to the weakest. Names come late: between two exports they shift."""
        everything = list(self._before.nodes), list(self._after.nodes)
        self._pair(*everything, lambda view, at: (view.upstream[at], view.downstream[at]))
        self._pair(*everything, lambda view, at: view.upstream[at])
        self._pair(*everything, lambda view, at: view.downstream[at])
        self._spread(View.local)
        self._pair(*everything, lambda view, at: (view.nodes[at].op_type, tuple(view.nodes[at].output)))
        self._spread(View.local)
        self._pair(
            *everything,
            lambda view, at: (
                (view.nodes[at].op_type, view.graph_ends(at)) if view.graph_ends(at) else object()
            ),
        )
        self._spread(lambda view, at: view.nodes[at].op_type)
        return self._twins

    def _pair(self, ours: Iterable[int], theirs: Iterable[int], key: Key) -> list[int]:
        waiting: dict[Hashable, list[int]] = {}
        for at in dict.fromkeys(theirs):
            if at not in self._taken:
                waiting.setdefault(key(self._after, at), []).append(at)
        paired = []
        for at in ours:
            if at not in self._twins and (alike := waiting.get(key(self._before, at))):
                self._twins[at] = alike.pop(0)
                self._taken.add(self._twins[at])
                paired.append(at)
        return paired

    def _spread(self, key: Key) -> None:
        """Match the neighbours of matched nodes."""
        front = list(self._twins)
        while front:
            at = front.pop()
            for neighbours in (View.parents, View.children):
                front += self._pair(
                    neighbours(self._before, at), neighbours(self._after, self._twins[at]), key
                )
