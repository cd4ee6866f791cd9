"""A search as a list: each cell that it tried, with what differs from the side that it started on."""

import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from harness.plan.versions import ABSENT, TOOL, Change, Versions
from harness.report import legend
from harness.results.format import CellResult, Results, Suspect
from harness.words import counted, headline, listed, shortened

_SEARCHES = "bisect", "upgrade", "explain", "support"
_ENDS = {"good": "the good side", "bad": "the bad side", "from": "before the upgrade", "to": "the upgrade"}
_LONGEST_MESSAGE, _MOST_LISTS = 240, 40


@dataclass(frozen=True)
class TriedCell:
    number: int
    cell: CellResult
    end: str
    """For a cell that the user named or that is recommended, what it is."""
    changes: list[Change]
    """Those of the packages that a finding names come first, and then those that the bad side lacks."""
    otherwise: list[str]
    """What differs besides versions."""

    @property
    def message(self) -> str:
        return shortened(headline(self.cell.message), _LONGEST_MESSAGE) if self.cell.status != "OK" else ""


@dataclass(frozen=True)
class SearchList:
    subject: str
    start: TriedCell
    """The others are compared with it."""
    rows: list[TriedCell]

    @property
    def title(self) -> str:
        names = {"good": _ENDS["good"], "from": "the versions before the upgrade"}
        return f"What differs from {names.get(self.start.cell.environment or '', f'no. {self.start.number}')}"


def of(results: Results) -> list[SearchList]:
    """One for each model. A matrix has none, since its cells make a grid."""
    if results.matrix or results.hosts or results.job not in _SEARCHES:
        return []
    by_model: dict[str, list[CellResult]] = {}
    for cell in heapq.merge(results.cells, results.probes, key=lambda x: x.position):
        by_model.setdefault(cell.model, []).append(cell)
    # Of many models, those that were only run at the two ends would fill the page.
    telling = sorted(by_model.values(), key=lambda cells: all(cell.status == "OK" for cell in cells))
    return [
        _search(cells, results)
        for cells in (telling[:_MOST_LISTS] if telling[_MOST_LISTS:] else by_model.values())
    ]


def blamed(results: Results) -> set[str]:
    return {name for x in results.findings for name in (x.package, *x.packages) if name}


def alike(suspects: Iterable[Suspect]) -> list[list[Suspect]]:
    """The packages that one cell settles go together, and the causes come first."""
    groups: dict[object, list[Suspect]] = {}
    for x in sorted(suspects, key=lambda x: x.verdict != "culprit"):
        groups.setdefault((x.verdict, x.evidence, x.cell), []).append(x)
    return list(groups.values())


def about_repeats(results: Results) -> str:
    count = len(results.repeats)
    words = f"The list leaves out {counted(count, 'further execution')} of these cells." if count else ""
    models = len({cell.model for cell in results.cells})
    return (
        f"{words} It has {_MOST_LISTS} of the {models} models, with the failing ones first."
        if models > _MOST_LISTS
        else words
    )


def _search(cells: list[CellResult], results: Results) -> SearchList:
    # The ends are measured first. Later cells may have their environment's name too.
    ends = {x.environment: x for x in reversed(cells) if x.environment in _ENDS}
    passing = (x for x in cells if x.status == "OK" and results.job == "bisect" and not x.options)
    start, end = (
        ends.get("good") or ends.get("from") or next(passing, cells[0]),
        ends.get("bad") or ends.get("to"),
    )
    usual = {(x.name, x.bad) for x in _changes(start, end, results)} if end else set()
    first, names = blamed(results), {cell.id: _ENDS[name or ""] for name, cell in ends.items()}
    # An old failure makes even the recommended cell NG.
    for advised in results.recommendation.sets if results.recommendation else ():
        names.setdefault(advised.cell, "recommended, since it loses nothing")

    def place(change: Change) -> tuple[bool, bool, str]:
        return change.name not in first, (change.name, change.bad) in usual, change.name

    rows = [
        TriedCell(
            number,
            cell,
            names.get(cell.id, ""),
            _told_apart(sorted(_changes(start, cell, results), key=place)),
            _otherwise(start, cell),
        )
        for number, cell in enumerate(cells, 1)
    ]
    return SearchList(legend.subject(start), next(x for x in rows if x.cell is start), rows)


def _changes(start: CellResult, cell: CellResult, results: Results) -> list[Change]:
    then, now = (Versions.of(x, results.environments) for x in (start, cell))
    if then.stages and then.stages.keys() == now.stages.keys():
        return then.diff(now)
    changes = [x for x in then.diff(now) if x.name != TOOL] if then.stages and now.stages else []
    # Where a stage was left out or could not be installed, only what was asked for can be compared.
    installed = {name: label for stage in then.stages.values() for name, label in stage.labels.items()}
    before, named = installed | start.pins | start.versions, {x.name for x in changes}
    asked = (Change(x, before.get(x, ABSENT), label) for x, label in (cell.pins | cell.versions).items())
    return [*changes, *(x for x in asked if x.good != x.bad and x.name not in named)]


def _told_apart(changes: list[Change]) -> list[Change]:
    """A package that moves in two ways gets its stages."""
    counts = Counter(change.name for change in changes)
    return [replace(x, name=x.in_stages) if counts[x.name] > 1 else x for x in changes]


def numbers(searches: Iterable[SearchList]) -> dict[str, int]:
    """By id, each cell's number in its list."""
    return {row.cell.id: row.number for search in searches for row in search.rows}


def _otherwise(start: CellResult, cell: CellResult) -> list[str]:
    options = [f"option {option}" for option in cell.options if option not in start.options]
    options += [f"without the option {option}" for option in start.options if option not in cell.options]
    return [*options, f"only {listed(cell.only, 3)}"] if cell.only else options
