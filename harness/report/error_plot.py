"""Each tensor's error along a graph, laid out for SVG."""

import math
from dataclasses import dataclass

from harness.results.format import Explanation

_DECADES = 8


@dataclass(frozen=True)
class ErrorDot:
    x: float
    y: float
    words: str


@dataclass(frozen=True)
class ErrorPlot:
    points: list[ErrorDot]
    ticks: list[tuple[float, str]]
    marked: ErrorDot | None
    label: str
    width, height, left, right, top, bottom = 440, 230, 48, 426, 26, 204


def of(explanation: Explanation) -> ErrorPlot:
    """The scale is logarithmic, and its lowest line is for no error at all."""
    last = max(x.place for x in explanation.tensor_errors) or 1

    def height(error: float) -> float:
        down = min(-math.log10(error), _DECADES) if error > 0 else _DECADES + 1
        return round(ErrorPlot.top + (ErrorPlot.bottom - ErrorPlot.top) * down / (_DECADES + 1), 1)

    points = {
        x.tensor: ErrorDot(
            round(ErrorPlot.left + (ErrorPlot.right - ErrorPlot.left) * x.place / last, 1),
            height(x.error),
            f"{x.operator}, {x.tensor}: {x.error:.2g}",
        )
        for x in explanation.tensor_errors
    }
    ticks = [(height(10.0**-n), f"1e-{n}" if n else "1") for n in range(0, _DECADES + 1, 2)]
    label = f"{explanation.node.operator} {explanation.node.name}" if explanation.node else ""
    marked = points.get(explanation.first_wrong_tensor or "")
    return ErrorPlot(list(points.values()), [*ticks, (height(0), "0")], marked, label)
