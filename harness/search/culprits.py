"""Find which of the changes between a good and a bad cell turn good into bad.

A package may bring others along, whatever a probe asks for. So every conclusion is drawn from the versions
that the probes really ran under.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from harness.checks.check import OK
from harness.checks.clues import Clues
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.plan.cells import Cell
from harness.plan.versions import ABSENT, PYTHON, Change
from harness.results.format import Suspect, SuspectVerdict
from harness.search.minimising import minimise
from harness.search.mixing import Mixer
from harness.words import listed

_TRIED_ALONE, _FEW_IMPORTED = 3, 4


@dataclass(frozen=True)
class SmallestChange:
    pair: Pair
    """The good cell, and a failing one that differs from it as little as could be installed."""
    needed: dict[Change, Pair]
    """The changes without which that cell is OK, each with two cells that differ in it alone."""


def first_cause(mixer: Mixer) -> SmallestChange | None:
    # If the good side fails in a probe with no change made, the cause is nothing that a probe can vary.
    return _cause(mixer, mixer.items) if mixer.passes([]) else None


@dataclass
class Culprits:
    mixer: Mixer
    causes: list[SmallestChange] = field(default_factory=list)
    cleared: list[Change] = field(default_factory=list)
    cleared_by: Measured | None = None

    def find(self) -> Iterator[SmallestChange]:
        """Every smallest set of changes that gives the failure. After the last, it clears the others."""
        mixer, rest = self.mixer, self.mixer.items
        cause = first_cause(mixer)
        while cause:
            self.causes.append(cause)
            yield cause
            guilty = list(cause.needed) or cause.pair.changes
            fewer = [change for change in rest if not any(map(change.overlaps, guilty))]
            if len(fewer) == len(rest):  # The failure came with a version that neither side has.
                return
            rest = _independent(mixer, fewer)
            cause = _cause(mixer, rest) if rest and mixer.fails(rest) else None
        if self.causes and rest and _harmless(mixer, rest, self.causes):
            self.cleared_by = mixer.measure(rest)
            made = mixer.made(self.cleared_by.versions)
            self.cleared = [x for x in rest if any(x.overlaps(y) and x.bad == y.bad for y in made)]

    def suspects(self, failing: Sequence[Measured]) -> list[Suspect]:
        """What the search showed of each difference. `failing` are the cells that its blames rest on."""
        changes = self.mixer.items
        # A change is only shown not to be the cause if the failure also comes without it.
        cells = (*failing, *(cause.pair.bad for cause in self.causes))
        made = [change for cell in cells for change in self.mixer.made(cell.versions)]
        cleared = [change for change in self.cleared if not any(map(change.overlaps, made))]
        rows = []
        for change in changes:
            verdict, evidence, cell = self._verdict_on(change, cleared)
            name = change.name if sum(x.name == change.name for x in changes) == 1 else change.in_stages
            rows.append(
                Suspect(
                    package=name,
                    good=change.good,
                    bad=change.bad,
                    verdict=verdict,
                    evidence=evidence,
                    cell=cell,
                )
            )
        return rows + _unsuspected(self.mixer.pair)

    def _verdict_on(self, change: Change, cleared: list[Change]) -> tuple[SuspectVerdict, str, str | None]:
        for cause in self.causes:
            if any(map(change.overlaps, cause.needed)):
                return "culprit", _evidence(change, cause), cause.pair.bad.id
        if self.cleared_by and change in cleared:
            kept = listed(dict.fromkeys(f"{x.name} {x.good}" for x in self.mixer.items if x not in cleared))
            return "cleared", f"With these changed and {kept}, the failure is gone.", self.cleared_by.id
        return "undecided", "What was measured neither blames this change nor clears it.", None


def _harmless(mixer: Mixer, rest: list[Change], causes: list[SmallestChange]) -> bool:
    """A change that could stand in for one member of a joint cause is not harmless."""
    joint = [list(cause.needed) for cause in causes if len(cause.needed) > 1]
    partial = [[x for x in members if x != left_out] for members in joint for left_out in members]
    return all(mixer.passes([*rest, *some]) for some in ([], *partial))


def _cause(mixer: Mixer, among: list[Change]) -> SmallestChange | None:
    if not (enough := _enough(mixer, among)):
        return None
    pair, chosen = _nearest(mixer, mixer.pair_of(mixer.measure([]), mixer.measure(enough)), enough)
    changes = mixer.packages.in_order(_own(pair, chosen))
    needed = {change: alone for change in changes if (alone := _without(mixer, pair, change))}
    return SmallestChange(pair, needed)


def _own(pair: Pair, chosen: Sequence[Change]) -> list[Change]:
    """The pair's changes without those that the chosen ones brought along, which cannot be taken back."""
    return [change for change in pair.changes if any(map(change.overlaps, chosen))] or pair.changes


def _enough(mixer: Mixer, among: list[Change]) -> list[Change]:
    """The fewest of the changes that give the failure, or none. What the failure points to is tried first."""
    clues = mixer.clues if among[1:] else Clues()
    named = [change for name in clues.named for change in among if change.name == name]
    used = [x for x in among if clues.was_imported(x.name) or x.name == PYTHON or ABSENT in (x.good, x.bad)]
    likely = [[x] for x in used if x.is_likely or len(used) <= _TRIED_ALONE][:_TRIED_ALONE]
    guesses = [named[:1], named[1:]] if named else likely
    guesses[:0] = [mixer.missed(among)] if among[1:] else []
    if len(used) * _FEW_IMPORTED <= len(among):
        guesses.append(used)
    ordered = list(dict.fromkeys([*used, *among]))
    found = next((guess for guess in (*guesses, ordered) if guess and mixer.fails(guess)), [])
    return minimise(mixer, mixer.has_failure, found) if found[1:] else found


def _nearest(mixer: Mixer, pair: Pair, chosen: list[Change]) -> tuple[Pair, list[Change]]:
    """Take back, one by one, the changes that the failure stays without. It also gives those that are
    left.
    """
    for change in _own(pair, chosen) if len(pair.changes) > 1 else ():
        others = [x for x in pair.changes if x != change]
        is_fewer = len(mixer.would_make(mixer.cell(others))) < len(mixer.made(pair.bad.versions))
        if is_fewer and mixer.fails(others):
            nearer = mixer.pair_of(pair.good, mixer.measure(others))
            if len(nearer.changes) < len(pair.changes):
                return _nearest(mixer, nearer, others)
    return pair, chosen


def _without(mixer: Mixer, pair: Pair, change: Change) -> Pair | None:
    """An OK cell that differs from the failing one in this change alone, if there is one."""
    others = [x for x in pair.changes if x != change]
    if others and any(change.overlaps(x) for x in mixer.would_make(mixer.cell(others))):
        return None
    alone = mixer.pair_of(mixer.measure(others) if others else pair.good, pair.bad)
    return alone if alone.good.verdict(pair.check) == OK and alone.changes == [change] else None


def _independent(mixer: Mixer, among: list[Change]) -> list[Change]:
    """Of these changes, those that can be made while all the other packages keep their good versions."""
    kept_back = [x for x in mixer.items if x not in among]

    def drags(cell: Cell) -> bool:
        return any(x.overlaps(y) for y in mixer.would_make(cell) if y.stages for x in kept_back)

    while among and drags(mixer.packages.cell(among)):
        dragging = minimise(mixer.packages, drags, among)
        among = [change for change in among if change not in dragging]
    return among


def _evidence(change: Change, cause: SmallestChange) -> str:
    others = [x for x in cause.pair.changes if not x.overlaps(change)]
    if needed := listed(x.name for x in others if x in cause.needed):
        return f"The failure needs both this change and that of {needed}."
    return "Without this change the failure is gone." if others else "This change alone gives the failure."


def _unsuspected(pair: Pair) -> list[Suspect]:
    """The differences that no probe was needed for."""
    good, bad = pair.good.result.pins, pair.bad.result.pins
    suspected = {change.name for change in pair.changes}
    rows = {
        name: Suspect(
            package=name,
            good=good[name],
            bad=bad[name],
            verdict="not used",
            evidence="No stage up to the failure uses it.",
        )
        for name in good
        if name not in suspected and bad.get(name, good[name]) != good[name]
    }
    for x in pair.good.versions.diff(pair.bad.versions):
        if x.name not in suspected and (alike := [stage for stage in x.stages if stage in pair.alike]):
            words = f"The stage {alike[0]} writes the same file under both versions."
            rows[x.name] = Suspect(package=x.name, good=x.good, bad=x.bad, verdict="cleared", evidence=words)
    return list(rows.values())
