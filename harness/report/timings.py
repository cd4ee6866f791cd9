"""The benchmark's metrics as a table: a row for each cell that was timed."""

from collections.abc import Sequence

from harness.report import legend, pivot
from harness.results.format import CellResult
from harness.stages.benchmark import LATENCY, METRICS, Metric

LEGEND = (
    "A ratio (×) is to the baseline: the best earlier release, or the good versions of a search. "
    "A metric over the limit is marked NG, and one that the noise left undecided N/A."
)


def rows(cells: Sequence[CellResult]) -> list[list[str]]:
    """The header, then the cells. It is empty if none was timed."""
    timed = [cell for cell in cells if cell.metrics]
    metrics = [x for x in METRICS.values() if any(x.name in cell.metrics for cell in timed)]
    body = [
        [title, *(value(cell, x) for x in metrics)] for cell, title in zip(timed, titles(timed), strict=True)
    ]
    return [["", *(x.title for x in metrics)], *body] if body else []


def titles(cells: Sequence[CellResult]) -> list[str]:
    """For each cell, what tells it from the others."""
    described = [{"": legend.subject(cell)} | pivot.headings(cell) for cell in cells]
    names = {name for x in described for name in x}
    varying = {name for name in names if len({x.get(name) for x in described}) > 1} or {""}
    return [", ".join(f"{name} {x[name]}".strip() for name in x if name in varying) for x in described]


def value(cell: CellResult, metric: Metric) -> str:
    if metric.name not in cell.metrics:
        return "-"
    amount = metric.amount(cell.metrics[metric.name])
    found = next((x for x in cell.comparisons if x.metric == metric.name), None)
    if not found or (found.status == "OK" and metric is not LATENCY):
        return amount
    return f"{amount} {found.ratio:.2f}×" + ("" if found.status == "OK" else f" {found.status}")
