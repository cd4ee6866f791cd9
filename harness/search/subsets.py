"""Find a small subset that is enough for something, such as a failure."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


def smallest(items: Sequence[T], is_enough: Callable[[list[T]], bool]) -> list[T]:
    """A subset that was seen to be enough. Each of its members takes about log2(n) probes to find.

    All of `items` must be enough, and none of them must not be.
    """
    needed: list[T] = []
    rest = list(items)
    while rest and not (needed and is_enough(needed)):
        low, high = 0, len(rest)  # rest[:high] is enough, and rest[:low] is not.
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if is_enough(rest[:middle] + needed) else (middle, high)
        needed, rest = [rest[high - 1], *needed], rest[: high - 1]
    for item in list(needed) if len(needed) > 2 else ():
        if is_enough(fewer := [other for other in needed if other != item]):
            needed = fewer
    return needed


def likeliest(weights: Mapping[T, float], decides: Callable[[list[T]], bool | None]) -> list[T] | None:
    """Look for one item that is enough, by trying half of the remaining weight at a time.

    `decides` gives None where it cannot tell. The result is that item; or else the smallest group that was
    seen to be enough; or None.
    """

    def search(group: list[T], is_enough: bool) -> list[T] | None:
        if len(group) < 2:
            return group if group and (is_enough or decides(group)) else None
        sums = list(itertools.accumulate(weights[item] for item in group))
        cut = min(range(1, len(group)), key=lambda at: abs(sums[at - 1] - sums[-1] / 2))
        answer = decides(group[:cut])
        found = search(group[:cut], bool(answer)) if answer is not False else None
        return found or search(group[cut:], False) or (group if is_enough else None)

    return search(list(weights), False)


def shrink(
    items: Sequence[T], is_enough: Callable[[list[T]], bool], go_on: Callable[[], bool] = lambda: True
) -> list[T]:
    """Drop ever smaller stretches of `items`, until no single one can go or `go_on` says to stop."""
    kept, size = list(items), max(len(items) // 2, 1)
    while len(kept) > 1 and go_on():
        before, start = len(kept), 0
        while start < len(kept) and go_on():
            fewer = kept[:start] + kept[start + size :]
            if fewer and is_enough(fewer):
                kept = fewer
            else:
                start += size
        if size == 1 and len(kept) == before:
            break
        size = max(min(size, len(kept)) // 2, 1)
    return kept
