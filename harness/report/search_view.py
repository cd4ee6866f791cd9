"""A search as a list: each cell that it tried, with what differs from the side that it started on."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

from harness.plan.versions import ABSENT, TOOL, Change, Versions
from harness.report import legend
from harness.results.format import CellResult, Results, Suspect
from harness.words import counted, headline, listed, shortened

_SEARCHES = "bisect", "upgrade", "explain"
_ENDS = {"good": "the good side", "bad": "the bad side", "from": "before the upgrade", "to": "the upgrade"}
_LONGEST_MESSAGE = 240


@dataclass(frozen=True)
class TriedCell:
    number: int
    cell: CellResult
    end: str
    """For a cell that the user named or that is recommended, what it is."""
    changes: list[Change]
    """Those of the packages that a finding names come first."""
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
    return [_search(cells, results) for cells in by_model.values()]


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
    return f"The list leaves out {counted(count, 'further execution')} of these cells." if count else ""


def _search(cells: list[CellResult], results: Results) -> SearchList:
    # The ends are measured first. Later cells may have their environment's name too.
    ends = {x.environment: x for x in reversed(cells) if x.environment in _ENDS}
    passing = (x for x in cells if x.status == "OK" and results.job == "bisect")
    start = ends.get("good") or ends.get("from") or next(passing, cells[0])
    first, names = blamed(results), {cell.id: _ENDS[name or ""] for name, cell in ends.items()}
    # An old failure makes even the recommended cell NG.
    for advised in results.recommendation.sets if results.recommendation else ():
        names.setdefault(advised.cell, "recommended, since it loses nothing")
    rows = [
        TriedCell(
            number,
            cell,
            names.get(cell.id, ""),
            sorted(_changes(start, cell, results), key=lambda x: (x.name not in first, x.name)),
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


def _otherwise(start: CellResult, cell: CellResult) -> list[str]:
    options = [f"option {option}" for option in cell.options if option not in start.options]
    return [*options, f"only {listed(cell.only, 3)}"] if cell.only else options
