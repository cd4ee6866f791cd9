"""Find a small subset that is enough for something, such as a failure."""

from collections.abc import Callable, Sequence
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
