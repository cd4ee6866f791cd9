"""Set the results of one matrix from several machines side by side."""

from collections.abc import Mapping, Sequence

from harness.errors import InputError
from harness.results.format import CellResult, Disagreement, HostResults, Results


def side_by_side(parts: Mapping[str, Results]) -> Results:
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
    first.hosts, first.disagreements, first.notes = hosts, disagreements, notes
    first.verdict = f"{first_name}: {first.verdict} {agreed}"
    return first


def _twins(ours: Sequence[CellResult], theirs: Sequence[CellResult]) -> list[tuple[CellResult, CellResult]]:
    """The cells that match: by id, or else by their pins, their slot or their names, in that order."""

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
    stages = zip(cells[0].stages, cells[1].stages, strict=False)
    differing = (a.stage for a, b in stages if (a.stage, a.status, a.output) != (b.stage, b.status, b.output))
    stage = next(differing, cells[0].stage or cells[1].stage)
    ours, theirs = (_circumstances(run, cell, stage) for run, cell in zip(runs, cells, strict=True))
    differences = {
        x: (ours.get(x) or "none", theirs.get(x) or "none")
        for x in ours | theirs
        if ours.get(x) != theirs.get(x)
    }
    what = (
        "; ".join(f"{name} {a} / {b}" for name, (a, b) in differences.items()) or "nothing that was recorded"
    )
    versions = ", ".join(f"{name} {label}" for name, label in cells[0].versions.items())
    words = (
        f"{cells[0].model} ({versions}) is {cells[0].status} in {names[0]} and {cells[1].status} in "
        f"{names[1]}. The first stage whose output differs is {stage}. What else differed there: {what}."
    )
    return Disagreement(
        model=cells[0].model,
        cell=cells[0].id,
        statuses=[cell.status for cell in cells],
        stage=stage,
        differences=differences,
        words=words,
    )


def _circumstances(run: Results, cell: CellResult, stage: str | None) -> dict[str, str]:
    """All that was recorded about where and with what the stage ran."""
    known = {
        "the model's source": (cell.source or "")[:12],
        "processor": run.host.processor,
        "system": run.host.platform,
        "GPU": run.host.gpu,
    }
    stage_run = next((x for x in cell.stages if x.stage == stage), None)
    if not stage_run or not (info := run.environments.get(stage_run.environment or "")):
        return known
    step = run.step_details.get(stage_run.step or "")
    imported = {
        f"imported {x}": found["version"]
        for x, found in (step.modules if step else {}).items()
        if found["version"] != info.packages.get(x.removeprefix("google."))
    }
    about = {"python": info.python, "platform": info.platform, "date": stage_run.as_of or ""}
    return known | about | info.packages | imported
