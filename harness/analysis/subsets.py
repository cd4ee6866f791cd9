"""Find a small subset for which something holds, such as "the failure is still there"."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def smallest(items: Sequence[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """For few culprits among many: about log2(n) probes each.

    It must hold for all of `items` and not for none. What comes back was seen to hold.
    """
    needed: list[T] = []
    rest = list(items)
    while rest and not (needed and holds(needed)):
        low, high = 0, len(rest)  # It holds with rest[:high], and not with rest[:low].
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if holds(rest[:middle] + needed) else (middle, high)
        needed, rest = [rest[high - 1], *needed], rest[: high - 1]
    for item in list(needed) if len(needed) > 2 else ():
        if holds(fewer := [other for other in needed if other != item]):
            needed = fewer
    return needed


def shrink(
    items: Sequence[T], holds: Callable[[list[T]], bool], go_on: Callable[[], bool] = lambda: True
) -> list[T]:
    """Drop ever smaller stretches of `items`, until no single one can go or `go_on` says to stop."""
    kept, size = list(items), max(len(items) // 2, 1)
    while len(kept) > 1 and go_on():
        before, start = len(kept), 0
        while start < len(kept) and go_on():
            fewer = kept[:start] + kept[start + size :]
            if fewer and holds(fewer):
                kept = fewer
            else:
                start += size
        if size == 1 and len(kept) == before:
            break
        size = max(min(size, len(kept)) // 2, 1)
    return kept
