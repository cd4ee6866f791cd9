"""Narrow the difference between two builds to the fewest files, then functions, then hunks.

Files of the good wheel are put back into the bad one, those that the error names or that ran last first.
One file takes at most 10 runs to find among 60 that changed and ran, and three files at most 40.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from harness.diagnosis.source import suspects
from harness.diagnosis.source.suspects import Suspects
from harness.diagnosis.source.trials import Trials
from harness.parts import files
from harness.parts.base import Part, Parts
from harness.parts.files import Contents, Files, Wheel
from harness.parts.hunks import Hunk, HunkGroup, Hunks, definitions_of, hunks_of
from harness.plan.cells import Cell
from harness.search.minimising import minimise, minimise_by_weight
from harness.words import listed

_RUNS_FOR_ONE_PART = 12


@dataclass(frozen=True)
class Narrowed:
    base: Wheel
    """The bad build, which the change cures, or the good one, which it breaks."""
    files: list[str]
    """All the files that were needed whole."""
    hunks: list[Hunk]
    functions: list[str]
    contents: Contents
    runs: int
    """Those that it took to find the files."""
    is_finished: bool
    """Otherwise the time was up, and some of the hunks may be innocent."""


@dataclass(frozen=True)
class Elsewhere:
    """All the Python and data together were seen not to decide it."""

    compiled: list[str]
    """The compiled files that differ."""


@dataclass(frozen=True)
class OutOfTime:
    """The time was up before a file was found."""


@dataclass(frozen=True)
class Inconclusive:
    reason: str


@dataclass(frozen=True)
class InAPass:
    """No mixture was tried, since the cause is known to lie in compiled code."""


Ending = Narrowed | Elsewhere | OutOfTime | Inconclusive | InAPass


def narrow(trials: Trials) -> Narrowed | Elsewhere | OutOfTime | Inconclusive:
    different = files.differing(trials.good, trials.bad)
    names = [name for name in different if not files.is_compiled(name)]
    compiled = [name for name in different if files.is_compiled(name)]
    if not names:
        return Elsewhere(compiled)
    weighed = suspects.trace(trials, names)
    trials.engine.say(f"searching the files of {trials.bad.package}")
    found = _files(trials, weighed)
    single = (
        None if found and found.base is trials.bad else _definitions(trials, weighed, trials.bad, trials.good)
    )
    single = single or (None if found else _definitions(trials, weighed, trials.good, trials.bad))
    if not found and not single:
        wholes = (Files(x, y, names) for x, y in ((trials.bad, trials.good), (trials.good, trials.bad)))
        if any(trials.turns(whole.base, whole.cell(names)) is False for whole in wholes):
            return Elsewhere(compiled)
        if trials.was_cut_short:
            return OutOfTime()
        return Inconclusive("the mixtures of the two wheels fail for reasons of their own")
    runs = trials.runs
    if single:
        parts, hunks = single
        names = list(dict.fromkeys(hunk.file for hunk in hunks))
    elif found:
        trials.engine.say(f"searching the changes in {listed(found.items, 3)}")
        (parts, hunks), names = _hunks(trials, weighed, found), list(found.items)
    functions = list(dict.fromkeys(name for hunk in hunks for name in weighed.functions_of(hunk)))
    contents, is_finished = parts.contents(hunks), not trials.was_cut_short
    if not trials.is_steady(parts.base.cell(contents)):
        return Inconclusive("a mixture of the two wheels did not end in the same way each time")
    return Narrowed(parts.base, names, hunks, functions, contents, runs, is_finished)


def _turning(trials: Trials, base: Wheel, most_runs: float = float("inf")) -> Callable[[Cell], bool | None]:
    last = trials.runs + most_runs
    return lambda cell: trials.turns(base, cell) if trials.runs < last else False


def _fewest(trials: Trials, base: Wheel, parts: Parts[Part], among: Sequence[Part]) -> list[Part]:
    """All of `among` must be enough. When the time is up, that is the best so far."""
    return minimise(parts, lambda cell: bool(trials.turns(base, cell)), among)


def _files(trials: Trials, weighed: Suspects) -> Files | None:
    """Putting files back comes first, since it gives a patch. The other direction may be all that works."""
    good, bad = trials.good, trials.bad
    weights = weighed.files(added=bad.paths.keys() - good.paths.keys())
    back, forth = Files(bad, good, list(weights)), Files(good, bad, list(weights))
    chosen = minimise_by_weight(back, weights, _turning(trials, bad, _RUNS_FOR_ONE_PART))
    if chosen:
        return _without_needless(trials, back, _fewest(trials, bad, back, chosen) if chosen[1:] else chosen)
    used = [name for name in weights if weighed.was_used(name)]
    for parts, among in ((parts, among) for among in (used, list(weights)) for parts in (back, forth)):
        if among and trials.turns(parts.base, parts.cell(among)):
            found = _without_needless(trials, parts, _fewest(trials, parts.base, parts, among))
            reverse = Files(bad, good, found.items)
            is_a_cure_too = parts is forth and trials.turns(bad, reverse.cell(found.items))
            return _without_needless(trials, reverse, found.items) if is_a_cure_too else found
    return None


def _definitions(
    trials: Trials, weighed: Suspects, base: Wheel, other: Wheel
) -> tuple[Hunks, list[Hunk]] | None:
    """Exchange single functions that ran or that the error names. A whole file may not fit the library."""
    groups: list[HunkGroup] = [
        (hunk,)
        for name in weighed.changed
        if weighed.was_used(name)
        for hunk in definitions_of(name, base.read(name), other.read(name))
        if weighed.ran(name, hunk.functions)
    ]
    weights = weighed.groups(groups)
    parts = Hunks(base, other, list(weights))
    chosen = minimise_by_weight(parts, weights, _turning(trials, base, 2 * _RUNS_FOR_ONE_PART))
    return (parts, [hunk for group in chosen for hunk in group]) if chosen else None


def _without_needless(trials: Trials, parts: Files, chosen: Sequence[str]) -> Files:
    """The chosen files, and of those that they brought along only the ones that are needed."""
    exact, laid = replace(parts, brings_imports=False), parts.with_brought(chosen)
    if len(laid) > len(chosen):
        laid = (
            list(chosen)
            if trials.turns(parts.base, exact.cell(chosen))
            else _fewest(trials, parts.base, exact, laid)
        )
    return replace(exact, items=laid)


def _hunks(trials: Trials, weighed: Suspects, found: Files) -> tuple[Hunks, list[Hunk]]:
    base = found.base
    by_function: dict[object, list[Hunk]] = {}
    for hunk in (x for name in found.items for x in hunks_of(name, base.read(name), found.other.read(name))):
        by_function.setdefault((hunk.file, hunk.functions[0]) if hunk.functions else hunk, []).append(hunk)
    weights = weighed.groups(list(map(tuple, by_function.values())))
    parts = Hunks(base, found.other, list(weights))
    groups = _fewest_groups(trials, parts, weights)
    singles = [(hunk,) for group in groups for hunk in group]
    if len(singles) > len(groups):
        groups = _fewest(trials, base, parts, singles)
    return parts, sorted(
        (hunk for group in groups for hunk in group),
        key=lambda x: (found.items.index(x.file), x.theirs.start),
    )


def _fewest_groups(trials: Trials, parts: Hunks, weights: Mapping[HunkGroup, float]) -> list[HunkGroup]:
    """One function may be enough even where its file could only be put back together with another."""
    one = minimise_by_weight(parts, weights, _turning(trials, parts.base, _RUNS_FOR_ONE_PART))
    return one if one and not one[1:] else _fewest(trials, parts.base, parts, one or parts.items)
