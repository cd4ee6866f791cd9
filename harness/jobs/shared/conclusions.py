"""Put findings into results, each with its words and the command that takes it further."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from harness.checks.signatures import kind_in
from harness.results.format import CHANGED_OUTPUT, LEFT_OUT, CellResult, Finding, Results
from harness.search import wording
from harness.search.findings import MOST_DIFFERENCES
from harness.spec.pins import SKIP, as_version
from harness.words import counted, listed

PARTIAL = "Partial: the run was interrupted."
_MOST_PINS = 8


def with_findings(results: Results, findings: Iterable[Finding], **fields: Any) -> Results:
    """The finished results. `fields` are further ones to set."""
    findings = list(findings)
    # The evidence for an unsteady check may be a repeat, which the page then has to show.
    cited = {key for finding in findings for pair in finding.pairs for key in pair}
    if shown := [x for x in results.repeats if x.id in cited]:
        repeats = [x for x in results.repeats if x.id not in cited]
        results = results.changed(probes=[*results.probes, *shown], repeats=repeats)
    by_id = results.by_id()
    described = [_described(finding, results, by_id) for finding in _one_a_boundary(findings)]
    # What the user asked about comes before what a search met on its way.
    asked = {x.signature for cell in results.cells if cell.slot for x in cell.stages}
    described.sort(
        key=lambda x: (
            bool(asked) and x.signature not in asked,
            x.known or x.excused,
            x.kind == "fixed",
            _by_size(x),
        )
    )
    pictures = {x.model_dump_json(exclude={"signature"}): x for x in reversed(results.bisections)}
    return results.changed(
        **(
            {
                "findings": described,
                "bisections": [x for x in results.bisections if any(x is y for y in pictures.values())],
                "verdict": results.verdict or tally(results),
            }
            | fields
        )
    )


def with_explanations(results: Results, explained: Sequence[Results]) -> Results:
    """Add explanations to other results, so that one page has the grid, the bisection and the workaround."""
    for part in explained:
        # The first release did not store which cell a workaround is for.
        cell = {"for_cell": part.explanations[0].cell} if len(part.explanations) == 1 else {}
        later = 1 + max((x.position for x in results.by_id().values()), default=0)
        added = (x for key, x in part.by_id().items() if key not in results.by_id())
        update = {
            "explanations": [*results.explanations, *part.explanations],
            "workarounds": [*results.workarounds, *(x.changed(**cell) for x in part.workarounds)],
            "reduced": results.reduced or part.reduced,
            "probes": [
                *results.probes,
                *(x.changed(position=later + x.position) for x in added),
            ],
            "environments": part.environments | results.environments,
            "step_details": part.step_details | results.step_details,
        }
        results = results.changed(**update)
    return results


def _by_size(finding: Finding) -> tuple[bool, float]:
    """A failure comes before a slowdown, and a large slowdown before a small one."""
    return bool(finding.ratio), -(finding.ratio or 0)


def _one_a_boundary(findings: Iterable[Finding]) -> list[Finding]:
    """Of pytest's tests that one release breaks, the first gives the message and the others are listed."""
    merged: dict[object, Finding] = {}
    for at, x in enumerate(findings):
        key = (
            x.kind,
            x.package,
            x.last_good,
            x.first_bad,
            x.first_good,
            str(x.packages),
            x.excused,
            *x.models,
        )
        has_own_counts = x.tests and (x.unsteady or x.kind == "flaky")
        is_of_command = x.tests or kind_in(x.signature) == CHANGED_OUTPUT
        first = merged.setdefault((key, bool(x.tests)) if is_of_command and not has_own_counts else at, x)
        if first is not x:
            cured = [
                cure for cure in first.cures if any(cure.versions == other.versions for other in x.cures)
            ]
            both = {
                name: list(dict.fromkeys([*getattr(first, name), *getattr(x, name)]))
                for name in ("tests", "cells")
            }
            both["differences"] = (
                [] if x.tests else list(dict.fromkeys([*first.differences, x.message]))[:MOST_DIFFERENCES]
            )
            newest = first.newest if first.newest == x.newest else None
            merged[key] = first.changed(**both | {"cures": cured, "newest": newest})
    return list(merged.values())


def _described(finding: Finding, results: Results, by_id: dict[str, CellResult]) -> Finding:
    words = {
        "summary": wording.summary(finding),
        "details": wording.details(finding, results, by_id),
        "known": wording.is_known(finding, by_id),
        "links": results.links.get(finding.package or "", finding.links),
    }
    return finding.changed(**words | _next_command(finding, results, by_id))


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


def _next_command(finding: Finding, results: Results, by_id: dict[str, CellResult]) -> dict[str, Any]:
    """The command that narrows the finding, or that explains it if nothing is left to narrow."""
    matrix = shlex.quote(results.matrix)
    is_open = finding.pairs and (finding.untested or finding.kind in ("ambiguous", "together"))
    in_grid = next((x for x in finding.cells if x in by_id and by_id[x].slot), None)
    if (
        not results.matrix
        or finding.kind == "flaky"
        or kind_in(finding.signature) in (CHANGED_OUTPUT, LEFT_OUT)
        or not in_grid
    ):
        return {"command": "", "command_does": None}
    if finding.at_import and (not is_open or results.job != "run"):  # No option of a stage mends an import.
        return {"command": "", "command_does": None}
    if not is_open or results.job == "bisect":
        again = by_id[in_grid].command or f"onnx-matrix run {matrix} --cell {in_grid}"
        return {"command": again.replace(" run ", " explain ", 1), "command_does": "explain"}
    good, bad = (by_id[x] for x in finding.pairs[0])
    start, ends = results.narrow_commands.get(bad.model), _ends_as_flags(good, bad)
    command = " ".join([start, *ends]) if start and ends else f"onnx-matrix bisect {matrix}"
    return {"command": command, "command_does": "bisect"}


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
