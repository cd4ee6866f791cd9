"""Find the fewest parts that are enough for something, such as a failure or its cure."""

from collections.abc import Callable, Sequence

from harness.parts.base import Part, Parts
from harness.plan.cells import Cell
from harness.search import subsets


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
