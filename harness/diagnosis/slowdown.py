"""Explain a cell that is slower or larger than its baseline: which operators grew, and what avoids it."""

import datetime
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from harness.checks.check import OK
from harness.checks.pair import Pair
from harness.diagnosis import bug_folder
from harness.diagnosis.bug_folder import BugFolder
from harness.diagnosis.workarounds import Diagnosis
from harness.engine.engine import Engine
from harness.engine.pipeline.timing import metrics
from harness.engine.trace import Trace
from harness.plan.cells import Cell
from harness.plan.probes import with_versions
from harness.probing.measurements import Measurements
from harness.results.format import Attempt, Comparison, Explanation, OperatorChange
from harness.search import timing
from harness.spec.pins import as_version
from harness.stages import registry
from harness.stages.base import SKIPPING_A_PASS, Remedy, Role
from harness.stages.benchmark import LATENCY, METRICS, NODES, Metric
from harness.stages.onnxruntime import ONNXRUNTIME
from harness.words import headline, listed

_RELEASES_BACK = (1, 2, 4, 8)
_PROFILES = 3
_LEAST_SHARE = 0.1
"""An operator is named if it makes up this much of all that grew."""


def against_earlier_releases(measurements: Measurements, cell: Cell) -> Cell:
    """For a cell with no baseline: the same cell, set against a few earlier releases of its runtime."""
    versions, package = measurements.prober.resolve(cell), cell.loading.runtime
    stage = registry.TEST.name if cell.times_test else registry.LOAD.name
    label = versions.stages[stage].labels.get(package, "") if stage in versions.stages else ""
    if not (ours := as_version(label)):
        return cell
    earlier = [
        x.version
        for x in reversed(measurements.prober.releases(package, datetime.date.min))
        if x.regular and x.runs_on(cell.loading.python) and (as_version(x.version) or ours) < ours
    ]
    labels = (earlier[at - 1] for at in _RELEASES_BACK if at <= len(earlier))
    return cell.against(
        *(with_versions(cell, versions, {package: x}, cell.named_builds, [stage]) for x in labels)
    )


def search(engine: Engine, diagnosis: Diagnosis, go_on: Callable[[], bool], out: BugFolder) -> Explanation:
    failing = diagnosis.failing
    found = failing.comparison(diagnosis.check)
    assert found is not None
    baseline = timing.with_own_baseline(diagnosis.measurements, Pair(failing, failing, diagnosis.check)).good
    good, bad = engine.trace(baseline.cell), engine.trace(failing.cell)
    metric = METRICS[found.metric]
    before, after = _by_operator(engine, good, bad, metric)
    grown = _grown(before, after, max(found.limit, math.sqrt(found.ratio)), metric)
    cell = failing.cell.against(baseline.cell)
    if not cell.times_test:  # No option reaches a session that the user's script makes.
        _try(diagnosis, cell, _coarse_remedies(cell) if go_on() else [])
        _try(diagnosis, cell, _without_each_optimiser(engine, bad) if go_on() else [])
    timed = registry.TEST if cell.times_test else registry.RUN
    stage = timed.name if metric.sampled else next(reversed(bad.taken), None)
    folder, saved = bug_folder.of_slowdown(engine, good, bad, found, out)
    return Explanation(
        model=failing.model,
        cell=failing.id,
        signature=diagnosis.failure.signature,
        stage=next((x.stage for x, _ in diagnosis.ranked()), stage if grown else None),
        culprits=[x.operator for x in grown],
        summary=_summary("your test" if failing.cell.times_test else failing.model, found, grown),
        details=[*_details(diagnosis, grown, metric), saved],
        tried=list(diagnosis.tried.values()),
        operators=grown,
        bug_folder=folder,
    )


def _by_operator(engine: Engine, good: Trace, bad: Trace, metric: Metric) -> list[Mapping[str, float]]:
    """For both sides, each operator's milliseconds, or for a metric of the file its number of nodes."""
    if not metric.sampled:
        return [good.operators, bad.operators]
    least: list[dict[str, float]] = [{}, {}]
    if metric is LATENCY and (bad.cell.times_test or bad.cell.runtime is ONNXRUNTIME):
        for number, side in ((n, side) for n in range(_PROFILES) for side in (0, 1)):
            step = replace(metrics.sample((good, bad)[side], "profile"), repeat=number, is_timing=True)
            for operator, time in engine.outcome(step).details.get("operators", {}).items():
                least[side][operator] = min(least[side].get(operator, time), time)
    return [*least] if all(least) else [{}, {}]


def _grown(
    before: Mapping[str, float], after: Mapping[str, float], factor: float, metric: Metric
) -> list[OperatorChange]:
    """The operators that grew by at least the factor, so that the profiler's noise names none."""
    rises = {x: value - before.get(x, 0) for x, value in after.items() if value >= factor * before.get(x, 0)}
    named = [x for x, rise in rises.items() if rise > _LEAST_SHARE * sum(rises.values())]
    unit = metric.unit if metric.sampled else "nodes"
    return [
        OperatorChange(operator=x, before=round(before.get(x, 0), 3), after=round(after[x], 3), unit=unit)
        for x in sorted(named, key=rises.__getitem__, reverse=True)
    ]


def _coarse_remedies(cell: Cell) -> list[Remedy]:
    """Each is tried by itself: a lower level may be faster although the lowest is far slower."""
    found = []
    for stage in (x for x in cell.stages if x.role in (Role.TRANSFORM, Role.LOAD)):
        tool, options = cell.tool(stage), cell.tool_options(stage)
        found += [stage.bypass(tool, options), *tool.levels(stage.name, options)[:-1]]
        found += tool.switches(stage.name, options)
    return list({x.words: x for x in found if x}.values())


def _without_each_optimiser(engine: Engine, bad: Trace) -> list[Remedy]:
    """Timing is dear, so only the optimisers that change this model are tried."""
    cell, stage = bad.cell, registry.LOAD
    if cell.runtime is not ONNXRUNTIME or not bad.timed:
        return []
    inputs = {name: x for name, x in bad.timed.inputs.items() if name != "inputs"}
    step = replace(
        bad.timed, action="active_passes", inputs=inputs, title="list the optimisers that take effect"
    )
    kept = cell.tool_options(stage).get("disabled_optimizers", [])
    return [
        Remedy(stage.name, {"disabled_optimizers": [*kept, *spellings]}, f"skip {name}", SKIPPING_A_PASS)
        for name, spellings in engine.outcome(step).details.get("passes", {}).items()
    ]


def _try(diagnosis: Diagnosis, cell: Cell, remedies: Sequence[Remedy]) -> None:
    """They are timed together. A remedy does not count if it makes another metric worse."""
    tried = diagnosis.measurements.measure([cell.with_remedy(x) for x in remedies], aside=True)
    for remedy, measured in zip(remedies, tried, strict=True):
        new = [x for x in measured.failures if not diagnosis.failing.has(x)]
        cured = measured.verdict(diagnosis.check) == OK and not new
        message = "" if cured else headline(new[0].message if new else measured.result.message)
        status = OK if cured else measured.result.status
        diagnosis.tried[remedy.words] = Attempt(words=remedy.words, status=status, message=message)
        diagnosis.cures += [(remedy, measured)] if cured else []


def _summary(subject: str, found: Comparison, grown: Sequence[OperatorChange]) -> str:
    metric = METRICS[found.metric]
    words = f"The {metric.title} of {subject} is {found.ratio:.2f} times that under {found.against}."
    if not grown:
        return f"{words} No operator was found to be the cause."
    operators = listed(x.operator for x in grown)
    return f"{words} " + (
        f"The time is lost in {operators}." if metric.sampled else f"It has more nodes of {operators}."
    )


def _details(diagnosis: Diagnosis, grown: Sequence[OperatorChange], metric: Metric) -> list[str]:
    unit = metric if metric.sampled else NODES
    source = "By onnxruntime's profiler, " * metric.sampled
    words = [
        f"{source}{x.operator} went from {unit.amount(x.before)} to {unit.amount(x.after)}." for x in grown
    ]
    why_none = (
        "none of those tried is as good as the baseline." if diagnosis.tried else "no option was tried."
    )
    return words if diagnosis.cures else [*words, f"No workaround was found: {why_none}"]
