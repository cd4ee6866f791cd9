"""Several results files as one: the shards of a run, or the same run on several machines."""

from collections.abc import Mapping, Sequence

from harness.assembly import matrix_run
from harness.checks.measured import Measured
from harness.errors import InputError
from harness.jobs.report import machines
from harness.regressions.recommend import Columns, recommend
from harness.regressions.sharding import OF_A_MERGE
from harness.report import conclusions
from harness.results.format import Results, StepCounts
from harness.words import listed


def combine(parts: Mapping[str, Results]) -> Results:
    """`parts` has the results by the names of their files."""
    explained = [part for part in parts.values() if part.job == "explain"]
    if explained and len(explained) < len(parts):
        others = combine({name: part for name, part in parts.items() if part.job != "explain"}).model_copy(
            deep=True
        )
        for part in explained:
            conclusions.add_explanations(others, part)
        return others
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
    measurements, findings = matrix_run.replayed([own, *jobs], own, joined.releases, OF_A_MERGE)
    # A cell can lose a test against a cell of another shard.
    marked = list(map(measurements.marked, measurements.measure([cell.cell for cell in own])))
    joined.cells = [cell.result for cell in marked]
    joined.exit_code = conclusions.exit_code_of_grid(joined) if joined.whole else 3
    columns = Columns(marked, joined.releases) if joined.whole else None
    return conclusions.conclude(joined, recommend(measurements, findings, columns, OF_A_MERGE)).results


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
    joined = parts[0].model_copy()
    joined.shard, joined.verdict, joined.notes = None, "", _notes(parts)
    joined.missing_shards = sorted({*range(1, shards[0].count + 1)} - {shard.index for shard in shards})
    joined.partial, joined.seconds = any(part.partial for part in parts), max(part.seconds for part in parts)
    joined.cells = sorted(cells.values(), key=lambda cell: cell.position)
    joined.unused = matrix_run.unused(joined.cells)
    joined.steps = StepCounts(
        executed=sum(x.steps.executed for x in parts), cached=sum(x.steps.cached for x in parts)
    )
    joined.hints = [hint for part in parts for hint in part.hints]
    joined.releases = {key: days for part in parts for key, days in part.releases.items()}
    joined.links = {key: links for part in parts for key, links in part.links.items()}
    joined.environments = {key: info for part in parts for key, info in part.environments.items()}
    joined.step_details = {key: info for part in parts for key, info in part.step_details.items()}
    joined.probes = list({x.id: x for part in parts for x in part.probes if x.id not in cells}.values())
    joined.repeats = list({x.id: x for part in parts for x in part.repeats if x.id not in cells}.values())
    return joined


def _notes(parts: Sequence[Results]) -> list[str]:
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    hosts = dict.fromkeys(
        ", ".join(filter(None, (x.host.platform, x.host.processor, x.host.gpu))) for x in parts if x.cells
    )
    differ = f"the shards ran on different machines, so cells differ in that too: {'; '.join(hosts)}"
    return [*notes, differ] if len(hosts) > 1 else notes
