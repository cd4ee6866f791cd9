"""All that follows from a grid's cells: findings, words, commands and pins."""

import shlex
from collections import Counter

from harness.analysis import findings, recommendation, wording
from harness.results.format import CellResult, Finding, Results
from harness.spec.pins import SKIP, as_version

PARTIAL = "Partial: the run was interrupted."
_MOST_PINS = 8


def conclude(results: Results) -> Results:
    tested = [cell for cell in results.cells if cell.status != "N/A" and cell.pins]
    stated = dict.fromkeys(
        name
        for cell in tested
        for name, label in cell.pins.items()
        if name in cell.versions and label != SKIP
    )
    unused = sorted(stated.keys() - {name for cell in results.cells for name in cell.used})
    found = [x.model_copy(update={"unused": unused}) for x in findings.find(results)]
    update = {
        "unused": unused,
        "recommendation": recommendation.recommend(results),
        "verdict": tally(results),
    }
    return with_findings(results.model_copy(update=update), found)


def with_findings(results: Results, found: list[Finding]) -> Results:
    by_id = results.by_id()
    described = [wording.describe(finding, results, by_id) for finding in found]
    described = [
        x if x.command else x.model_copy(update={"command": _next_step(x, results, by_id)}) for x in described
    ]
    # What the user asked about comes before what a search met on its way.
    asked = {cell.signature for cell in results.cells if cell.slot}
    described.sort(key=lambda x: (x.signature not in asked, x.known, x.kind == "fixed"))
    return results.model_copy(update={"findings": described})


def tally(results: Results) -> str:
    counts = Counter(cell.status for cell in results.cells)
    known = sum(cell.known for cell in results.cells)
    parts = [f"{counts[status]} {status}" for status in ("OK", "NG", "N/A") if counts[status]]
    words = f"{wording.counted(len(results.cells), 'cell')}: {', '.join(parts) or 'none'}"
    words += f" ({known} of the NG known)." if known else "."
    if results.shard:
        words += f" This is shard {results.shard.index} of {results.shard.count}; `report` merges them."
    if missing := results.missing_shards:
        words += f" Incomplete: it lacks shard {wording.listed(map(str, missing))}."
    return f"{words} {PARTIAL}" if results.partial else words


def _next_step(finding: Finding, results: Results, by_id: dict[str, CellResult]) -> str:
    """The command that narrows the finding, or, where nothing is left to narrow, explains it."""
    if not results.matrix or not finding.cells:
        return ""
    matrix = shlex.quote(results.matrix)
    open_question = finding.untested or finding.kind in ("ambiguous", "together")
    if not open_question or not finding.pairs or results.job == "bisect":
        in_grid = next((x for x in finding.cells if by_id[x].slot and not by_id[x].holds), None)
        return f"onnx-matrix explain {matrix} --cell {in_grid}" if in_grid else ""
    good, bad = (by_id[x] for x in finding.pairs[0])
    pins = [
        {x: label for x, label in cell.pins.items() if x in {*good.used, *bad.used} and label != SKIP}
        for cell in (good, bad)
    ]
    plain = all(as_version(label) for side in pins for label in side.values()) and len(pins[0]) <= _MOST_PINS
    start = results.narrow_commands.get(bad.model)
    if not start or not plain or bad.produced_by or pins[0].keys() != pins[1].keys() or pins[0] == pins[1]:
        return f"onnx-matrix bisect {matrix}"
    words = [start]
    for flag, side in zip(("--good", "--bad"), pins, strict=True):
        words += [flag, ",".join(f"{x}=={label}" for x, label in side.items() if pins[0][x] != pins[1][x])]
    for name, label in pins[0].items():
        if label == pins[1][name]:
            words.append(f"--python {label}" if name == "python" else f"--with {name}=={label}")
    return " ".join(words)
