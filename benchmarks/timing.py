"""Time a command, and take the median of several runs."""

import subprocess
import time
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
Lines = list[tuple[float, str]]
"""Each line of a command's output, with the second in which it came."""
_RUNS, _TOO_LONG_TO_REPEAT = 3, 120


def timed(command: list[str], accepted: tuple[int, ...] = (0,), **how: Any) -> tuple[float, str]:
    """The seconds and the output. An exit code that is not `accepted` ends the benchmark."""
    seconds, lines = timed_lines(command, accepted, **how)
    return seconds, "".join(line for _, line in lines)


def timed_lines(command: list[str], accepted: tuple[int, ...] = (0,), **how: Any) -> tuple[float, Lines]:
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **how
    ) as child:
        lines = [(time.perf_counter() - started, line) for line in child.stdout or ()]
    if child.returncode not in accepted:
        raise SystemExit(f"{' '.join(command)} failed:\n{''.join(line for _, line in lines)[-3000:]}")
    return time.perf_counter() - started, lines


def seconds_until(lines: Lines, words: str) -> float:
    """When the first line with these words was printed, or else the last line."""
    return next((seconds for seconds, line in lines if words in line), lines[-1][0])


def runs(measure: Callable[[], T], seconds: Callable[[T], float]) -> list[T]:
    """Three runs, the quickest first; or one, if that takes two minutes or more."""
    first = measure()
    more = _RUNS - 1 if seconds(first) < _TOO_LONG_TO_REPEAT else 0
    return sorted([first, *(measure() for _ in range(more))], key=seconds)


def median_run(measure: Callable[[], T], seconds: Callable[[T], float]) -> T:
    found = runs(measure, seconds)
    return found[len(found) // 2]
