"""Several results files as one: the shards of a run, or the same run on several machines."""

from collections.abc import Mapping, Sequence

from harness.analysis import conclusions
from harness.analysis.wording import listed
from harness.errors import InputError
from harness.results.format import CellResult, Disagreement, HostResults, Results, StepCounts


def combine(parts: Mapping[str, Results]) -> Results:
    """`parts` by their files' names."""
    explained = [part for part in parts.values() if part.job == "explain"]
    if explained and len(explained) < len(parts):
        return _attach(combine({name: x for name, x in parts.items() if x.job != "explain"}), explained)
    found = list(parts.values())
    if all(part.shard for part in found):
        return _join_shards(parts)
    if any(part.shard for part in found):
        raise InputError(f"{listed(parts)}: some are shards and some whole runs", "merge the shards first")
    return found[0] if len(found) == 1 else _set_side_by_side(parts)


def _attach(results: Results, explained: Sequence[Results]) -> Results:
    """So that one page has the grid, the bisection and the way out."""
    for part in explained:
        update = {
            "explanations": [*results.explanations, *part.explanations],
            "workarounds": [*results.workarounds, *part.workarounds],
            "probes": [
                *results.probes,
                *(x for key, x in part.by_id().items() if key not in results.by_id()),
            ],
            "environments": part.environments | results.environments,
            "step_details": part.step_details | results.step_details,
        }
        results = results.model_copy(update=update)
    return results


def _join_shards(parts: Mapping[str, Results]) -> Results:
    found = sorted(parts.values(), key=lambda part: part.shard.index if part.shard else 0)
    shards = [part.shard for part in found if part.shard]
    if len({(shard.of, shard.count) for shard in shards}) > 1:
        hint = "run them with the same N and the same file; `as_of` keeps a new release from coming between"
        raise InputError(f"{listed(parts)}: these are not shards of one matrix", hint)
    cells = {cell.id: cell for part in found for cell in part.cells}
    sources: dict[str, str] = {}
    for cell in cells.values():
        if cell.source and sources.setdefault(cell.model, cell.source) != cell.source:
            cause = f"these shards ran on different files of the model {cell.model}"
            raise InputError(f"{listed(parts)}: {cause}", "run them all on the same files")
    notes = list(dict.fromkeys(note for part in found for note in part.notes))
    machines = dict.fromkeys(
        ", ".join(filter(None, (x.host.platform, x.host.processor, x.host.gpu))) for x in found if x.cells
    )
    if len(machines) > 1:
        notes.append(
            f"the shards ran on different machines, so cells differ in that too: {'; '.join(machines)}"
        )
    releases: dict[str, dict[str, str | None]] = {}
    for part in found:
        releases |= part.releases
    joined = found[0].model_copy(
        update={
            "shard": None,
            "missing_shards": sorted({*range(1, shards[0].count + 1)} - {shard.index for shard in shards}),
            "partial": any(part.partial for part in found),
            "seconds": max(part.seconds for part in found),
            "cells": sorted(cells.values(), key=lambda cell: cell.position),
            "probes": list({x.id: x for part in found for x in part.probes if x.id not in cells}.values()),
            "steps": StepCounts(
                executed=sum(x.steps.executed for x in found), cached=sum(x.steps.cached for x in found)
            ),
            "notes": notes,
            "hints": [hint for part in found for hint in part.hints],
            "releases": releases,
            "environments": {key: info for part in found for key, info in part.environments.items()},
            "step_details": {key: info for part in found for key, info in part.step_details.items()},
        }
    )
    return conclusions.conclude(joined)


def _set_side_by_side(parts: Mapping[str, Results]) -> Results:
    (first_name, first), *others = parts.items()
    statuses = {first_name: {cell.id: cell.status for cell in first.cells}}
    disagreements, notes = [], list(first.notes)
    for name, other in others:
        pairs = _twins(first.cells, other.cells)
        if not pairs:
            raise InputError(
                f"{name}: it has no cell in common with {first_name}", "run the same matrix on both"
            )
        if len(pairs) < len(other.cells):
            notes.append(
                f"{name} has {len(other.cells) - len(pairs)} cells that {first_name} lacks; they are "
                "not shown"
            )
        statuses[name] = {ours.id: theirs.status for ours, theirs in pairs}
        disagreements += [
            _disagreement((first_name, name), (first, other), pair)
            for pair in pairs
            if (pair[0].status, pair[0].signature) != (pair[1].status, pair[1].signature)
        ]
    hosts = [HostResults(name=name, host=part.host, statuses=statuses[name]) for name, part in parts.items()]
    agreed = (
        f"The machines differ on {len({x.cell for x in disagreements})} of them."
        if disagreements
        else "The machines agree."
    )
    update = {
        "hosts": hosts,
        "disagreements": disagreements,
        "notes": notes,
        "verdict": f"{first_name}: {first.verdict} {agreed}",
    }
    return first.model_copy(update=update)


def _twins(ours: Sequence[CellResult], theirs: Sequence[CellResult]) -> list[tuple[CellResult, CellResult]]:
    """Cells are the same by id; failing that, by what they were asked as, while something else differed."""

    def keys(cell: CellResult) -> list[object]:
        stated = tuple(
            sorted((x, label) for x, label in cell.versions.items() if x in cell.pins and x != "python")
        )
        named = cell.model, cell.environment, cell.produced_by, cell.loaded_by, cell.runtime
        return [cell.id, (*named, stated), cell.slot or cell.id, named]

    pairs = []
    left, right = list(ours), list(theirs)
    for level in range(4):
        groups: dict[object, tuple[list[CellResult], list[CellResult]]] = {}
        for side, cells in enumerate((left, right)):
            for cell in cells:
                groups.setdefault(keys(cell)[level], ([], []))[side].append(cell)
        pairs += [(a[0], b[0]) for a, b in groups.values() if len(a) == len(b) == 1]
        unmatched = [group for group in groups.values() if not len(group[0]) == len(group[1]) == 1]
        left, right = ([cell for group in unmatched for cell in group[side]] for side in (0, 1))
    return sorted(pairs, key=lambda pair: pair[0].position)


def _disagreement(
    names: tuple[str, str], runs: tuple[Results, Results], cells: tuple[CellResult, CellResult]
) -> Disagreement:
    stage = next(
        (
            a.stage
            for a, b in zip(*(cell.stages for cell in cells), strict=False)
            if (a.stage, a.status, a.output) != (b.stage, b.status, b.output)
        ),
        cells[0].stage or cells[1].stage,
    )
    facts = []
    for run, cell in zip(runs, cells, strict=True):
        known = {
            "the model's source": (cell.source or "")[:12],
            "processor": run.host.processor,
            "system": run.host.platform,
            "GPU": run.host.gpu,
        }
        passage = next((x for x in cell.stages if x.stage == stage), None)
        if passage and (info := run.environments.get(passage.environment or "")):
            known |= {
                "python": info.python,
                "platform": info.platform,
                "date": passage.as_of or "",
                **info.packages,
            }
            step = run.step_details.get(passage.step or "")
            known |= {
                f"imported {x}": found["version"]
                for x, found in (step.modules if step else {}).items()
                if found["version"] != info.packages.get(x.removeprefix("google."))
            }
        facts.append(known)
    differences = {
        x: (facts[0].get(x) or "none", facts[1].get(x) or "none")
        for x in facts[0] | facts[1]
        if facts[0].get(x) != facts[1].get(x)
    }
    what = (
        "; ".join(f"{name} {a} / {b}" for name, (a, b) in differences.items()) or "nothing that was recorded"
    )
    versions = ", ".join(f"{name} {label}" for name, label in cells[0].versions.items())
    words = (
        f"{cells[0].model} ({versions}) is {cells[0].status} in {names[0]} and {cells[1].status} in "
        f"{names[1]}. "
        f"The first stage whose output differs is {stage}. What else differed there: {what}."
    )
    statuses = [cell.status for cell in cells]
    return Disagreement(
        model=cells[0].model,
        cell=cells[0].id,
        statuses=statuses,
        stage=stage,
        differences=differences,
        words=words,
    )
