"""Set tonight's benchmarks against earlier nights' versions, which are timed again.

The fastest night stays a baseline beside the last good one, so that small slowdowns cannot add up unseen.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.engine import cell_results
from harness.engine.trace import Trace
from harness.jobs.nightly.past import Past
from harness.plan.cells import Cell
from harness.plan.grid import Plan
from harness.results.format import CellResult
from harness.results.nights import GoodNight
from harness.spec.pins import label_order
from harness.stages.base import Role
from harness.stages.benchmark import LATENCY


def with_earlier_nights(plan: Plan, past: Past) -> Plan:
    cells = (
        replace(x, baselines=(*x.baselines, *_earlier(x, past))) if x.has(Role.BENCHMARK) else x
        for x in plan.cells
    )
    return replace(plan, cells=tuple(cells))


def _earlier(cell: Cell, past: Past) -> Iterator[Cell]:
    unmeasured = cell_results.result_of(Trace(cell))
    for night in filter(None, (past.watch.fastest.get(cell.slot), past.good_night(unmeasured))):
        if not _has_later_release(night.cell, unmeasured):
            yield past.as_on(night, replace(cell, baselines=()), night.cell.source)


def _has_later_release(then: CellResult, now: CellResult) -> bool:
    """That a release is slower than a later one is no regression."""
    orders = ((label_order(then.pins[x]), label_order(now.pins[x])) for x in then.pins.keys() & now.pins)
    return any(theirs and ours and theirs > ours for theirs, ours in orders)


def handed_on(name: str, as_of: str | None, cells: Sequence[CellResult], past: Past) -> dict[str, GoodNight]:
    """What the next night gets as `Watch.fastest`."""
    slots = {slot for cell in cells for slot in cell.slots}
    found = {slot: night for slot, night in past.watch.fastest.items() if slot in slots}
    for cell in (x for x in cells if x.status == "OK" and x.metrics):
        if cell.slot not in found or any(x.metric == LATENCY.name and x.ratio < 1 for x in cell.comparisons):
            found |= dict.fromkeys(cell.slots, GoodNight(night=name, as_of=as_of, cell=cell))
    return found
