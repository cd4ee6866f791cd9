"""Which pins to use, going by what was measured."""

from collections.abc import Collection, Mapping, Sequence

from harness.axes.releases import ReleaseDays, rank
from harness.checks.measured import Measured
from harness.judges import rule
from harness.plan.cells import Cell
from harness.plan.probes import with_versions
from harness.plan.versions import PYTHON
from harness.results.format import CellResult, PinSet, Recommendation, Results
from harness.search.claims import Claim
from harness.search.prober import Measurements
from harness.spec.pins import SKIP
from harness.spec.releases import minor
from harness.stages import registry
from harness.words import listed

_MOST = 3


def columns(cells: Sequence[CellResult], days: Mapping[str, ReleaseDays]) -> list[list[CellResult]]:
    """The cells of each set of versions. The sets with the most OK come first, and of those the newest."""
    by_column: dict[object, list[CellResult]] = {}
    for cell in cells:
        # A crossed pair is not a set that can be installed.
        if cell.produced_by == cell.loaded_by and cell.loading_pins in ({}, cell.pins):
            by_column.setdefault((cell.environment, cell.runtime, *cell.pins.items()), []).append(cell)
    ages = _ages([column[0].pins for column in by_column.values()], days)

    def merit(column: list[CellResult]) -> tuple[object, ...]:
        statuses = [cell.status for cell in column]
        newness = [-ages.get(pin, 0) for pin in column[0].pins.items()]
        return -statuses.count("OK"), statuses.count("N/A"), failing_stages(column), sum(newness), newness

    return sorted((x for x in by_column.values() if any(cell.status != "N/A" for cell in x)), key=merit)


def _ages(sets: Sequence[Mapping[str, str]], days: Mapping[str, ReleaseDays]) -> dict[tuple[str, str], int]:
    """For each package and label, its place among the package's labels, from 1 for the oldest."""
    labels: dict[str, set[str]] = {}
    for name, label in (pin for pins in sets for pin in pins.items()):
        labels.setdefault(name, set()).add(label)
    ages: dict[tuple[str, str], int] = {}
    for name, values in labels.items():
        ranks = {x: at for x in values if (at := rank(x, days.get(name, {}))) is not None}
        ages |= {(name, x): number for number, x in enumerate(sorted(ranks, key=ranks.__getitem__), 1)}
    return ages


def failing_stages(column: Sequence[CellResult]) -> int:
    return len({(cell.model, x.stage) for cell in column for x in cell.stages if x.status == "NG"})


def pin_set(column: Sequence[CellResult], simplifiers: Collection[str] = ()) -> PinSet:
    """`simplifiers` are those that other columns use. That this one does without is a part of the advice."""
    used = {name for cell in column for name in cell.used}
    first = next(cell for cell in column if cell.status != "N/A")
    pins = {
        x: label for x, label in first.pins.items() if (x in used or label == SKIP) and x in first.versions
    }
    simplifies = any(registry.SIMPLIFY.name in cell.environments for cell in column)
    return PinSet(
        cell=first.id,
        pins=(pins or first.versions) | dict.fromkeys(() if simplifies else simplifiers, SKIP),
        breaks=[cell.model for cell in column if cell.status == "NG"],
        untested=[cell.model for cell in column if cell.status == "N/A"],
        failing_stages=failing_stages(column),
    )


def in_words(pins: Mapping[str, str]) -> str:
    return ", ".join(f"no {name}" if label == SKIP else f"{name} {label}" for name, label in pins.items())


def of_results(results: Results) -> Recommendation | None:
    return recommend(results.cells, results.releases) if results.whole else None


def recommend(cells: Sequence[CellResult], days: Mapping[str, ReleaseDays]) -> Recommendation | None:
    simplifiers = [x for x in registry.SIMPLIFIERS if any(x in cell.used for cell in cells)]
    best = columns(cells, days)[:_MOST]
    sets = [pin_set(column, simplifiers) for column in best]
    if len({cell.runtime for cell in cells}) > 1:  # The runtime is a part of the advice, pinned or not.
        sets = [x.changed(pins=x.pins | _runtime(column)) for x, column in zip(sets, best, strict=True)]
    return of_sets(sets) if sets else None


def _runtime(column: Sequence[CellResult]) -> dict[str, str]:
    loading = ((cell.tools.get(registry.LOAD.name, ""), cell) for cell in column)
    return {x: cell.versions[x] for x, cell in loading if x in cell.versions and x not in cell.pins}


def of_sets(sets: list[PinSet]) -> Recommendation:
    """Every job's advice is worded here. The best set comes first."""
    first = sets[0]
    is_ok = not first.breaks and not first.untested
    if first.night:
        which = "under which every model was OK" if is_ok else "that had fewer failures"
        return Recommendation(
            words=f"The last set {which}, on the night {first.night}: {in_words(first.pins)}.", sets=[first]
        )
    if is_ok:
        return Recommendation(
            words=f"The newest measured set under which every model is OK: {in_words(first.pins)}.",
            sets=[first],
        )
    best = "; ".join(f"{in_words(x.pins)} ({_cost(x)})" for x in sets)
    words = f"No set that was measured has every model OK. The best: {best}."
    if first.workaround:
        words += (
            f" The first is OK for every model with a workaround that was tried: {first.workaround.words}."
        )
    return Recommendation(words=words, sets=sets)


def ways_back(claims: Sequence[Claim]) -> dict[str, str]:
    """Of packages that only fail together, one is enough. Of those that were not told apart, all go back."""
    found: dict[str, str] = {}
    for claim in (x for x in claims if x.kind != "flaky" and x.asked_about):
        suspects = claim.suspects or claim.pairs[0].changes
        back = {x.package: x.good for x in claim.edges[:1]} or {x.name: x.good for x in suspects}
        found = back | found  # A claim about the release that fixes it comes after that about the culprit.
    return {name: label for name, label in found.items() if label != SKIP}


def fixes(claims: Sequence[Claim], cell: Cell) -> dict[str, str]:
    """By culprit, the later release that is fixed under the cell's own Python."""
    return {
        x.edges[0].package: x.newest.fixed_in
        for x in claims
        if x.is_blame and x.asked_about and x.newest and x.newest.fixed_in
        if x.newest.python == minor(cell.setup.python)
    }


def first_that_loses_nothing(
    measurements: Measurements, olds: Sequence[Measured], news: Sequence[Measured], *moves: Mapping[str, str]
) -> list[Measured]:
    """The new cells with the first of these moves under which they pass all that the old ones do."""
    for labels in moves:
        tried = measurements.measure([with_versions(x.cell, x.versions, labels) for x in news], aside=True)
        if all(rule.keeps_all(measurements, *pair) for pair in zip(olds, tried, strict=True)):
            return tried
    return []


def of_states(cells: Sequence[Measured], news: Sequence[Measured] | None) -> Recommendation:
    """All the packages of these cells. Without `news`, they are those of the old state."""
    # A later stage's version wins, since a recipe pins its own.
    pins = {
        x: label
        for cell in cells
        for stage in cell.versions.stages.values()
        for x, label in stage.labels.items()
    }
    if news is None:
        words = "No newer set was measured OK, so constraints.txt has the versions that worked before."
    else:
        back = listed((f"{name} {label}" for name, label in moves(news, cells).items()), 20)
        kept = f"has {back}, and the new versions of the rest" if back else "upgrades everything"
        words = f"The newest set that was measured OK, in constraints.txt, {kept}."
    ordered = dict(sorted(pins.items(), key=lambda pin: (pin[0] != PYTHON, pin[0])))
    return Recommendation(words=words, sets=[PinSet(cell=cells[0].id, pins=ordered)])


def moves(olds: Sequence[Measured], news: Sequence[Measured]) -> dict[str, str]:
    sides = zip(olds, news, strict=True)
    return {x.name: x.bad for old, new in sides for x in old.versions.diff(new.versions)}


def faults(pins: PinSet) -> tuple[int, int]:
    """The fewer, the better the set."""
    return len(pins.breaks) + len(pins.untested), pins.failing_stages or len(pins.breaks)


def _cost(pins: PinSet) -> str:
    costs = ("breaks", pins.breaks), ("not tested on", pins.untested)
    return "; ".join(f"{verb} {listed(models)}" for verb, models in costs if models)
