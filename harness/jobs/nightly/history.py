"""Write down a night's changes with their causes, for the mail and for later nights' reports."""

from collections.abc import Sequence

from harness.jobs.nightly.changes import NightChanges
from harness.jobs.nightly.past import Past
from harness.plan.versions import Versions
from harness.regressions.stored import from_record
from harness.report import legend
from harness.results.format import (
    CellResult,
    ChangeKind,
    How,
    Night,
    NightChange,
    NightTiming,
    Results,
    StoredFinding,
)
from harness.words import counted, listed, shortened

_ORDER: tuple[ChangeKind, ...] = (
    "newly broken", "no longer known", "newly untestable", "fixed", "tested again", "new baseline",
    "still broken",
)  # fmt: skip
_NEW_BASELINE = "The change comes from an upgrade of onnx-matrix, and from no package."
_LONGEST_MESSAGE = 700


def described(comparison: NightChanges, past: Past, results: Results) -> list[NightChange]:
    """One change for all the cells to which the same happened. `results` are tonight's."""
    groups: dict[tuple[ChangeKind, How | None, str, bool], list[CellResult]] = {}
    for key, kind in sorted(comparison.kinds.items(), key=lambda item: _ORDER.index(item[1])):
        cell, new = comparison.cells[key], comparison.new_failures.get(key)
        failure = new[0].signature if new else cell.signature or cell.message
        how = _how(key, comparison, past)
        groups.setdefault((kind, how, failure, cell.known), []).append(cell)
    return [
        NightChange(
            kind=kind,
            how=how,
            words=_words(kind, cells, comparison),
            cells=[cell.id for cell in cells],
            causes=[] if kind == "new baseline" else _causes(cells, comparison, results.findings),
            moved=[] if kind in ("still broken", "new baseline") else _moved(cells, past, results),
        )
        for (kind, how, _, _), cells in groups.items()
    ]


def _how(key: str, comparison: NightChanges, past: Past) -> How | None:
    if (kind := comparison.kinds[key]) != "newly broken":
        return "new release" if kind == "still broken" and key in comparison.arrived else None
    if not past.watch.memories:
        return "first night"
    return "in a new way" if key in comparison.failed_before else None


def _words(kind: ChangeKind, cells: list[CellResult], comparison: NightChanges) -> str:
    first = cells[0]
    shared = (
        f"{x} {label}"
        for x, label in first.versions.items()
        if all(c.versions.get(x) == label for c in cells)
    )
    models = listed(dict.fromkeys(map(legend.subject, cells)))
    words = f"{counted(len(cells), 'known cell' if first.known else 'cell')} of {models}"
    words += f" ({versions})" if (versions := ", ".join(shared)) else ""
    words += f", now {first.status}" if kind == "new baseline" else ""
    ending = next(iter(comparison.new_failures.get(first.id, ())), first)
    message = shortened(ending.message, _LONGEST_MESSAGE)
    words += f", at {ending.stage}: {message}" if first.status != "OK" else "."
    return f"{words.rstrip('.')}. {_NEW_BASELINE}" if kind == "new baseline" else words


def _causes(
    cells: Sequence[CellResult], comparison: NightChanges, findings: Sequence[StoredFinding]
) -> list[str]:
    """Where the cells have a new failure beside a lasting one, only the new one's findings count."""
    ids = {cell.id for cell in cells}
    new = {failure for key in ids for failure in comparison.new_failures.get(key, ())}
    return [
        x.summary
        for x in findings
        if x.kind != "fixed"
        and not ids.isdisjoint(x.cells)
        and (not new or any(map(from_record(x).is_about, new)))
    ]


def _moved(cells: Sequence[CellResult], past: Past, results: Results) -> list[tuple[str, str, str]]:
    found: dict[tuple[str, str, str], bool] = {}
    for cell in cells:
        if not (night := past.last_night(cell)):
            continue
        then, now = past.stored(night).versions, Versions.of(cell, results.environments)
        if then.stages.keys() == now.stages.keys():
            moves = [(x.name, x.good, x.bad) for x in then.diff(now)]
        else:  # One side could not be installed, so only what was asked for can be compared.
            moves = [
                (x, old, new) for x, new in cell.pins.items() if (old := night.cell.pins.get(x, new)) != new
            ]
        found |= {move: move[0] in cell.pins for move in moves}
    return sorted(found, key=lambda move: not found[move])  # What the matrix names comes first.


def night_of(name: str, results: Results, changes: list[NightChange]) -> Night:
    statuses = {key: cell.status for cell in results.cells for key in (cell.id, cell.slot)}
    last = {slot: cell for cell in results.cells for slot in cell.slots}
    versions = {x.id: ", ".join(map(" ".join, x.versions.items())) for x in results.cells}
    probes = {cell.id: cell.status for cell in results.probes}
    timings = {
        slot: NightTiming(
            metrics=x.metrics, intervals=x.intervals, statuses={y.metric: y.status for y in x.comparisons}
        )
        for slot, x in last.items()
        if x.metrics
    }
    return Night(
        name=name,
        as_of=results.as_of,
        statuses=statuses,
        versions=versions,
        packages={cell.id: cell.versions for cell in results.cells},
        probes=probes,
        changes=[x for x in changes if x.kind != "still broken" or x.how],
        timings=timings,
    )
