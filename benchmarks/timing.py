"""Time a command, and take the median of several runs."""

import subprocess
import time
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_RUNS, _TOO_LONG_TO_REPEAT = 3, 120


def timed(command: list[str], accepted: tuple[int, ...] = (0,), **how: Any) -> tuple[float, str]:
    """The seconds and the output. An exit code that is not `accepted` ends the benchmark."""
    started = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **how)
    if done.returncode not in accepted:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout[-3000:]}")
    return time.perf_counter() - started, done.stdout


def runs(measure: Callable[[], T], seconds: Callable[[T], float]) -> list[T]:
    """Three runs, the quickest first; or one, if that takes two minutes or more."""
    first = measure()
    more = _RUNS - 1 if seconds(first) < _TOO_LONG_TO_REPEAT else 0
    return sorted([first, *(measure() for _ in range(more))], key=seconds)


def median_run(measure: Callable[[], T], seconds: Callable[[T], float]) -> T:
    found = runs(measure, seconds)
    return found[len(found) // 2]
