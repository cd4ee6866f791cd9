"""Find where a failure begins, among releases numbered from the good end to the bad."""

import math
from collections.abc import Callable, Mapping, Sequence

OK = "OK"
Mark = str | None
"""`OK`, a failure's signature, or None for a release that cannot be tested."""

Probe = Callable[[Sequence[int]], Sequence[Mark]]
_FILL_IN = 12


def open_gap(known: Mapping[int, Mark]) -> list[int]:
    """The releases that could still move a boundary.

    Only the failures after the last OK count. The first release with each signature needs a tested
    release right before it, or that signature could have begun earlier.
    """
    last_good = max(at for at, verdict in known.items() if verdict == OK)
    previous, seen = last_good, set()
    for at in sorted(at for at, verdict in known.items() if at > last_good and verdict):
        if known[at] not in seen and (gap := [x for x in range(previous + 1, at) if x not in known]):
            return gap
        seen.add(known[at])
        previous = at
    # Behind another failure there may be an OK release. Where few lie there, they are all tried.
    first_bad = min(at for at, verdict in known.items() if at > last_good and verdict == known[max(known)])
    hidden = [x for x in range(last_good + 1, first_bad) if x not in known]
    return hidden if len(hidden) <= _FILL_IN else []


def probes_left(gap: Sequence[int]) -> int:
    return math.ceil(math.log2(len(gap) + 1))


def narrow(
    known: Mapping[int, Mark],
    probe: Probe,
    width: int = 1,
    progress: Callable[[Sequence[int]], None] = lambda gap: None,
) -> dict[int, Mark]:
    """Probe until no gap is open.

    `known` has the good end as its lowest key and the bad end as its highest. `width` releases are
    probed at a time.
    """
    known = dict(known)
    while gap := open_gap(known):
        progress(gap)
        spread = (gap[len(gap) * part // (width + 1)] for part in range(1, width + 1))
        chosen = list(dict.fromkeys(spread))
        known.update(zip(chosen, probe(chosen), strict=True))
    return known


def latest_telling(
    count: int, is_ok: Callable[[int], bool], stays: Callable[[int], bool], tries: int = 64
) -> tuple[int | None, int]:
    """Among later releases: one that is OK, if any; and the last before it in which a failure `stays`, or -1.

    The newest ones may not run beside the old packages, and then tell nothing of it.
    """
    low, high, at = -1, count, count - 1
    while at > low and (tries := tries - 1) >= 0:
        if is_ok(at):
            return at, low
        low, high = (at, high) if stays(at) else (low, at)
        at = (low + high) // 2
    return None, low
