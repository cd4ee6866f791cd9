"""Ctrl-C ends a job, but not what it had measured."""

import contextlib
from collections.abc import Callable, Iterator

from harness.report.conclusions import PARTIAL
from harness.results.format import Results


class Interrupted(KeyboardInterrupt):
    def __init__(self, results: Results) -> None:
        self.results = results


@contextlib.contextmanager
def keeping(so_far: Callable[[], Results]) -> Iterator[None]:
    """Turn Ctrl-C inside the block into `Interrupted`, with `so_far()` marked as partial."""
    try:
        yield
    except KeyboardInterrupt:
        results = so_far()
        if not results.partial:
            results.partial, results.verdict = True, f"{results.verdict} {PARTIAL}"
        raise Interrupted(results) from None
