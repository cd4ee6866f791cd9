"""What changed since the earlier nights."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.analysis.signatures import headline, plain
from harness.analysis.wording import counted, listed
from harness.results.format import (
    Bisection,
    CellResult,
    Change,
    EnvironmentInfo,
    Finding,
    Night,
    Record,
    Results,
    Status,
)


class Memory(Record):
    """Of one cell: how it ended last night, and how it ended when it was last tested."""

    status: Status
    tested: Status | None = None
    failures: list[str] = []
    known: bool = False
    slot: str = ""
    place: list[str] = []
    kin: str = ""


class GoodNight(Record):
    night: str
    as_of: str | None
    cell: CellResult


class Watch(Record):
    """All that a night hands on to the next: `watch.json`."""

    format: Literal[1] = 1
    memories: dict[str, Memory] = {}
    """By id and, for a slot's last cell, by slot."""
    last_good: dict[str, GoodNight] = {}
    """By id, for each of last night's cells or the one that it came from; and by slot."""
    references: dict[str, str] = {}
    """By model, the environment that gave the baseline's reference outputs."""
    environments: dict[str, EnvironmentInfo] = {}
    findings: list[Finding] = []
    """From earlier nights' bisections, for failures that last."""
    bisections: list[Bisection] = []
    stale_known: list[str] = []
    history: list[Night] = []

    @functools.cached_property
    def _by_slot(self) -> dict[str, dict[str, set[str]]]:
        found: dict[str, dict[str, set[str]]] = {}
        for key, memory in reversed(self.memories.items()):
            if key != memory.slot:
                found.setdefault(memory.slot, {})[key] = set(memory.place)
        return found

    def before(self, cell: CellResult) -> str:
        """The key of last night's cell that this one follows.

        A range puts many cells into one slot. Of those it is the nearest, and among equals the newest.
        """
        if cell.id in self.memories:
            return cell.id
        places, here = self._by_slot.get(cell.slot, {}), set(_place(cell))
        return max(places, key=lambda key: len(places[key] & here), default=cell.slot)

    def good_night(self, cell: CellResult) -> GoodNight | None:
        """Its own; else the slot's; where the matrix file was edited, that of the most similar cell."""
        if own := self.last_good.get(self.before(cell)) or self.last_good.get(cell.slot):
            return own
        kin = _kin(cell)
        alike = [x for x in self.last_good.values() if _kin(x.cell) == kin]
        return max(alike, key=lambda x: (x.night, len(x.cell.pins.items() & cell.pins.items())), default=None)


def _kin(cell: CellResult) -> str:
    """What stays when a version in the matrix file is edited."""
    parts = cell.model, cell.runtime, cell.environment, cell.produced_by, cell.loaded_by
    return "\n".join(part or "" for part in parts)


def _place(cell: CellResult) -> list[str]:
    return [
        f"{n} {x} {label}"
        for n, pins in enumerate((cell.pins, cell.loading_pins))
        for x, label in pins.items()
    ]


def last_good(name: str, grid: Results, watch: Watch) -> dict[str, GoodNight]:
    """What the next night gets as `Watch.last_good`."""
    models = {cell.model for cell in grid.cells}
    found = {key: x for key, x in watch.last_good.items() if key == x.cell.slot and x.cell.model in models}
    for cell in grid.cells:
        if cell.status == "OK":
            found[cell.id] = found[cell.slot] = GoodNight(night=name, as_of=grid.as_of, cell=cell)
        elif earlier := watch.last_good.get(watch.before(cell)):
            found[cell.id] = earlier
    return found


@dataclass
class Comparison:
    by_kind: dict[str, list[CellResult]] = field(default_factory=dict)
    memories: dict[str, Memory] = field(default_factory=dict)

    @property
    def broken(self) -> list[CellResult]:
        return self.by_kind.get("newly broken", [])

    @property
    def has_new_failure(self) -> bool:
        return "no longer known" in self.by_kind or any(not cell.known for cell in self.broken)


def compare(cells: Sequence[CellResult], watch: Watch) -> Comparison:
    comparison = Comparison()
    slots = {cell.slot for cell in cells}
    edited_away = [memory for memory in watch.memories.values() if memory.slot not in slots]
    for cell in cells:
        before = watch.memories.get(watch.before(cell)) or _replaced_by(cell, edited_away)
        if kind := _kind(before, cell):
            comparison.by_kind.setdefault(kind, []).append(cell)
        tested = (
            before
            if cell.status == "N/A"
            else Memory(status=cell.status, tested=cell.status, failures=_failures(cell), known=cell.known)
        )
        comparison.memories[cell.id] = comparison.memories[cell.slot] = tested.model_copy(
            update={"status": cell.status, "slot": cell.slot, "place": _place(cell), "kin": _kin(cell)}
        )
    return comparison


def _replaced_by(cell: CellResult, edited_away: Sequence[Memory]) -> Memory:
    """An edit can fix a cell. A failure under versions that are new to the matrix is always news."""
    unseen = Memory(status="N/A")
    if cell.status != "OK":
        return unseen
    kin, here = _kin(cell), set(_place(cell))
    alike = (x for x in edited_away if x.kin == kin and x.status != "N/A")
    return max(alike, key=lambda x: len(here.intersection(x.place)), default=unseen)


def _failures(cell: CellResult) -> list[str]:
    """All of them, so that one that lasts does not hide a new one in a later stage or another shape."""
    failed = (x for x in cell.stages if x.status == "NG")
    return [" ".join(filter(None, [x.stage, x.case, plain(headline(x.message))])) for x in failed]


def _kind(before: Memory, cell: CellResult) -> str | None:
    if cell.status == "N/A":
        return "newly untestable" if before.status != "N/A" else None
    if cell.status == "NG" and not set(_failures(cell)) <= set(before.failures):
        return "newly broken"
    if cell.status == "NG" and before.known and not cell.known:
        return "no longer known"
    if cell.status == "OK" and before.tested == "NG":
        return "fixed"
    if before.status == "N/A" and before.tested:
        return "tested again"
    return "still broken" if cell.status == "NG" else None


def changes(comparison: Comparison) -> list[Change]:
    found = []
    for kind in (
        "newly broken",
        "no longer known",
        "newly untestable",
        "fixed",
        "tested again",
        "still broken",
    ):
        groups: dict[tuple[str, bool], list[CellResult]] = {}
        for cell in comparison.by_kind.get(kind, ()):
            groups.setdefault((cell.signature or cell.message, cell.known), []).append(cell)
        for (_, known), cells in groups.items():
            first = cells[0]
            shared = ", ".join(
                f"{x} {label}"
                for x, label in first.versions.items()
                if all(c.versions.get(x) == label for c in cells)
            )
            words = (
                f"{counted(len(cells), 'known cell' if known else 'cell')} of "
                f"{listed(dict.fromkeys(x.model for x in cells))}"
            )
            words += f" ({shared})" if shared else ""
            words += f", at {first.stage}: {headline(first.message)[:300]}" if first.status != "OK" else "."
            found.append(
                Change.model_validate({"kind": kind, "words": words, "cells": [cell.id for cell in cells]})
            )
    return found


def night_of(name: str, results: Results) -> Night:
    statuses = {key: cell.status for cell in results.cells for key in (cell.id, cell.slot)}
    versions = {
        cell.slot: ", ".join(f"{x} {label}" for x, label in cell.versions.items()) for cell in results.cells
    }
    return Night(name=name, as_of=results.as_of, statuses=statuses, versions=versions)
