"""Write down a job's measurements as `Results`."""

import datetime
import shlex
import time
from collections.abc import Collection, Mapping, Sequence

from harness.checks.measured import Measured
from harness.engine.engine import Engine
from harness.envs import host
from harness.plan import commands
from harness.plan.versions import PYTHON
from harness.probing.measurements import Measurements
from harness.redaction import redact_command
from harness.results.format import CellResult, Links, Results
from harness.stages import registry

_MOST_SHOWN = 8


def assemble(
    engine: Engine, measurements: Measurements, cells: list[CellResult], is_shard: bool = False
) -> Results:
    """All that was measured beside `cells` becomes the probes and the repeats."""
    shown = {cell.id for cell in cells}
    others = [(at, measurements.marked(cell)) for at, cell in enumerate(measurements) if cell.id not in shown]
    probes = [_as_probe(cell, at) for at, cell in others if not cell.cell.repeat]
    repeats = [cell.result.model_copy() for _, cell in others if cell.cell.repeat]
    for cell in () if is_shard else (*probes, *repeats):
        _leave_out_passed(cell)
    everything = [*cells, *probes, *repeats]
    stages = [stage for cell in everything for stage in cell.stages]
    used = {stage.environment for stage in stages}
    used |= {key for cell in everything for key in (*cell.environments.values(), cell.reference_environment)}
    started = datetime.datetime.fromtimestamp(engine.started, datetime.timezone.utc)
    test = next((cell.cell.model.test for cell in measurements if cell.cell.model.test), None)
    steps = dict.fromkeys(stage.step for stage in stages if stage.step)
    results = Results(
        test=shlex.join(redact_command(test.command)) if test else "",
        cells=cells,
        links=_links(engine, measurements),
        probes=probes,
        repeats=repeats,
        started=started.isoformat(timespec="seconds"),
        host=host.describe_host(),
        environments={key: info for key, info in sorted(engine.environments.items()) if key in used},
        step_details={key: info for key in steps if (info := engine.step_info(key))},
    )
    note_cost(results, engine)
    return results


def note_cost(results: Results, engine: Engine) -> None:
    """Write down what the job has cost so far."""
    results.seconds, results.steps = round(time.time() - engine.started, 2), engine.step_counts()


def of_search(
    engine: Engine, measurements: Measurements, job: str, name: str, blamed: Collection[str] = ()
) -> Results:
    """For a job without a matrix, whose cells are those that led to its answer."""
    shown = {at: x for at, x in enumerate(measurements) if not x.cell.repeat and not measurements.is_aside(x)}
    tested = {
        at: stage.labels for at, x in shown.items() if (stage := x.versions.stages.get(registry.TEST.name))
    }
    names = _telling_apart(list(tested.values()), blamed)
    cells = [_as_probe(measurements.marked(measured), at) for at, measured in shown.items()]
    for at, cell in zip(shown, cells, strict=True):
        cell.versions = cell.versions | {x: label for x, label in tested.get(at, {}).items() if x in names}
        _leave_out_passed(cell)
    results = assemble(engine, measurements, cells)
    results.job, results.name = job, name
    return results


def _telling_apart(tests: Sequence[Mapping[str, str]], blamed: Collection[str]) -> set[str]:
    """A test has no tool whose version stands for it. Its cells show what differs, if that is little."""
    varying = {name for labels in tests for name in labels if len({x.get(name) for x in tests}) > 1} - {
        PYTHON
    }
    return varying if len(varying) <= _MOST_SHOWN else varying.intersection(blamed)


def _as_probe(measured: Measured, position: int) -> CellResult:
    cell, result = measured.cell, measured.result.model_copy()
    if cell.slot:  # It is a cell of the matrix that another shard shows.
        return result
    result.command, result.options = (
        commands.explain_command(cell, result, measured.versions),
        commands.options(cell),
    )
    result.position = position
    if cell.setup.exact:  # Its packages are those of another cell, and not those of a day.
        result.stages = [stage.model_copy() for stage in result.stages]
        for stage in result.stages:
            stage.as_of = None
    return result


def _links(engine: Engine, measurements: Measurements) -> dict[str, Links]:
    """Those of the packages whose releases were looked at, from the last failing cell that has each."""
    failing = [cell for cell in map(measurements.marked, measurements) if cell.faults][::-1]
    found = {}
    for package in measurements.release_days if failing else ():
        cell = next((x.cell for x in failing if x.versions.labels_of(package)), None)
        if cell and (links := engine.links(cell, package)):
            found[package] = links
    return found


def _leave_out_passed(cell: CellResult) -> None:
    """The lists of tests are long, and only a merge or a later night reads them."""
    if any(stage.passed for stage in cell.stages):
        cell.stages = [stage.model_copy() for stage in cell.stages]
        for stage in cell.stages:
            stage.passed = None
