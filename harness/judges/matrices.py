"""The confirmed claims that a matrix's cells support, from every judge."""

from collections.abc import Iterator, Mapping, Sequence

from harness.axes.releases import ReleaseDays
from harness.checks.measured import Measured
from harness.judges.investigation import confirm
from harness.judges.registry import JUDGES
from harness.search import claims, study
from harness.search.claims import Claim
from harness.search.grid import grids
from harness.search.prober import Measurements

Days = Mapping[str, ReleaseDays]
"""The releases of each axis."""


def mark_lost(measurements: Measurements, cells: Sequence[Measured], days: Days) -> None:
    """Note the checks that cells lose without failing, so that the table can be shown before any search."""
    for grid in grids(cells, days):
        for judge in JUDGES:
            list(judge.lost_in(measurements, grid))


def unconfirmed(measurements: Measurements, cells: Sequence[Measured], days: Days) -> list[Claim]:
    found = list(grids(cells, days))
    return claims.merge(x for judge in JUDGES for grid in found for x in judge.in_grid(measurements, grid))


def confirmed(
    measurements: Measurements, cells: Sequence[Measured], days: Days, pool_models: bool = True
) -> list[Claim]:
    return confirm(measurements, unconfirmed(measurements, cells, days), pool_models)


def every_boundary(measurements: Measurements, cells: Sequence[Measured], days: Days) -> Iterator[Claim]:
    for grid in grids(cells, days):
        for judge in (x for x in JUDGES if not x.is_costly):
            yield from study.every_boundary(measurements, grid, judge.failing(measurements, grid))
