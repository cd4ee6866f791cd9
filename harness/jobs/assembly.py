"""Put a job's cells together with what the engine knows about them."""

import datetime
import time
from collections.abc import Iterable, Sequence
from typing import Any

from harness.engine.session import Engine
from harness.envs import host
from harness.errors import MachineError
from harness.plan.cells import Cell
from harness.results.format import CellResult, Results, StepCounts, StepInfo
from harness.spec.matrix import Matrix
from harness.spec.pins import label_order


def assemble(
    engine: Engine, cells: Sequence[CellResult], probes: Sequence[CellResult] = (), **fields: Any
) -> Results:
    everything = [*cells, *probes]
    passages = [passage for cell in everything for passage in cell.stages]
    used = {passage.environment for passage in passages}
    used |= {x for cell in everything for x in (*cell.environments.values(), cell.reference_environment)}
    steps = engine.steps
    details = {
        key: StepInfo(seconds=round(outcome.seconds, 3), log=outcome.log, modules=outcome.modules)
        for key in dict.fromkeys(passage.step for passage in passages)
        if key and (outcome := steps.seen.get(key))
    }
    return Results(
        cells=list(cells),
        probes=list(probes),
        started=datetime.datetime.fromtimestamp(engine.started, datetime.timezone.utc).isoformat(
            timespec="seconds"
        ),
        seconds=round(time.time() - engine.started, 2),
        host=host.describe_host(),
        steps=StepCounts(
            executed=len(steps.executions), cached=len(steps.seen.keys() - set(steps.executions))
        ),
        environments={key: info for key, info in sorted(engine.environments.items()) if key in used},
        step_details=details,
        **fields,
    )


def with_probes(engine: Engine, results: Results, more: Iterable[CellResult]) -> Results:
    """The same results after further cells were measured."""
    fresh = assemble(engine, results.cells, [*results.probes, *more])
    names = "probes", "steps", "seconds", "environments", "step_details"
    return results.model_copy(update={name: getattr(fresh, name) for name in names})


def mark_known(result: CellResult, matrix: Matrix) -> bool:
    versions = result.pins | result.versions
    entries = [entry for entry in matrix.known if entry.covers(result.model, versions)]
    # Every failure has to be known: a failed check, or one shape's failure, must not hide another.
    failures = [stage for stage in result.stages if stage.status == "NG"]
    return bool(failures) and all(
        any(entry.describes(x.stage, x.message) for entry in entries) for x in failures
    )


def idle_known(cells: Sequence[CellResult], matrix: Matrix) -> list[str]:
    """Notes on `known` entries that can fit no cell, as when a package is misspelt."""
    present = {name for cell in cells for name in (*cell.pins, *cell.versions)}
    return [
        f"{entry.where}: this `known` entry fits no cell, since none has a version of {name}"
        for entry in matrix.known
        for name in entry.when
        if name not in present
    ]


def releases_of(engine: Engine, package: str, labels: Iterable[str] = ()) -> dict[str, str | None]:
    """The package's releases, with `labels` among them. Pre-releases count only where they are named."""
    labels = list(labels)
    if not all(map(label_order, labels)):
        return dict.fromkeys(labels)
    try:
        listing = engine.index.last_seen(package)
    except MachineError:  # A fork's wheels need no index, and the list only adds to the words.
        listing = []
    found = {
        x.version: str(x.day) if x.day else None
        for x in listing
        if (not x.prerelease and "+" not in x.version) or x.version in labels
    }
    return dict(
        sorted((dict.fromkeys(labels, None) | found).items(), key=lambda item: label_order(item[0]) or ())
    )


def axis_releases(engine: Engine, cells: Sequence[Cell]) -> dict[str, dict[str, str | None]]:
    """For each package whose pin differs between the cells."""
    labels: dict[str, dict[str, None]] = {}
    for setup in {cell.setup: None for cell in cells}:
        for pin in (*setup.pins, *setup.frozen):
            labels.setdefault(pin.package, {})[pin.label] = None
    reached = {name for info in engine.environments.values() for name in info.packages}
    stated = {pin.package for cell in cells for pin in cell.setup.pins}
    return {
        x: releases_of(engine, x, found)
        for x, found in labels.items()
        if len(found) > 1 and x in reached | stated
    }
