"""The earlier nights, and which of their cells a cell of tonight follows."""

import datetime
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from harness.checks.measured import Measured
from harness.plan.cells import Cell
from harness.plan.probes import with_versions
from harness.results.format import CellResult, Results
from harness.results.nights import GoodNight, NightState
from harness.spec.matrix import Model

EarlierModel = Callable[[Model, str], Model]
"""Gives the model as it was when its file had this hash, or the model itself if that file is gone."""


@dataclass
class Past:
    watch: NightState = field(default_factory=NightState)
    results: Results | None = None
    """Last night's, if they can still be read."""
    earlier_model: EarlierModel = lambda model, digest: model

    @functools.cached_property
    def _places(self) -> dict[str, dict[str, set[str]]]:
        found: dict[str, dict[str, set[str]]] = {}
        for key, memory in reversed(self.watch.memories.items()):
            for slot in (memory.slot, *memory.other_slots) if key != memory.slot else ():
                found.setdefault(slot, {})[key] = set(memory.place)
        return found

    @functools.cached_property
    def _last_cells(self) -> dict[str, CellResult]:
        return {
            key: cell for cell in (self.results.cells if self.results else ()) for key in (cell.id, cell.slot)
        }

    def before(self, cell: CellResult) -> str:
        """The key of last night's cell that this one follows.

        A range puts many cells into one slot. Of those it is the nearest, and among equals the newest.
        """
        if cell.id in self.watch.memories:
            return cell.id
        places, here = self._places.get(cell.slot, {}), set(place(cell))
        return max(places, key=lambda key: len(places[key] & here), default=cell.slot)

    def former_ids(self, cells: Sequence[CellResult]) -> dict[str, list[str]]:
        """By id, the ids of the earlier cells whose place each of tonight's has taken, newest first.

        When `latest` moves on, the new cell takes the place of the one that is gone. A new release in a
        range takes no place, since the cell that it follows is still there. A cell that stood for both a pin
        and `latest` is followed in each of the two places.
        """
        memories, tonight = self.watch.memories, {cell.id: cell.slots for cell in cells}
        found = {key: memories[key].formerly for key in tonight.keys() & memories.keys()}
        heirs: dict[tuple[str, str], list[CellResult]] = {}
        for cell in cells:
            if cell.slot not in tonight.get(key := self.before(cell), ()) and key != cell.slot:
                heirs.setdefault((key, cell.slot), []).append(cell)
        for (key, _), following in heirs.items():
            shared = set(memories[key].place).intersection
            heir = max(following, key=lambda cell: len(shared(place(cell))))
            found[heir.id] = [x for x in (key, *memories[key].formerly) if x != heir.id]
        return found

    def last_night(self, cell: CellResult) -> GoodNight | None:
        """The cell that this one follows, however it ended."""
        found = self._last_cells.get(self.before(cell))
        name = self.watch.history[-1].name if self.watch.history else ""
        return GoodNight(night=name, as_of=self.results.as_of, cell=found) if found and self.results else None

    def good_night(self, cell: CellResult) -> GoodNight | None:
        """The last night on which the cell was OK, or after an edit of the matrix the most similar cell."""
        last_good = self.watch.last_good
        if own := last_good.get(self.before(cell)) or last_good.get(cell.slot):
            return own
        alike = [
            x
            for x in last_good.values()
            if identity_without_versions(x.cell) == identity_without_versions(cell)
        ]
        return max(alike, key=lambda x: (x.night, len(x.cell.pins.items() & cell.pins.items())), default=None)

    def stored(self, night: GoodNight) -> Measured:
        """The night's cell, with the outcome that it had then."""
        environments = self.watch.environments | (self.results.environments if self.results else {})
        return Measured.stored(night.cell, environments)

    def again(self, tonight: Measured, night: GoodNight) -> Cell:
        """Tonight's cell with the versions and the model that it had on an earlier night."""
        return self.as_on(night, tonight.cell, tonight.result.source)

    def last_good_cells(self, cells: Sequence[Cell], model: str) -> list[Cell]:
        """The model's cells as they were on their last good nights. An edit of the matrix forgets those."""
        nights = {x.slot: (self.watch.last_good.get(x.slot), x) for x in cells if x.model.name == model}
        return [self.as_on(night, cell, None) for night, cell in nights.values() if night]

    def as_on(self, night: GoodNight, cell: Cell, source_tonight: str | None) -> Cell:
        """The cell with the night's versions, and with its model unless that has tonight's hash."""
        versions, source = self.stored(night).versions, night.cell.source
        model = self.earlier_model(cell.model, source) if source and source != source_tonight else cell.model
        as_of = datetime.date.fromisoformat(night.as_of) if night.as_of else None
        setup, loader = (x and replace(x, constraints=(), as_of=as_of) for x in (cell.setup, cell.loader))
        like = replace(cell, model=model, setup=setup or cell.setup, loader=loader)
        return with_versions(like, versions, {}, cell.named_builds)


def identity_without_versions(cell: CellResult) -> str:
    """What stays the same of a cell when a version in the matrix file is edited."""
    parts = cell.model, cell.runtime, cell.environment, cell.produced_by, cell.loaded_by
    return "\n".join(part or "" for part in parts)


def place(cell: CellResult) -> list[str]:
    sides = enumerate((cell.pins, cell.loading_pins))
    return [f"{side} {name} {label}" for side, pins in sides for name, label in pins.items()]
