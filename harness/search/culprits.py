"""Find which of the changes between a good and a bad cell turn good into bad.

A package may bring others along, whatever a probe asks for. So every conclusion is drawn from the versions
that the probes really ran under.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.parts.packages import is_likely
from harness.plan.cells import Cell
from harness.plan.versions import Change
from harness.results.format import Suspect, SuspectVerdict
from harness.search.minimising import minimise
from harness.search.mixing import Mixer
from harness.words import listed

_TRIED_ALONE = 3


@dataclass(frozen=True)
class Cause:
    pair: Pair
    """The good cell, and a failing one that differs from it as little as could be installed."""
    needed: dict[Change, Pair]
    """The changes without which that cell is OK, each with two cells that differ in it alone."""


@dataclass
class Culprits:
    causes: list[Cause] = field(default_factory=list)
    cleared: list[Change] = field(default_factory=list)
    cleared_by: Measured | None = None


def first_cause(mixer: Mixer) -> Cause | None:
    # If the good side fails in a probe with no change made, the cause is nothing that a probe can vary.
    return _cause(mixer, mixer.changes) if mixer.passes([]) else None


def all_causes(mixer: Mixer) -> Culprits:
    """Every smallest set of changes that gives the failure, and the changes that are OK without those."""
    found, rest = Culprits(), mixer.changes
    cause = first_cause(mixer)
    while cause:
        found.causes.append(cause)
        guilty = list(cause.needed) or cause.pair.changes
        fewer = [x for x in rest if not any(map(x.overlaps, guilty))]
        if len(fewer) == len(rest):  # The failure came with a version that neither side has.
            return found
        rest = _independent(mixer, fewer)
        cause = _cause(mixer, rest) if rest and mixer.fails(rest) else None
    if found.causes and rest and _harmless(mixer, rest, found.causes):
        found.cleared_by = mixer.measure(rest)
        made = mixer.made(found.cleared_by.versions)
        tried = [x for x in rest if any(x.overlaps(y) and x.bad == y.bad for y in made)]
        found.cleared = not_made_in(mixer, tried, [cause.pair.bad for cause in found.causes])
    return found


def not_made_in(mixer: Mixer, changes: Sequence[Change], failing: Sequence[Measured]) -> list[Change]:
    """A change is only shown not to be the cause if the failure also comes without it."""
    made = [change for cell in failing for change in mixer.made(cell.versions)]
    return [change for change in changes if not any(map(change.overlaps, made))]


def _harmless(mixer: Mixer, rest: list[Change], causes: list[Cause]) -> bool:
    """A change that could stand in for one member of a joint cause is not harmless."""
    joint = [list(cause.needed) for cause in causes if len(cause.needed) > 1]
    partial = [[x for x in members if x != left_out] for members in joint for left_out in members]
    return all(mixer.passes([*rest, *some]) for some in ([], *partial))


def _cause(mixer: Mixer, among: list[Change]) -> Cause | None:
    likely = [x for x in among if is_likely(x) or len(among) <= _TRIED_ALONE][:_TRIED_ALONE]
    enough = next(([change] for change in likely if mixer.fails([change])), None)
    if not enough:
        if not among or not mixer.fails(among):
            return None
        enough = minimise(mixer.packages, mixer.has_failure, among)
    pair = _nearest(mixer, mixer.pair_of(mixer.measure([]), mixer.measure(enough)))
    changes = mixer.packages.in_order(pair.changes)
    needed = {change: alone for change in changes if (alone := _without(mixer, pair, change))}
    return Cause(pair, needed)


def _nearest(mixer: Mixer, pair: Pair) -> Pair:
    """Take back, one by one, the changes that the failure stays without."""
    for change in pair.changes if len(pair.changes) > 1 else ():
        others = [x for x in pair.changes if x != change]
        if mixer.fails(others):
            nearer = mixer.pair_of(pair.good, mixer.measure(others))
            if len(nearer.changes) < len(pair.changes):
                return _nearest(mixer, nearer)
    return pair


def _without(mixer: Mixer, pair: Pair, change: Change) -> Pair | None:
    """An OK cell that differs from the failing one in this change alone, if there is one."""
    others = [x for x in pair.changes if x != change]
    alone = mixer.pair_of(mixer.measure(others) if others else pair.good, pair.bad)
    return alone if alone.good.verdict(pair.check) == OK and alone.changes == [change] else None


def _independent(mixer: Mixer, among: list[Change]) -> list[Change]:
    """Of these changes, those that can be made while all the other packages keep their good versions."""
    kept_back = [x for x in mixer.changes if x not in among]

    def drags(cell: Cell) -> bool:
        return any(x.overlaps(y) for y in mixer.would_make(cell) if y.stages for x in kept_back)

    while among and drags(mixer.packages.cell(among)):
        dragging = minimise(mixer.packages, drags, among)
        among = [change for change in among if change not in dragging]
    return among


def suspects(mixer: Mixer, found: Culprits) -> list[Suspect]:
    """What the search showed of each difference between the two cells."""
    rows = []
    for change in mixer.changes:
        verdict, evidence, cell = _verdict_on(change, mixer, found)
        name = change.name if sum(x.name == change.name for x in mixer.changes) == 1 else change.in_stages
        rows.append(
            Suspect(
                package=name, good=change.good, bad=change.bad, verdict=verdict, evidence=evidence, cell=cell
            )
        )
    return rows + _unsuspected(mixer.pair)


def _verdict_on(change: Change, mixer: Mixer, found: Culprits) -> tuple[SuspectVerdict, str, str | None]:
    for cause in found.causes:
        if any(map(change.overlaps, cause.needed)):
            return "culprit", _evidence(change, cause), cause.pair.bad.id
    if found.cleared_by and change in found.cleared:
        kept = listed(dict.fromkeys(f"{x.name} {x.good}" for x in mixer.changes if x not in found.cleared))
        return "cleared", f"With these changed and {kept}, the failure is gone.", found.cleared_by.id
    return "undecided", "It may have a part: nothing that was tried with this change was OK.", None


def _evidence(change: Change, cause: Cause) -> str:
    others = [x for x in cause.pair.changes if not x.overlaps(change)]
    needed = listed(x.name for x in others if x in cause.needed)
    brought = listed(f"{x.name} {x.bad}" for x in others if x not in cause.needed)
    words = [
        f"The failure needs both this change and that of {needed}." if needed else "",
        f"It could only be installed with {brought}, which is OK without it." if brought else "",
    ]
    return " ".join(filter(None, words)) or "This change alone gives the failure."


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
