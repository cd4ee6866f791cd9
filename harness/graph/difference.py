"""What changed between two graphs. Nodes are matched by structure, so a new name is no change."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from pathlib import Path

import onnx

from harness.graph import reading
from harness.graph.view import View
from harness.results.format import DrawnNode, GraphDifference

_MOST_CHANGES = 12
_NEAR = 3
Node = tuple[int, int]
"""0 for the good graph or 1 for the bad, and the node's place in it."""


def of_files(before: Path, after: Path) -> GraphDifference:
    """Their external data counts too."""
    models = [reading.read_model(path) for path in (before, after)]
    for model, path in zip(models, (before, after), strict=True):
        reading.fingerprint_external_data(model, path)
    return difference(models[0], models[1])


def difference(good: onnx.ModelProto, bad: onnx.ModelProto, focus: Collection[str] = ()) -> GraphDifference:
    """With `focus`, names of nodes or tensors, only the changes near them are listed, if there are any."""
    views = View(reading.inlined(good)), View(reading.inlined(bad))
    twins = _Matcher(*views).match()
    counterparts = twins, {theirs: ours for ours, theirs in twins.items()}
    changes, words = _changes(*views, twins)
    named = [view.find(focus) for view in views]
    centres = [
        named[side] or [counterparts[1 - side][x] for x in named[1 - side] if x in counterparts[1 - side]]
        for side in (0, 1)
    ]
    near = _near(views, centres, changes, words)
    shown = (near or list(words))[:_MOST_CHANGES]
    if not shown:
        return GraphDifference(changes=_changed_ends(*views))
    middles = centres if near else _first_change(shown, counterparts[1])
    around = [_around(views[side], middles[side], changes[side]) for side in (0, 1)]
    drawn = [_in_both(side, around, counterparts) for side in (0, 1)]
    return GraphDifference(
        changes=[*(words[key] for key in shown), *_changed_ends(*views)],
        before=_drawing(views[0], drawn[0], changes[0], []),
        after=_drawing(views[1], drawn[1], changes[1], centres[1]),
        elsewhere=len(words) - len(shown),
    )


def _changes(
    before: View, after: View, twins: dict[int, int]
) -> tuple[list[dict[int, str]], dict[Node, str]]:
    """For each graph, the kind of change of each node that has one; and each change in words."""
    matched = set(twins.values())
    changes = [
        dict.fromkeys((at for at in before.nodes if at not in twins), "gone"),
        dict.fromkeys((at for at in after.nodes if at not in matched), "added"),
    ]
    words = {(0, at): f"Gone: {before.describe(at)}{before.successors_in_words(at)}." for at in changes[0]}
    words |= {(1, at): f"Added: {after.describe(at)}{after.successors_in_words(at)}." for at in changes[1]}
    for ours, theirs in twins.items():
        if change := _compare(before, after, ours, theirs, twins):
            changes[0][ours] = changes[1][theirs] = change[0]
            words[1, theirs] = change[1]
    return changes, words


def _changed_ends(before: View, after: View) -> list[str]:
    ends = zip(("inputs", "outputs"), before.ends(), after.ends(), strict=True)
    return [f"The {side} changed: {a} became {b}." for side, a, b in ends if a != b]


def _near(
    views: tuple[View, View], centres: list[list[int]], changes: list[dict[int, str]], changed: Iterable[Node]
) -> list[Node]:
    """The changed nodes near the centres, the nearest first, and causes before their effects."""
    distances = [view.distances(centres[side], _NEAR, _NEAR) for side, view in enumerate(views)]
    ranks = {
        (side, at): distances[side][at] - 2 * (changes[side][at] in ("gone", "added"))
        for side, at in changed
        if at in distances[side]
    }
    return sorted(ranks, key=ranks.__getitem__)


def _first_change(shown: list[Node], back: dict[int, int]) -> list[list[int]]:
    """For each graph, the node to draw the picture around. A node that both graphs have is preferred."""
    side, at = next((key for key in shown if key[0] == 1 and key[1] in back), shown[0])
    return [[back[at]] if at in back else [], [at]] if side else [[at], []]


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
    moves = [
        f"its input {a} became {b}" if a != b else f"its input {a} has other values"
        for a, b, x, y in zip(before.origins(ours), after.origins(theirs), expected, new, strict=False)
        if x != y
    ]
    if len(old) != len(new):
        moves.append(f"the number of its inputs went from {len(old)} to {len(new)}")
    moves = [*_other_settings(before, after, ours, theirs), *moves]
    kind = "changed" if only_values else "rewired"
    return kind, f"{kind.capitalize()}: {after.title(theirs)}: {'; '.join(moves)}."


def _other_settings(before: View, after: View, ours: int, theirs: int) -> list[str]:
    old, new = before.settings(ours), after.settings(theirs)
    differing = {name for name, _ in {*before.attributes[ours]} ^ {*after.attributes[theirs]}}
    return [
        f"{name} has other values"
        if old.get(name) == new.get(name)
        else f"{name} went from {old.get(name, 'its default')} to {new.get(name, 'its default')}"
        for name in sorted(differing)
    ]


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


def _around(view: View, centres: list[int], changes: dict[int, str]) -> dict[int, bool]:
    """A column that reads on a phone: two layers above and one below, each of two nodes, changed ones first.

    Each node comes with whether the picture needs it. It can do without the unchanged ones at the top.
    """
    drawn = dict.fromkeys(centres[:1], True)
    for neighbours, layers in ((view.parents, 2), (view.children, 1)):
        layer = centres[:1]
        for depth in range(layers):
            found = dict.fromkeys(x for at in layer for x in neighbours(at) if x not in drawn)
            layer = sorted(found, key=lambda at: at not in changes)[:2]
            drawn |= {at: depth == 0 or at in changes for at in layer}
    return drawn


def _in_both(side: int, around: list[dict[int, bool]], counterparts: Sequence[dict[int, int]]) -> list[int]:
    """A node that both graphs have is in both pictures or in neither, so that it does not look added."""
    back = counterparts[1 - side]
    theirs = {back[at]: is_needed for at, is_needed in around[1 - side].items() if at in back}
    needed = (at for nodes in (around[side], theirs) for at, is_needed in nodes.items() if is_needed)
    return sorted({*needed, *(around[side].keys() & theirs.keys())})


def _drawing(view: View, drawn: list[int], changes: dict[int, str], failing: list[int]) -> list[DrawnNode]:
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


NodeKey = Callable[[View, int], Hashable]


class _Matcher:
    def __init__(self, before: View, after: View) -> None:
        self._before, self._after = before, after
        self._twins: dict[int, int] = {}
        self._taken: set[int] = set()

    def match(self) -> dict[int, int]:
        """Match nodes by the surest evidence first. Names come late, since they shift between two exports."""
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

    def _pair(self, ours: Iterable[int], theirs: Iterable[int], key: NodeKey) -> list[int]:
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

    def _spread(self, key: NodeKey) -> None:
        """Match the neighbours of matched nodes."""
        front = list(self._twins)
        while front:
            at = front.pop()
            for neighbours in (View.parents, View.children):
                front += self._pair(
                    neighbours(self._before, at), neighbours(self._after, self._twins[at]), key
                )
