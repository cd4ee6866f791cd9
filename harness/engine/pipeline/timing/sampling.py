"""The benchmark stage of cells that have been through all their other stages.

The cells of one model and their baselines are sampled in one timing, so each side is sampled once a round
however many cells are set against it. What is stored is a cell's verdict, under a key that covers both sides.
"""

import statistics
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from harness.engine.cell_run import CellRun
from harness.engine.execution import InputLost
from harness.engine.pipeline.timing import metrics, ratios
from harness.engine.pipeline.timing.interleaving import InterleavedTiming
from harness.engine.pipeline.timing.ratios import Matchup
from harness.engine.step import Step
from harness.engine.steps import Steps
from harness.engine.store import MODEL, Outcome
from harness.engine.trace import StageRun, Trace
from harness.errors import Unavailable
from harness.plan.cells import Cell
from harness.stages import registry
from harness.stages.base import Role, Stage
from harness.words import counted, headline

_NO_BASELINE = Outcome("N/A", "it was not timed, since its baseline does not run rightly on the same inputs")


@dataclass(frozen=True)
class _TimedCell:
    """One cell's part in a timing."""

    trace: Trace
    baselines: list[Trace]
    own: Step
    others: dict[str, Step]
    """By key, the baselines' samples. One that is the cell's own is left out."""
    verdict: Step
    """It is never executed, and only gives the verdict its key."""


def note(run: CellRun, stage: Stage) -> None:
    """Only note what is to be timed. `finish` does that, when no other step runs."""
    cell, trace = run.cell, run.trace
    done = run.tested if cell.times_test else run.runs.get(0)
    if not done or run.as_peer or (cell.has(Role.TEST) and not run.tested):
        return
    trace.timed = done.step
    if trace.model and trace.model.entry == MODEL:
        step = Step(
            "size", "count", run.own, {"model": trace.model}, {}, f"count the nodes of {cell.model.name}"
        )
        trace.operators = run.outcome(step).details.get("operators", {})


def finish(steps: Steps, cells: Sequence[Cell], traces: Mapping[Hashable, Trace]) -> Iterator[Trace]:
    """Each cell's trace with its benchmark. `traces` has the cells and their baselines, by key."""
    entries: dict[Hashable, list[_TimedCell]] = {}
    for cell in cells:
        trace = traces[cell.key]
        baselines = [traces[x.key] for x in cell.baselines if _can_be_baseline(traces[x.key], trace)]
        if not trace.timed:
            yield trace
        elif cell.baselines and not baselines and not cell.slot:  # A search would take an OK for "as fast".
            yield replace(trace, stage_runs=[*trace.stage_runs, StageRun(registry.BENCHMARK, _NO_BASELINE)])
        else:
            entries.setdefault((cell.model.name, cell.runtime.name), []).append(_entry(trace, baselines))
    for group in entries.values():
        outcomes = {x.verdict.key: steps.known(x.verdict) for x in group}
        if waiting := list({x.verdict.key: x for x in group if not outcomes[x.verdict.key]}.values()):
            outcomes |= _timed(steps, waiting)
        for entry in group:
            outcome = outcomes[entry.verdict.key]
            assert outcome is not None
            yield metrics.judged(entry.trace, entry.baselines, outcome, entry.verdict.key)


def _entry(trace: Trace, baselines: list[Trace]) -> _TimedCell:
    cell, own, samples = trace.cell, metrics.sample(trace), map(metrics.sample, baselines)
    others = {x.key: x for x in samples if x.key != own.key}
    verdict = replace(
        own,
        options=own.options | cell.tool_options(registry.BENCHMARK) | {"baselines": sorted(others)},
        repeat=cell.repeat.number if cell.repeat and registry.BENCHMARK.name in cell.repeat.stages else 0,
    )
    return _TimedCell(trace, baselines, own, others, verdict)


def _can_be_baseline(other: Trace, trace: Trace) -> bool:
    """It has to do the same work, and being fast does not count where only it gives wrong outputs."""
    ours, theirs = (
        {x.stage.name for x in side.stage_runs if x.outcome.status == "NG"} for side in (trace, other)
    )
    shapes = [[case.shapes for case in side.cases[:1]] for side in (trace, other)]
    return bool(other.timed) and shapes[0] == shapes[1] and registry.COMPARE.name not in theirs - ours


def _timed(steps: Steps, entries: Sequence[_TimedCell]) -> dict[str, Outcome]:
    if not steps.scheduler:  # A dry run only notes them.
        return {x.verdict.key: steps.outcome(x.verdict) for x in entries}
    sides = {x.key: x for entry in entries for x in (*entry.others.values(), entry.own)}
    keys, cell = list(sides), entries[0].trace.cell
    matchups = [Matchup(keys.index(x.own.key), tuple(map(keys.index, x.others))) for x in entries]
    title = f"timing {counted(len(sides), 'set')} of versions in turn: {entries[-1].own.title}"
    try:
        timing = InterleavedTiming(list(map(steps.order, sides.values())), matchups, metrics.limits(cell))
        timing = steps.scheduler.run_alone(timing.run, timing.sides, title)
    except (InputLost, Unavailable) as error:
        lost = Outcome("N/A", str(error) or "a file was lost during the timing; run it again", lasting=False)
        return {x.verdict.key: steps.record(x.verdict, lost) for x in entries}
    return {
        entry.verdict.key: steps.record(entry.verdict, _outcome(timing, matchup, keys))
        for entry, matchup in zip(entries, timing.matchups, strict=True)
    }


def _outcome(timing: InterleavedTiming, matchup: Matchup, keys: Sequence[str]) -> Outcome:
    own = timing.last[matchup.side]
    if own.status != "OK":
        return replace(own, status="N/A", kind="", lasting=False, message=f"it was not timed: {own.message}")
    if matchup.baselines and not matchup.ratios:
        cause = headline(timing.last[matchup.baselines[0]].message)
        return Outcome("N/A", f"its baseline could not be timed: {cause}", lasting=False)
    return replace(
        own,
        details=_details(timing.samples[matchup.side], matchup, keys),
        lasting=_is_lasting(timing, matchup),
    )


def _is_lasting(timing: InterleavedTiming, matchup: Matchup) -> bool:
    """A quieter hour may decide what was left open, and a baseline that failed may have been the best."""
    return not matchup.open_metrics() and all(timing.last[x].status == "OK" for x in matchup.baselines)


def _details(samples: Mapping[str, list[float]], matchup: Matchup, keys: Sequence[str]) -> dict[str, Any]:
    """What is stored of one side's samples. `keys` names the sides."""
    return {
        "metrics": {metric: statistics.median(values) for metric, values in samples.items()},
        "intervals": {metric: ratios.interval(values) for metric, values in samples.items()},
        "ratios": {metric: (keys[side], asdict(ratio)) for metric, (side, ratio) in matchup.ratios.items()},
    }
