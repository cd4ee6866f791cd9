"""Which pins to use, going by what was measured."""

from collections.abc import Sequence

from harness.analysis import lines
from harness.analysis.wording import listed
from harness.results.format import CellResult, PinSet, Recommendation, Results
from harness.spec import tools
from harness.spec.pins import SKIP

_MOST = 3


def columns(results: Results) -> list[list[CellResult]]:
    """The cells of each set of versions, the best first: fewest broken, then fewest untested, then newest."""
    by_column: dict[object, list[CellResult]] = {}
    for cell in results.cells:
        # A crossed pair is not a set that can be installed.
        if cell.produced_by == cell.loaded_by and cell.loading_pins in ({}, cell.pins):
            by_column.setdefault((cell.environment, cell.runtime, *cell.pins.items()), []).append(cell)
    labels: dict[str, set[str]] = {}
    for column in by_column.values():
        for name, label in column[0].pins.items():
            labels.setdefault(name, set()).add(label)
    ages: dict[tuple[str, str], int] = {}
    for name, values in labels.items():
        ranks = {x: at for x in values if (at := lines.rank(x, results.releases.get(name, {}))) is not None}
        ages |= {(name, x): number for number, x in enumerate(sorted(ranks, key=ranks.__getitem__), 1)}

    def merit(column: list[CellResult]) -> tuple[object, ...]:
        statuses = [cell.status for cell in column]
        newness = [-ages.get(pin, 0) for pin in column[0].pins.items()]
        return -statuses.count("OK"), statuses.count("N/A"), sum(newness), newness

    return sorted((x for x in by_column.values() if any(cell.status != "N/A" for cell in x)), key=merit)


def pin_set(column: list[CellResult], simplifiers: Sequence[str]) -> PinSet:
    used = {name for cell in column for name in cell.used}
    first = next(cell for cell in column if cell.status != "N/A")
    pins = {
        x: label for x, label in first.pins.items() if (x in used or label == SKIP) and x in first.versions
    }
    # Where other environments simplify, that this one does not is a part of the advice.
    skips = {} if any("simplify" in x.environments for x in column) else dict.fromkeys(simplifiers, SKIP)
    return PinSet(
        cell=first.id,
        pins=(pins or first.versions) | skips,
        breaks=[cell.model for cell in column if cell.status == "NG"],
        untested=[cell.model for cell in column if cell.status == "N/A"],
    )


def in_words(pins: dict[str, str]) -> str:
    return ", ".join(f"no {name}" if label == SKIP else f"{name} {label}" for name, label in pins.items())


def recommend(results: Results) -> Recommendation | None:
    if not results.whole:
        return None
    simplifiers = [x for x in tools.SIMPLIFIERS if any(x in cell.used for cell in results.cells)]
    sets = [pin_set(column, simplifiers) for column in columns(results)[:_MOST]]
    if not sets:
        return None
    if not sets[0].breaks and not sets[0].untested:
        words = f"The newest measured set under which every model is OK: {in_words(sets[0].pins)}."
        return Recommendation(words=words, sets=sets[:1])
    costs = [
        f"{in_words(x.pins)} ("
        + "; ".join(
            f"{verb} {listed(models)}"
            for verb, models in (("breaks", x.breaks), ("not tested on", x.untested))
            if models
        )
        + ")"
        for x in sets
    ]
    return Recommendation(
        words="No set in the matrix has every model OK. The best: " + "; ".join(costs) + ".", sets=sets
    )


def after_search(results: Results) -> Recommendation | None:
    """Where the matrix had no whole set, a boundary's good side may be one."""
    grid, by_id = results.recommendation, results.by_id()
    models = {cell.model for cell in results.cells}
    for finding in results.findings if grid and grid.sets[0].breaks else ():
        good = [by_id[key] for key, _ in finding.pairs if key in by_id]
        whole = {x.model for x in good} == models and all(x.versions == good[0].versions for x in good)
        if whole and finding.package in good[0].versions:
            words = f"The search found a set under which every model is OK: {in_words(good[0].versions)}."
            return Recommendation(words=words, sets=[PinSet(cell=good[0].id, pins=good[0].versions)])
    return grid
