"""From a cell's ratios to the outcome of its benchmark stage, metric by metric."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from harness.engine import cell_results, stage_steps
from harness.engine.pipeline.timing import ratios
from harness.engine.pipeline.timing.ratios import Limit, Ratio
from harness.engine.step import Step
from harness.engine.store import Outcome
from harness.engine.trace import StageRun, Timing, Trace
from harness.plan.cells import Cell
from harness.plan.versions import Change
from harness.results.format import UNDECIDED, Comparison
from harness.stages.benchmark import BENCHMARK, LATENCY, METRICS, WHOLE_COMMAND_FLOOR_MS, Metric
from harness.words import counted, listed


def options_of(cell: Cell) -> dict[str, Any]:
    return {**cell.tool(BENCHMARK).defaults, **cell.tool_options(BENCHMARK)}


def sample(trace: Trace, action: str = "sample") -> Step:
    """The step that does the work of the trace's timed step once more, and measures it."""
    assert trace.timed is not None
    step = replace(trace.timed, repeat=0)
    options = {key: x for key, x in options_of(trace.cell).items() if key in ("threads", "figure")}
    return replace(
        step,
        module=trace.cell.tool(BENCHMARK).name,
        action=action,
        options=step.options | options | {"task": step.module, "of": step.key},
        title=f"{BENCHMARK.name} {step.title.partition(' ')[2]}",
        limits=step.limits | stage_steps.limits(trace.cell.model, BENCHMARK),
        is_sample=True,
    )


def limits(cell: Cell) -> dict[str, Limit]:
    options = options_of(cell)
    found = {name: Limit(options[metric.worse], metric.floor) for name, metric in METRICS.items()}
    if cell.times_test and "figure" not in options:
        found[LATENCY.name] = replace(found[LATENCY.name], floor=WHOLE_COMMAND_FLOOR_MS)
    return found


def judged(trace: Trace, baselines: Sequence[Trace], outcome: Outcome, key: str) -> Trace:
    """The trace with a stage run for each metric that has a baseline. `outcome` is that of the samples."""
    if "metrics" not in outcome.details or outcome.status != "OK":
        return replace(trace, stage_runs=[*trace.stage_runs, StageRun(BENCHMARK, outcome, key)])
    comparisons = [_comparison(trace, *found) for found in _ratios(trace, baselines, outcome)]
    outcome = replace(outcome, seconds=0)
    stage_runs = [
        StageRun(BENCHMARK, _as_outcome(outcome, x), key, part=METRICS[x.metric].title) for x in comparisons
    ]
    timing = Timing(outcome.details["metrics"] | trace.sizes, outcome.details["intervals"], comparisons)
    return replace(
        trace,
        stage_runs=[*trace.stage_runs, *(stage_runs or [StageRun(BENCHMARK, outcome, key)])],
        timing=timing,
        notes=[*trace.notes, *_notes(trace, baselines)],
    )


def _notes(trace: Trace, baselines: Sequence[Trace]) -> Iterator[str]:
    if trace.cell.slot and not baselines:
        yield "benchmark only measured it: no other cell that runs differs just by an earlier release"
    if not trace.cell.times_test and sum(not case.guessed for case in trace.cases) > 1:
        yield "benchmark times only the first set of inputs"


def _ratios(
    trace: Trace, baselines: Sequence[Trace], outcome: Outcome
) -> Iterator[tuple[Metric, Trace, Ratio]]:
    """For each metric, the best baseline and the ratio to it."""
    by_key, limit = {sample(x).key: x for x in baselines}, limits(trace.cell)
    twin = by_key.get(sample(trace).key)
    for name, metric in METRICS.items():
        if name in outcome.details["ratios"]:
            key, ratio = outcome.details["ratios"][name]
            yield metric, by_key[key], Ratio(**ratio)
        elif twin and (value := outcome.details["metrics"].get(name)):
            yield metric, twin, Ratio("OK", 1, (1, 1), 0, (value, value))
        elif name in trace.sizes and (sized := [x for x in baselines if name in x.sizes]):
            best = min(sized, key=lambda x: x.sizes[name])
            yield metric, best, ratios.compare([best.sizes[name]], [trace.sizes[name]], limit[name])


def _comparison(trace: Trace, metric: Metric, baseline: Trace, ratio: Ratio) -> Comparison:
    changes = cell_results.versions(baseline).diff(cell_results.versions(trace))
    return Comparison(
        metric=metric.name,
        status=ratio.status,
        ratio=round(ratio.median, 3),
        interval=(round(ratio.interval[0], 3), round(ratio.interval[1], 3)),
        limit=limits(trace.cell)[metric.name].factor,
        rounds=ratio.rounds if metric.sampled else 0,
        values=ratio.values,
        baseline=baseline.cell.id,
        against=_in_words(changes),
    )


def _in_words(changes: Sequence[Change]) -> str:
    """The baseline's versions. Beside those of a runtime or a simplifier, the others are only counted."""
    named = [change for change in changes if change.is_likely] or changes
    others = len({x.name for x in changes} - {x.name for x in named})
    words = listed(dict.fromkeys(f"{x.name} {x.good}" for x in named), 4) or "the same versions"
    return f"{words} (and other versions of {counted(others, 'package')})" if others else words


def _as_outcome(sampled: Outcome, found: Comparison) -> Outcome:
    metric, (low, high) = METRICS[found.metric], found.interval
    if found.status == "OK":
        return sampled
    if found.status == "N/A":
        words = (
            f"the {metric.title} is too noisy to decide: after {found.rounds} rounds it is between {low:.2f} "
            f"and {high:.2f} times that of {found.against}, and the limit is {found.limit:.2f}"
        )
        return replace(sampled, status="N/A", message=words, kind=UNDECIDED)
    before, after = map(metric.amount, found.values)
    words = f"the {metric.title} is {found.ratio:.2f} times the baseline's ({after} against {before})"
    spread = (
        f" After {found.rounds} rounds the interval is {low:.2f} to {high:.2f}." if metric.sampled else ""
    )
    message = f"{words}\nThe baseline has {found.against}.{spread}"
    return replace(sampled, status="NG", message=message, kind=metric.worse.capitalize())
