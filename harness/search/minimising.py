"""Find the fewest parts that are enough for something, such as a failure or its cure."""

from collections.abc import Callable, Mapping, Sequence

from harness.parts.base import Part, Parts
from harness.plan.cells import Cell
from harness.search import subsets


def minimise_by_weight(
    parts: Parts[Part], weights: Mapping[Part, float], decides: Callable[[Cell], bool | None]
) -> list[Part] | None:
    """For parts of which one is likely to be enough, and many may fail for a reason of their own."""
    found = subsets.likeliest(weights, lambda chosen: decides(cell) if (cell := parts.cell(chosen)) else None)
    return minimise(parts, lambda cell: bool(decides(cell)), found) if found and found[1:] else found


def minimise(
    parts: Parts[Part],
    is_enough: Callable[[Cell], bool],
    among: Sequence[Part] | None = None,
    go_on: Callable[[], bool] | None = None,
) -> list[Part]:
    """Some of `among`, or of all the parts, whose cell was seen to be enough. All of them must be enough.

    Without `go_on` it expects that few are needed, and finds each in about log2(n) cells. With it, it drops
    ever smaller stretches, and so has a best set so far whenever `go_on` says to stop.
    """

    def test(chosen: Sequence[Part]) -> bool:
        return bool((cell := parts.cell(chosen)) and is_enough(cell))

    items = parts.items if among is None else among
    return subsets.shrink(items, test, go_on) if go_on else subsets.smallest(items, test)
