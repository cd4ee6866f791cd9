"""Several results files as one: the shards of a run, or the same run on several machines."""

from collections.abc import Collection, Mapping, Sequence

from harness.checks.measured import Measured
from harness.errors import InputError
from harness.jobs.report import machines
from harness.jobs.shared import conclusions, matrix_run, recommendation
from harness.results.format import Results, StepCounts
from harness.search.findings import as_finding
from harness.words import listed


def combine(parts: Mapping[str, Results]) -> Results:
    """`parts` has the results by the names of their files."""
    explained = [part for part in parts.values() if part.job == "explain"]
    if explained and len(explained) < len(parts):
        return conclusions.with_explanations(
            combine({name: x for name, x in parts.items() if x.job != "explain"}), explained
        )
    found = list(parts.values())
    if all(part.shard for part in found):
        return _join_shards(parts)
    if any(part.shard for part in found):
        raise InputError(f"{listed(parts)}: some are shards and some whole runs", "merge the shards first")
    return found[0] if len(found) == 1 else machines.side_by_side(parts)


def _join_shards(parts: Mapping[str, Results]) -> Results:
    _check_one_matrix(parts)
    found = sorted(parts.values(), key=lambda part: part.shard.index if part.shard else 0)
    joined = _joined(found)
    own = [Measured.stored(cell, joined.environments) for cell in joined.cells]
    jobs = [
        [Measured.stored(x, joined.environments) for x in (*y.cells, *y.probes, *y.repeats)] for y in found
    ]
    measurements, claims = matrix_run.replayed([own, *jobs], own, joined.releases)
    # A cell can lose a test against a cell of another shard.
    lost = {x.id: x.result for x in map(measurements.marked, measurements.measure([x.cell for x in own]))}
    joined = joined.changed(cells=[lost[cell.id] for cell in joined.cells])
    joined = joined.changed(exit_code=conclusions.exit_code_of_grid(joined) if joined.whole else 3)
    advice = recommendation.of_results(joined)
    return conclusions.with_findings(joined, map(as_finding, claims), recommendation=advice)


def _check_one_matrix(parts: Mapping[str, Results]) -> None:
    if len({(x.shard.of, x.shard.count) for x in parts.values() if x.shard}) > 1:
        hint = "run them with the same N and the same file; `as_of` keeps a new release from coming between"
        raise InputError(f"{listed(parts)}: these are not shards of one matrix", hint)
    sources: dict[str, str] = {}
    for cell in (cell for part in parts.values() for cell in part.cells):
        if cell.source and sources.setdefault(cell.model, cell.source) != cell.source:
            cause = f"these shards ran on different files of the model {cell.model}"
            raise InputError(f"{listed(parts)}: {cause}", "run them all on the same files")


def _joined(parts: Sequence[Results]) -> Results:
    """The shards' measurements as those of one run, still without a verdict."""
    cells = {cell.id: cell for part in parts for cell in part.cells}
    shards = [part.shard for part in parts if part.shard]
    update = {
        "shard": None,
        "verdict": "",
        "missing_shards": sorted({*range(1, shards[0].count + 1)} - {shard.index for shard in shards}),
        "partial": any(part.partial for part in parts),
        "seconds": max(part.seconds for part in parts),
        "cells": sorted(cells.values(), key=lambda cell: cell.position),
        "unused": matrix_run.unused(list(cells.values())),
        "steps": StepCounts(
            executed=sum(x.steps.executed for x in parts), cached=sum(x.steps.cached for x in parts)
        ),
        "notes": _notes(parts),
        "hints": [hint for part in parts for hint in part.hints],
    }
    return parts[0].changed(**update | _gathered(parts, cells))


def _gathered(parts: Sequence[Results], shown: Collection[str]) -> dict[str, object]:
    found: dict[str, object] = {}
    for name in ("releases", "links", "environments", "step_details"):
        found[name] = {key: value for part in parts for key, value in getattr(part, name).items()}
    for name in ("probes", "repeats"):
        found[name] = list(
            {x.id: x for part in parts for x in getattr(part, name) if x.id not in shown}.values()
        )
    return found


def _notes(parts: Sequence[Results]) -> list[str]:
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    hosts = dict.fromkeys(
        ", ".join(filter(None, (x.host.platform, x.host.processor, x.host.gpu))) for x in parts if x.cells
    )
    differ = f"the shards ran on different machines, so cells differ in that too: {'; '.join(hosts)}"
    return [*notes, differ] if len(hosts) > 1 else notes
