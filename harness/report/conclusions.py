"""Put findings into results, each with its words and the command that takes it further."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from harness.checks.check import OK
from harness.checks.measured import Measured, failure_of
from harness.plan.versions import by_package
from harness.regressions import merging, stored
from harness.regressions.findings import Ambiguous, Finding, Flaky, NeverWorked, Together, Unconfirmed
from harness.regressions.recommend import Advice
from harness.report import advice as wording
from harness.report import evidence
from harness.report.findings import summary
from harness.results.format import CellResult, Newest, Results, Status, StoredFinding
from harness.spec.pins import SKIP, as_version
from harness.words import counted, listed

PARTIAL = "Partial: the run was interrupted."
_MOST_PINS = 8
_STATUSES: dict[str, Status] = {OK: "OK", "untestable": "N/A"}


@dataclass(frozen=True)
class Concluded:
    results: Results
    findings: list[Finding]
    """Those of the results, in their order, for a diagnosis to go on from."""
    news: Sequence[Measured] = ()


def conclude(results: Results, advice: Advice) -> Concluded:
    """Finish the results of a job's cells with its findings and its advice."""
    findings = merging.for_report(advice.findings)
    # The evidence for an unsteady check may be a repeat, which the page then has to show.
    cited = {
        side.id for finding in findings for pair in finding.evidence.pairs for side in (pair.good, pair.bad)
    }
    cited |= {way.cell for finding in findings for way in finding.ways_out}
    results.probes += [repeat for repeat in results.repeats if repeat.id in cited]
    results.repeats = [repeat for repeat in results.repeats if repeat.id not in cited]
    results.bisections = [*stored.pictures(findings), *results.bisections]
    results.recommendation = wording.recommendation(advice)
    results.verdict = results.verdict or tally(results)
    by_id, asked = results.by_id(), {x.signature for cell in results.cells if cell.slot for x in cell.stages}

    def importance(finding: Finding) -> tuple[object, ...]:
        """What the user asked about leads: regressions, with large slowdowns before small, fixes, old
        failures.
        """
        is_met, ratio = bool(asked) and finding.failure.signature not in asked, finding.evidence.ratio
        is_accepted = finding.is_excused or _is_known(finding, by_id)
        is_old = isinstance(finding.cause, NeverWorked)
        kind = is_old, finding.is_fix, not finding.is_blame
        return is_met, is_accepted, kind, bool(ratio), -ratio.value if ratio else 0

    findings.sort(key=importance)
    write_findings(results, findings)
    return Concluded(results, findings, advice.news)


def write_findings(results: Results, findings: Sequence[Finding]) -> None:
    by_id = results.by_id()
    results.findings = [_described(finding, results, by_id) for finding in findings]


def add_explanations(results: Results, explained: Results) -> None:
    """One page then has the grid, the bisection and the workaround."""
    by_id = results.by_id()
    later = 1 + max((cell.position for cell in by_id.values()), default=0)
    for cell in (cell for key, cell in explained.by_id().items() if key not in by_id):
        cell.position += later
        results.probes.append(cell)
    results.explanations += explained.explanations
    results.workarounds += explained.workarounds
    results.reduced = results.reduced or explained.reduced
    results.environments = explained.environments | results.environments
    results.step_details = explained.step_details | results.step_details


def _described(finding: Finding, results: Results, by_id: dict[str, CellResult]) -> StoredFinding:
    record = stored.as_record(finding)
    record.summary, record.known = summary(finding), _is_known(finding, by_id)
    record.details = list(evidence.details(finding, [by_id[x] for x in finding.cells if x in by_id], results))
    record.dropped_by = by_package(finding.others.dropped_by)
    record.links = results.links.get(record.package or "")
    if later := finding.later:
        record.newest = Newest(
            version=later.newest.label,
            status=_STATUSES.get(later.newest.state, "NG"),
            python=later.newest.python,
            fixed_in=later.newest.fixed_in,
            words=evidence.about_later_releases(record.package or "", later),
        )
    _add_next_command(record, finding, results, by_id)
    return record


def _is_known(finding: Finding, by_id: dict[str, CellResult]) -> bool:
    """Whether `known` covers the finding's failures in all its cells, whatever else they fail in."""
    cells = [by_id[key] for key in finding.cells if key in by_id]
    stages = (
        x for cell in cells for x in cell.stages if x.status == "NG" and finding.is_about(failure_of(x))
    )
    return bool(cells) and (all(cell.known for cell in cells) or {stage.known for stage in stages} == {True})


def tally(results: Results) -> str:
    counts = Counter(cell.status for cell in results.cells)
    known = sum(cell.known for cell in results.cells)
    parts = [f"{counts[status]} {status}" for status in ("OK", "NG", "N/A") if counts[status]]
    words = f"{counted(len(results.cells), 'cell')}: {', '.join(parts) or 'none'}"
    words += f" ({known} of the NG known)." if known else "."
    if results.selected:
        ran = "one cell was" if len(results.cells) == 1 else "these cells were"
        words += f" Only {ran} run, not the whole matrix."
    if results.shard:
        words += f" This is shard {results.shard.index} of {results.shard.count}; `report` merges them."
    if missing := results.missing_shards:
        words += f" Incomplete: it lacks shard {listed(map(str, missing))}."
    return f"{words} {PARTIAL}" if results.partial else words


def exit_code_of_grid(results: Results) -> int:
    if any(cell.status == "NG" and not cell.known for cell in results.cells):
        return 1
    return 3 if results.cells and all(cell.status == "N/A" for cell in results.cells) else 0


def _add_next_command(
    record: StoredFinding, finding: Finding, results: Results, by_id: dict[str, CellResult]
) -> None:
    """The command that narrows the finding, or that explains it if nothing is left to narrow."""
    failure = finding.failure
    in_grid = next((by_id[key] for key in finding.cells if key in by_id and by_id[key].slot), None)
    is_explained = any(failure.signature in (x.signature, x.of_signature) for x in results.explanations)
    if not in_grid or is_explained or failure.is_relative or isinstance(finding.cause, Flaky):
        return
    is_open = bool(finding.evidence.pairs) and (
        bool(record.untested) or isinstance(finding.cause, Ambiguous | Unconfirmed | Together)
    )
    if failure.at_import and not (is_open and results.job == "run"):  # No option of a stage mends an import.
        return
    if not is_open or results.job == "bisect":
        record.command, record.command_does = in_grid.explain_command, "explain"
        return
    good, bad = finding.pair.good.result, finding.pair.bad.result
    start, ends = results.narrow_commands.get(bad.model), _ends_as_flags(good, bad)
    record.command = (
        " ".join([start, *ends]) if start and ends else f"onnx-matrix bisect {shlex.quote(results.matrix)}"
    )
    record.command_does = "bisect"


def _ends_as_flags(good: CellResult, bad: CellResult) -> list[str]:
    """The two cells as `bisect` takes them; empty if only the matrix file can say what they are."""
    used = {*good.used, *bad.used}
    ours, theirs = (
        {x: label for x, label in cell.pins.items() if x in used and label != SKIP} for cell in (good, bad)
    )
    plain = all(map(as_version, [*ours.values(), *theirs.values()])) and len(ours) <= _MOST_PINS
    if not plain or bad.produced_by or ours.keys() != theirs.keys() or ours == theirs:
        return []
    differing = [name for name in ours if ours[name] != theirs[name]]
    ends = [",".join(f"{name}=={side[name]}" for name in differing) for side in (ours, theirs)]
    common = (_common_flag(name, label) for name, label in ours.items() if name not in differing)
    return ["--good", ends[0], "--bad", ends[1], *common]


def _common_flag(name: str, label: str) -> str:
    return f"--python {label}" if name == "python" else f"--with {name}=={label}"
