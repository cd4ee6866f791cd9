"""What is news since the earlier nights. Whether a new failure is a regression is for `compare` to say."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.checks.measured import failure_of
from harness.checks.signatures import Failure
from harness.jobs.nightly.past import Past, identity_without_versions, place
from harness.results.format import CellResult, ChangeKind, StageResult
from harness.results.nights import GoodNight, RememberedCell


@dataclass
class NightChanges:
    cells: dict[str, CellResult]
    kinds: dict[str, ChangeKind] = field(default_factory=dict)
    """By id, for the cells of which there is something to say."""
    new_failures: dict[str, list[Failure]] = field(default_factory=dict)
    """By id, the failures that a cell did not have when it was last tested."""
    failed_before: set[str] = field(default_factory=set)
    """The ids of the cells that had a failure when they were last tested."""
    arrived: set[str] = field(default_factory=set)
    """The ids of the cells that are new and take no other's place, as a new release in a range is."""
    memories: dict[str, RememberedCell] = field(default_factory=dict)

    @property
    def has_new_failure(self) -> bool:
        """Whether the night exits 1."""
        return any(
            kind == "no longer known" or (kind == "newly broken" and not self.cells[key].known)
            for key, kind in self.kinds.items()
        )


def since(past: Past, cells: Sequence[CellResult]) -> NightChanges:
    comparison, memories = NightChanges({cell.id: cell for cell in cells}), past.watch.memories
    slots = {slot for cell in cells for slot in cell.slots}
    edited_away = [memory for memory in memories.values() if memory.slot not in slots]
    formerly = past.former_ids(cells)
    for cell in cells:
        before = memories.get(past.before(cell)) or _replaced_by(cell, edited_away)
        # A tool that never imported here is no regression.
        failed = [x for x in cell.stages if x.status == "NG" or (x.cannot_import and before.tested)]
        # Each stage and each shape counts, so that a failure which lasts hides no new one.
        if new := [x for stage in failed if not _had(before, x := failure_of(stage))]:
            comparison.new_failures[cell.id] = new
        if kind := "newly broken" if new else _other_kind(before, cell):
            comparison.kinds[cell.id] = kind
        if before.tested == "NG" or before.failed:
            comparison.failed_before.add(cell.id)
        if cell.id not in formerly:
            comparison.arrived.add(cell.id)
        memory = _remembered(before, cell, failed)
        memory.formerly = formerly.get(cell.id, [])
        comparison.memories[cell.id] = comparison.memories[cell.slot] = memory
    return comparison


def _remembered(before: RememberedCell, cell: CellResult, failed: list[StageResult]) -> RememberedCell:
    """A cell that could not be tested keeps the failures of when it last was."""
    memory = RememberedCell(status=cell.status, tested=cell.status, failed=failed, known=cell.known)
    if cell.status == "N/A":
        still = [*(x for x in before.failed if not x.cannot_import), *(x for x in failed if x.cannot_import)]
        memory.tested, memory.failed, memory.known = before.tested, still, before.known
    memory.slot, memory.other_slots = cell.slot, cell.other_slots
    memory.place, memory.kin = place(cell), identity_without_versions(cell)
    return memory


def _had(before: RememberedCell, failure: Failure) -> bool:
    return any(failure.same_as(failure_of(stage)) for stage in before.failed if stage.case == failure.case)


def _replaced_by(cell: CellResult, edited_away: Sequence[RememberedCell]) -> RememberedCell:
    """An edit can fix a cell. A failure under versions that are new to the matrix is always news."""
    unseen = RememberedCell(status="N/A")
    if cell.status != "OK":
        return unseen
    ours, here = identity_without_versions(cell), set(place(cell))
    alike = (x for x in edited_away if x.kin == ours and x.status != "N/A")
    return max(alike, key=lambda x: len(here.intersection(x.place)), default=unseen)


def _other_kind(before: RememberedCell, cell: CellResult) -> ChangeKind | None:
    """The change of a cell that has no new failure."""
    if cell.status == "N/A":
        if before.status == "N/A":
            return "still broken" if before.tested and any(x.cannot_import for x in cell.stages) else None
        return "newly untestable"
    if cell.status == "NG" and before.known and not cell.known:
        return "no longer known"
    if cell.status == "OK" and (before.tested == "NG" or any(x.cannot_import for x in before.failed)):
        return "fixed"
    if before.status == "N/A" and before.tested:
        return "tested again"
    return "still broken" if cell.status == "NG" else None


def last_good(name: str, as_of: str | None, cells: Sequence[CellResult], past: Past) -> dict[str, GoodNight]:
    """What the next night gets as `Watch.last_good`."""
    models, earlier = {cell.model for cell in cells}, past.watch.last_good
    found = {key: x for key, x in earlier.items() if key in x.cell.slots and x.cell.model in models}
    for cell in cells:
        if cell.status == "OK":
            found |= dict.fromkeys([cell.id, *cell.slots], GoodNight(night=name, as_of=as_of, cell=cell))
        elif night := earlier.get(past.before(cell)):
            found[cell.id] = night
    return found
