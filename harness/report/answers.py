"""Which explanation and which workaround belongs to which finding."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from harness.checks.measured import Measured, failure_of
from harness.regressions import reach
from harness.regressions.stored import from_record
from harness.results.format import CellResult, Explanation, PinSet, Results, StoredFinding, Workaround


@dataclass(frozen=True, eq=False)
class Explained:
    explanation: Explanation
    workarounds: list[Workaround]
    """Those that give up least come first."""
    findings: list[int]
    """The numbers, from 1, of the findings whose failure it explains."""

    @property
    def details(self) -> list[str]:
        folder = self.explanation.bug_folder
        return [
            *self.explanation.details,
            *([f"The files for a bug report are in {folder}/."] if folder else []),
        ]


@dataclass(frozen=True)
class AnsweredFinding:
    number: int
    finding: StoredFinding
    explained: list[Explained]
    """One that explains several findings stands under the first."""
    workaround: Workaround | None
    """Of those that were seen to cure the finding's failure, the one that gives up least."""
    symptoms: tuple[StoredFinding, ...] = ()
    """After `by_cause`, the further findings that have its cause."""


@dataclass(frozen=True)
class AnsweredFindings:
    answers: list[AnsweredFinding]
    explained: list[Explained]

    def apart(self, shown: int) -> list[Explained]:
        """The explanations that stand under none of the first `shown` findings."""
        return [x for x in self.explained if not x.findings or x.findings[0] > shown]


def of(results: Results) -> AnsweredFindings:
    by_id = results.by_id()
    explained = [
        Explained(
            x,
            [y for y in results.workarounds if y.for_cell == x.cell],
            [n for n, y in enumerate(results.findings, 1) if x.of_signature and y.signature == x.of_signature]
            or (_findings_of(by_id[x.cell], x.signature, results) if x.cell in by_id else []),
        )
        for x in results.explanations
    ]
    cures = [(x.workarounds[0], x.findings) for x in explained if x.workarounds]
    for pins in results.recommendation.sets if results.recommendation else ():
        if pins.workaround:
            cells = _cells_of(pins, by_id, results.cells)
            cures.append((pins.workaround, [n for x in cells for n in _findings_of(x, None, results)]))
    answers = [
        AnsweredFinding(
            number,
            finding,
            [x for x in explained if x.findings[:1] == [number]],
            next((workaround for workaround, cured in cures if number in cured), None),
        )
        for number, finding in enumerate(results.findings, 1)
    ]
    return AnsweredFindings(answers, explained)


def by_cause(answers: Iterable[AnsweredFinding]) -> list[AnsweredFinding]:
    """One for all the findings that were traced to the same functions of one release, or the same passes."""
    groups: dict[Hashable, list[AnsweredFinding]] = {}
    for answer in answers:
        x, passes = answer.finding, {tuple(y.explanation.culprits) for y in answer.explained}
        if x.source and x.source.files:
            cause: Hashable = x.source.is_finished and bool(x.source.functions) and x.source.diff
        else:
            cause = len(passes) == 1 and passes.pop()
        release = x.kind, x.package, x.last_good, x.first_bad, x.known
        is_traced = cause and x.kind == "introduced" and not x.unsteady
        groups.setdefault((release, cause) if is_traced else answer.number, []).append(answer)
    return [replace(first, symptoms=tuple(x.finding for x in rest)) for first, *rest in groups.values()]


def _cells_of(pins: PinSet, by_id: dict[str, CellResult], cells: Sequence[CellResult]) -> list[CellResult]:
    """The failing cells under a recommended set of versions."""

    def column(cell: CellResult) -> object:
        return cell.environment, cell.produced_by, cell.loaded_by, cell.runtime, cell.pins

    one = by_id.get(pins.cell)
    return [cell for cell in cells if one and cell.status == "NG" and column(cell) == column(one)]


def _findings_of(cell: CellResult, signature: str | None, results: Results) -> list[int]:
    """The findings about the cell's failure of this signature, or about any of its failures."""
    failures = [failure_of(x) for x in cell.stages if x.status == "NG"]
    failures = [x for x in failures if x.signature == signature] or failures
    alike = {
        number: x
        for number, x in enumerate(results.findings, 1)
        if any(map(from_record(x).is_about, failures))
    }
    # Two releases can cause the same message, so the cell's versions decide between such findings.
    own = [n for n, x in alike.items() if cell.id in (*x.cells, *(bad for _, bad in x.pairs))]
    measured = Measured.stored(cell, results.environments)
    return own or [n for n, x in alike.items() if reach.accounts_for(from_record(x), measured)]
