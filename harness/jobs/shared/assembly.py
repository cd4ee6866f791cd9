"""Write down a job's measurements as `Results`."""

import datetime
import shlex
import time
from collections.abc import Mapping, Sequence
from typing import Any

from harness.checks.measured import Measured
from harness.envs import host
from harness.pipeline.session import Engine
from harness.plan import commands
from harness.plan.versions import PYTHON
from harness.redaction import redact_command
from harness.results.format import CellResult, Links, Results, StepCounts, StepInfo
from harness.search.prober import Measurements
from harness.stages import registry

_MOST_SHOWN = 8


def assemble(
    engine: Engine, measurements: Measurements, cells: Sequence[CellResult], **fields: Any
) -> Results:
    """All that was measured beside `cells` becomes the probes and the repeats."""
    shown = {cell.id for cell in cells}
    others = [(at, x) for at, x in enumerate(measurements) if x.id not in shown]
    probes = [as_probe(measurements.marked(x), at) for at, x in others if not x.cell.repeat]
    repeats = [measurements.marked(x).result for _, x in others if x.cell.repeat]
    if not fields.get("shard"):  # The lists are long, and only a merge or a later night reads them.
        probes, repeats = ([_without_passed(x) for x in group] for group in (probes, repeats))
    everything = [*cells, *probes, *repeats]
    stage_runs = [stage_run for cell in everything for stage_run in cell.stages]
    used = {stage_run.environment for stage_run in stage_runs}
    used |= {x for cell in everything for x in (*cell.environments.values(), cell.reference_environment)}
    started = datetime.datetime.fromtimestamp(engine.started, datetime.timezone.utc)
    test = next((x.cell.model.test for x in measurements if x.cell.model.test), None)
    return Results(
        test=shlex.join(redact_command(test.command)) if test else "",
        cells=list(cells),
        links=_links(engine, measurements),
        probes=probes,
        repeats=repeats,
        started=started.isoformat(timespec="seconds"),
        host=host.describe_host(),
        **effort(engine),
        environments={key: info for key, info in sorted(engine.environments.items()) if key in used},
        step_details=_step_details(engine, [stage_run.step for stage_run in stage_runs if stage_run.step]),
        **fields,
    )


def effort(engine: Engine) -> dict[str, Any]:
    """The fields of the results that say what the job has cost so far."""
    steps = engine.steps
    counts = StepCounts(executed=len(steps.executions), cached=len(steps.seen.keys() - set(steps.executions)))
    return {"seconds": round(time.time() - engine.started, 2), "steps": counts}


def of_search(engine: Engine, measurements: Measurements, **fields: Any) -> Results:
    """For a job without a matrix, whose cells are those that led to its answer."""
    shown = {at: x for at, x in enumerate(measurements) if not x.cell.repeat and not measurements.is_aside(x)}
    tested = {
        at: stage.labels for at, x in shown.items() if (stage := x.versions.stages.get(registry.TEST.name))
    }
    names = _telling_apart(list(tested.values()), [x.package for x in fields.get("bisections", ())])
    cells = []
    for at, measured in shown.items():
        versions = {x: label for x, label in tested.get(at, {}).items() if x in names}
        cell = _without_passed(as_probe(measurements.marked(measured), at))
        cells.append(cell.changed(versions=cell.versions | versions))
    return assemble(engine, measurements, cells, **fields)


def _telling_apart(tests: Sequence[Mapping[str, str]], searched: Sequence[str | None]) -> set[str]:
    """A test has no tool whose version stands for it. Its cells show what differs, if that is little."""
    varying = {name for labels in tests for name in labels if len({x.get(name) for x in tests}) > 1} - {
        PYTHON
    }
    return varying if len(varying) <= _MOST_SHOWN else varying.intersection(searched)


def as_probe(measured: Measured, position: int) -> CellResult:
    if measured.cell.slot:  # It is a cell of the matrix that another shard shows.
        return measured.result
    command = commands.explain_command(measured.cell, measured.result)
    return measured.result.changed(command=command, position=position)


def _links(engine: Engine, measurements: Measurements) -> dict[str, Links]:
    """Those of the packages whose releases were looked at, from the last failing cell that has each."""
    failing = [x for x in map(measurements.marked, measurements) if x.faults][::-1]
    found = {}
    for package in measurements.release_days if failing else ():
        cell = next((x.cell for x in failing if x.versions.labels_of(package)), None)
        if cell and (links := engine.links(cell, package)):
            found[package] = links
    return found


def _without_passed(cell: CellResult) -> CellResult:
    if not any(x.passed for x in cell.stages):
        return cell
    return cell.changed(stages=[x.changed(passed=None) for x in cell.stages])


def _step_details(engine: Engine, keys: Sequence[str]) -> dict[str, StepInfo]:
    return {
        key: StepInfo(seconds=round(outcome.seconds, 3), log=outcome.log, modules=outcome.modules)
        for key in dict.fromkeys(keys)
        if (outcome := engine.steps.seen.get(key))
    }
