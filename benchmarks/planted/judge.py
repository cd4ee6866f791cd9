"""Check each command's findings in generated worlds against the planted truth."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from benchmarks.planted import commands
from benchmarks.planted.agreement import disagreements
from benchmarks.planted.commands import Conclusion
from benchmarks.planted.prober import FakeProber
from benchmarks.planted.world import Fault, World, generate, number
from harness.checks.measured import Measured
from harness.plan.versions import ABSENT
from harness.results.format import StoredFinding

Grade = Literal["right", "unsettled", "missed", "wrong"]
"""`unsettled` names no release where the truth could not be told, and `missed` where it could."""

_BLAMING = ("introduced", "fixed", "together")


def _axes(world: World, draw: random.Random) -> dict[str, list[int]]:
    chosen = draw.sample(world.roots, min(len(world.roots), draw.choice([1, 1, 2])))
    releases = range(world.packages[chosen[0]].releases)
    return {name: sorted({0, releases[-1], *draw.sample(releases, draw.randint(0, 3))}) for name in chosen}


def _dropped(world: World) -> list[str]:
    return [name for fault in world.faults for name, span in fault.when.items() if span is None]


def _run(world: World) -> Conclusion:
    return commands.run(FakeProber(world), commands.matrix_of(world, _axes(world, random.Random(world.seed))))


def _bisect(world: World) -> Conclusion:
    """Every second world is bisected as a matrix, and the others between two freeze files."""
    prober = FakeProber(world)
    if world.seed % 2:
        return commands.bisect(prober, commands.matrix_of(world, _axes(world, random.Random(world.seed))))
    sides = []
    for release, without in ((0, []), (world.packages[world.roots[0]].releases - 1, _dropped(world))):
        cell = commands.job_of(prober, commands.as_of(commands.matrix_of(world, {}, without), release)).cells[
            0
        ]
        labels = prober.resolve(cell).stages["load"].labels
        sides.append({name: number(label) for name, label in labels.items() if name in world.packages})
    return commands.bisect_freezes(prober, sides[0], sides[1])


def _nightly(world: World) -> Conclusion:
    prober, axes = FakeProber(world, today=0), {world.roots[0]: ["latest"]}
    first, second = (commands.matrix_of(world, axes, without) for without in ([], _dropped(world)))
    return commands.nights(prober, first, second, lambda: setattr(prober, "today", 1000))


COMMANDS: dict[str, Callable[[World], Conclusion]] = {"run": _run, "bisect": _bisect, "nightly": _nightly}


def grade(world: World, conclusion: Conclusion, searches: bool) -> Grade | None:
    """None if no cell that was asked for shows anything."""
    if any(mistakes(world, conclusion, searches)):
        return "wrong"
    shown = {(cell.model, x.message) for cell in conclusion.asked for x in cell.failures}
    comparable = {cell.model for cell in conclusion.asked if cell.result.status == "OK"}
    wanted = [(model, x) for x in world.faults for model in comparable if (model, x.message) in shown]
    if not wanted:
        return "right" if shown and world.flakiness and conclusion.findings else None
    unnamed = [(model, fault) for model, fault in wanted if not _is_named(model, fault, conclusion)]
    if not unnamed:
        return "right"
    findable = (_can_be_found(world, model, fault, conclusion, searches) for model, fault in unnamed)
    return "missed" if not world.flakiness and any(findable) else "unsettled"


def mistakes(world: World, conclusion: Conclusion, searches: bool) -> Iterator[str]:
    faults = {fault.message: fault for fault in world.faults}
    yield from disagreements(conclusion.results)
    for finding in conclusion.findings:
        fault = faults.get(finding.message)
        if fault and any(_has_a_part(fault, name, conclusion) for name in finding.cleared):
            yield f"a guilty package is cleared: {finding}"
        if finding.kind in _BLAMING and not (fault and _is_true(world, fault, finding, conclusion)):
            yield f"the blame is wrong: {finding}"
        if finding.kind == "flaky" and not world.flakiness:
            yield f"nothing is flaky: {finding}"


def _has_a_part(fault: Fault, name: str, conclusion: Conclusion) -> bool:
    """A package that is inside the fault at both ends of a search has not brought it."""
    suspects = (x for search in conclusion.results.bisections for x in search.suspects if x.package == name)
    span = fault.when.get(name)
    ends = ((suspect.good, suspect.bad) for suspect in suspects if suspect.verdict == "cleared")
    return name in fault.when and not any(
        span and all(x != ABSENT and number(x) in span for x in both) for both in ends
    )


def _is_true(world: World, fault: Fault, finding: StoredFinding, conclusion: Conclusion) -> bool:
    if not set(finding.models) <= set(fault.models or world.models):
        # Where a step is flaky, only the release is promised to be right.
        return bool(world.flakiness) and _is_true(
            world, fault, finding.model_copy(update={"models": []}), conclusion
        )
    if finding.kind == "together":
        return all(_is_guilty(world, fault, name, None, bad) for name, bad in finding.packages.items())
    good, bad = finding.last_good or finding.first_good, finding.first_bad or finding.last_bad
    # A finding that names what could not be installed apart from the package is true if the cause is there.
    moves = {finding.package or "": (good or "", bad or ""), **finding.moved}
    return any(_is_guilty(world, fault, name, *move) for name, move in moves.items())


def _is_guilty(world: World, fault: Fault, name: str, good: str | None, bad: str) -> bool:
    """Whether the move crosses into the fault, or brings in or drops a package that has a part in it."""

    def inside(label: str) -> bool:
        span = fault.when[name]
        return label == ABSENT if span is None else label != ABSENT and number(label) in span

    def needs(label: str | None) -> set[str]:
        spans = world.packages[name].needs if label and label != ABSENT else {}
        return {x for x in spans if spans[x][number(label or "")]}

    if name in fault.when and inside(bad) and not (good and inside(good)):
        return True
    return bool(_with_dependencies(world, needs(bad) ^ needs(good)) & set(fault.when))


def _with_dependencies(world: World, names: Iterable[str]) -> set[str]:
    return {x for name in names for x in (name, *_with_dependencies(world, world.packages[name].needs))}


def _is_named(model: str, fault: Fault, conclusion: Conclusion) -> bool:
    about = (x for x in conclusion.findings if x.message == fault.message and model in x.models)
    return any(finding.kind in _BLAMING for finding in about)


def _can_be_found(world: World, model: str, fault: Fault, conclusion: Conclusion, searches: bool) -> bool:
    """Whether nothing stands in the way: neither another fault, nor a dependency with bounds."""
    tied = any(len(set(spans)) > 1 for package in world.packages.values() for spans in package.needs.values())
    cells = [cell for cell in conclusion.asked if cell.model == model]
    good, bad = [x for x in cells if x.result.status == "OK"], [x for x in cells if x.failures]
    in_line = any(_differing_pins(one, other) == 1 for one in good for other in bad)
    return len(world.faults) == 1 and not tied and (searches or in_line)


def _differing_pins(one: Measured, other: Measured) -> int:
    return len(dict(one.result.pins.items() ^ other.result.pins.items()))


def tally(seeds: Iterable[int], flaky: bool) -> dict[str, Counter[Grade]]:
    """By command, how its findings were graded in the worlds of these seeds."""
    counts: dict[str, Counter[Grade]] = {name: Counter() for name in COMMANDS}
    for world in (generate(seed, flaky) for seed in seeds):
        for name, command in COMMANDS.items():
            if found := grade(world, command(world), searches=name != "run"):
                counts[name][found] += 1
    return counts
