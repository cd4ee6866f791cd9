"""Latency and memory over releases and over nights, laid out for SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.axes.releases import rank
from harness.report import legend, pivot, timings
from harness.results.format import CellResult, Interval, Results
from harness.stages.benchmark import LATENCY, MEMORY, Metric

WIDTH, HEIGHT = 440, 250
LEFT, RIGHT, TOP, BOTTOM = 48, 14, 12, 66
_MOST_LABELS, _MOST_SERIES, _MOST_PLOTS = 14, 6, 40


@dataclass(frozen=True)
class Reading:
    """One cell's metrics at one place on the horizontal axis."""

    label: str
    metrics: Mapping[str, float]
    intervals: Mapping[str, Interval]
    statuses: Mapping[str, str]
    cell: str = ""


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    low: float
    high: float
    status: str
    words: str
    cell: str


@dataclass(frozen=True)
class Plot:
    title: str
    columns: list[tuple[float, str]]
    """The places and the texts of the labels below it."""
    ticks: list[tuple[float, str]]
    series: dict[str, list[Dot]]


def over_releases(results: Results) -> list[Plot]:
    found = [x for chart in (*_of_grid(results), *_of_searches(results)) for x in _plots(*chart)]
    return found[:_MOST_PLOTS]


def over_nights(results: Results) -> list[Plot]:
    """A line follows one place in the matrix file, whose `latest` may have moved."""
    nights = [night.name for night in results.history]
    found: list[Plot] = []
    for model, cells in _by_model(results.cells).items():
        newest = list({cell.slot: cell for cell in cells}.values())
        series = {
            title: [
                Reading(night.name, x.metrics, x.intervals, x.statuses)
                for night in results.history
                if (x := night.timings.get(cell.slot))
            ]
            for cell, title in zip(newest, timings.titles(newest), strict=True)
        }
        found += _plots(f"{model} by night", nights, series)
    return found[:_MOST_PLOTS]


Chart = tuple[str, list[str], dict[str, list[Reading]]]
"""A title, the labels of the horizontal axis, and the lines by name."""


def _by_model(cells: Sequence[CellResult]) -> dict[str, list[CellResult]]:
    found: dict[str, list[CellResult]] = {}
    for cell in (x for x in cells if x.metrics):
        found.setdefault(legend.subject(cell), []).append(cell)
    return found


def _reading(label: str, cell: CellResult) -> Reading:
    return Reading(
        label, cell.metrics, cell.intervals, {x.metric: x.status for x in cell.comparisons}, cell.id
    )


def _of_grid(results: Results) -> Iterator[Chart]:
    """Each model along the axis that has the most releases. The other axes make the lines."""
    for model, cells in _by_model([x for x in results.cells if x.slot or not results.bisections]).items():
        described = [pivot.headings(cell) for cell in cells]
        values = {x: dict.fromkeys(y.get(x, pivot.ABSENT) for y in described) for y in described for x in y}
        axis = max(values, key=lambda name: (len(values[name]), name in results.releases), default="")
        series: dict[str, list[Reading]] = {}
        for cell, headings in zip(cells, described, strict=True):
            others = (f"{x} {label}" for x, label in headings.items() if x != axis and len(values[x]) > 1)
            name = ", ".join(others) if cell.slot else ""
            series.setdefault(name, []).append(_reading(headings.get(axis, pivot.ABSENT), cell))
        labels, days = list(values.get(axis, ())), results.releases.get(axis, {})
        ordered = sorted((x for x in labels if rank(x, days) is not None), key=lambda x: rank(x, days))
        yield f"{model} by {axis}", [*(x for x in labels if x not in ordered), *ordered], series


def _of_searches(results: Results) -> Iterator[Chart]:
    """The searches along one package's releases share a chart."""
    cells = results.by_id()
    found: dict[tuple[str, str], dict[str, Reading]] = {}
    for line in results.bisections:
        for x in line.releases:
            if x.cell in cells and cells[x.cell].metrics:
                found.setdefault((legend.subject(cells[x.cell]), line.package or ""), {}).setdefault(
                    x.version, _reading(x.version, cells[x.cell])
                )
    for (model, package), readings in found.items():
        days = results.releases.get(package) or dict.fromkeys(readings)
        labels = sorted(readings, key=lambda x: rank(x, days) or ())
        yield f"{model} by {package}, in the search", labels, {"": list(readings.values())}


def _plots(title: str, labels: list[str], series: dict[str, list[Reading]]) -> Iterator[Plot]:
    shown = dict(list(series.items())[-_MOST_SERIES:])
    cut = f" (the last {len(shown)} of {len(series)} lines)" if len(shown) < len(series) else ""
    for metric in (LATENCY, MEMORY):
        highs = [
            x.intervals[metric.name][1] for line in shown.values() for x in line if metric.name in x.intervals
        ]
        if len(highs) > 1:
            yield _plot(f"{title}: {metric.title} in {metric.unit}{cut}", labels, shown, metric, max(highs))


def _plot(
    title: str, labels: list[str], series: dict[str, list[Reading]], metric: Metric, most: float
) -> Plot:
    """The vertical axis begins at 0, so that a small change looks small."""
    step = _round_up(most / 4)
    top, width = step * math.ceil(most / step), (WIDTH - LEFT - RIGHT) / len(labels)
    places = {label: round(LEFT + width * (at + 0.5), 1) for at, label in enumerate(labels)}

    def height(value: float) -> float:
        return round(HEIGHT - BOTTOM - (HEIGHT - BOTTOM - TOP) * value / top, 1)

    def dot(x: Reading) -> Dot:
        value, (low, high) = x.metrics[metric.name], x.intervals[metric.name]
        status = x.statuses.get(metric.name, "OK")
        words = f"{x.label}: {metric.amount(value)} ({metric.amount(low)} to {metric.amount(high)}), {status}"
        return Dot(places[x.label], height(value), height(low), height(high), status, words, x.cell)

    return Plot(
        title,
        columns=[(places[x], x) for x in labels[:: -math.ceil(len(labels) / _MOST_LABELS)]],
        ticks=[(height(step * at), f"{step * at:g}") for at in range(round(top / step) + 1)],
        series={
            name: sorted((dot(x) for x in line if metric.name in x.intervals), key=lambda x: x.x)
            for name, line in series.items()
        },
    )


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next(power * x for x in (1, 2, 5, 10) if power * x >= value)
