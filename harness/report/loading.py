"""Read `results.json` and `watch.json`. Only here is what an earlier release wrote brought up to date."""

import contextlib
import itertools
import json
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from harness.checks.measured import Measured
from harness.checks.signatures import signature
from harness.errors import InputError
from harness.plan.versions import Environments
from harness.regressions.ways_out import way_out
from harness.results.format import (
    FORMAT,
    CellResult,
    Night,
    Results,
    StageResult,
    StoredFinding,
    WayOut,
    WayOutReason,
)
from harness.results.nights import NightState, RememberedCell
from harness.spec.pins import SKIP
from harness.stages import registry


def load_results(path: Path) -> Results:
    """Read a `results.json`, or the one in a folder."""
    path = path / "results.json" if path.is_dir() else path
    try:
        data = json.loads(path.read_bytes())  # From bytes, json finds the encoding itself.
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise InputError(
            f"{path}:{getattr(error, 'lineno', 1)}: broken JSON: {cause}",
            "give a results.json, or its folder",
        ) from None
    version = data.get("format") if isinstance(data, dict) else None
    if version != FORMAT:
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"{path}:1: format {version} is newer than this release reads", "upgrade onnx-matrix"
            )
        raise InputError(f"{path}:1: not a results file: it has no `format` of {FORMAT}")
    try:
        results = Results.model_validate(data)
    except ValidationError as failure:
        first = failure.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    _update_results(results)
    return results


def load_watch(path: Path, last_night: Results | None) -> NightState:
    watch = NightState.model_validate_json(path.read_bytes())
    cells = {key: cell for cell in (last_night.cells if last_night else ()) for key in (cell.id, cell.slot)}
    for key, memory in watch.memories.items():
        _update_memory(memory, cells.get(key))
    for night in (*watch.last_good.values(), *watch.fastest.values()):
        _update_cell(night.cell, watch.environments)
    for finding in watch.findings:
        _update_finding(finding, Results(cells=[]))
    by_id = {
        key: watch.memories[key] for key, cell in cells.items() if key == cell.id and key in watch.memories
    }
    _update_history(watch.history, by_id, {key: cells[key].slot for key in by_id})
    return watch


def _update_results(results: Results) -> None:
    for number, cell in enumerate(results.cells):
        cell.id = cell.id or f"n{number}"
    for cell in (*results.cells, *results.probes, *results.repeats):
        _update_cell(cell, results.environments)
    for finding in results.findings:
        _update_finding(finding, results)
    for workaround in results.workarounds if results.explanations else ():
        workaround.for_cell = workaround.for_cell or results.explanations[0].cell
    _update_history(results.history, {x.id: x for x in results.cells}, {x.id: x.slot for x in results.cells})


def _kind_in(signature: str | None) -> str:
    return next(iter((signature or "").split(" | ")[1:]), "")


def _update_cell(cell: CellResult, environments: Environments) -> None:
    for stage in (stage for stage in cell.stages if stage.status == "NG" and not stage.signature):
        is_first = (stage.stage, stage.message) == (cell.stage, cell.message) and cell.signature
        stage.signature = cell.signature if is_first else signature(stage.stage, stage.kind, stage.message)
        stage.kind = stage.kind or _kind_in(stage.signature)
    if not cell.tools:
        known = {stage: environments[key] for stage, key in cell.environments.items() if key in environments}
        cell.tools = {stage: _tool(cell, stage, info.packages) for stage, info in known.items()}
        cell.extras = dict.fromkeys(known, cell.install) if cell.install else {}
    if cell.slot and cell.status == "NG" and not cell.explain_command:
        cell.explain_command = cell.command.replace(" run ", " explain ", 1)
    if not cell.slot and not cell.options and "--option" in cell.command:
        with contextlib.suppress(ValueError):  # Results may come from elsewhere.
            cell.options = [
                x for flag, x in itertools.pairwise(shlex.split(cell.command)) if flag == "--option"
            ]


def _tool(cell: CellResult, stage: str, packages: Mapping[str, str]) -> str:
    tools = registry.STAGES[stage].tools if stage in registry.STAGES else ()
    offered = [x for tool in [x for x in tools if x.name == cell.runtime] or tools for x in tool.packages]
    named = [name for name in offered if cell.versions.get(name, SKIP) != SKIP]
    return next((name for name in named if name in packages), next(iter(named or offered), ""))


def _update_finding(finding: StoredFinding, results: Results) -> None:
    finding.error_kind = finding.error_kind or _kind_in(finding.signature)
    if finding.window and not finding.measured_bad:
        finding.measured_bad = list(dict.fromkeys([finding.window.first_bad, finding.window.last_bad]))
    if "ways_out" not in finding.model_fields_set and finding.kind in ("introduced", "fixed", "together"):
        finding.ways_out = [way for way in _ways_out(finding, results) if way.package in way.versions]


def _ways_out(finding: StoredFinding, results: Results) -> Iterator[WayOut]:
    """From the cells that the results have."""
    cells = {key: Measured.stored(cell, results.environments) for key, cell in results.by_id().items()}
    if not finding.pairs or not cells.keys() >= set(finding.pairs[0]):
        return
    good, bad = (cells[key] for key in finding.pairs[0])
    own = [cell for cell in cells.values() if cell.model == bad.model]
    bad = next((cell for cell in own if cell.result.environment in ("bad", "to")), bad)
    found: list[tuple[WayOutReason, str, Measured]] = []
    if finding.package and finding.newest:
        fixed = (
            x
            for x in own
            if x.result.status == "OK" and finding.newest.fixed_in in x.versions.labels_of(finding.package)
        )
        found += [("fix", finding.package, cell) for cell in itertools.islice(fixed, 1)]
    found += [("cure", next(iter(x.versions), ""), cells[x.cell]) for x in finding.cures if x.cell in cells]
    blamed = [finding.package] if finding.package else list(finding.packages)[:1]
    found += [("fix" if finding.kind == "fixed" else "back", name, good) for name in blamed]
    yield from (way_out(reason, package, bad, cell) for reason, package, cell in found)


def _update_memory(memory: RememberedCell, cell: CellResult | None) -> None:
    """Failures were once remembered as text: the stage, and then the message without what varies."""
    texts: list[str] = (memory.model_extra or {}).pop("failures", [])
    if texts and not memory.failed:
        parts = (text.partition(" ") for text in texts)
        memory.failed = [x for x in (cell.stages if cell else ()) if x.status == "NG"] or [
            StageResult(stage=stage, status="NG", message=message, signature=signature(stage, "", message))
            for stage, _, message in parts
        ]


def _update_history(
    nights: Sequence[Night], cells: Mapping[str, CellResult | RememberedCell], slots: Mapping[str, str]
) -> None:
    """A night without `changes` has its versions by slot. In `statuses`, a slot follows its cell's id."""
    sizes = Counter(slots.values())
    alone = {slot: key for key, slot in slots.items() if sizes[slot] == 1}
    for night in (night for night in reversed(nights) if not night.packages):
        packages = {
            key: dict(part.partition(" ")[::2] for part in line.split(", ") if part)
            for key, line in night.versions.items()
        }
        for key, slot in itertools.pairwise(night.statuses) if night.changes is None else ():
            if slot in alone:
                packages.setdefault(key, packages.get(slot, {}))
                cell = cells[alone[slot]]
                cell.formerly = [x for x in dict.fromkeys([*cell.formerly, key]) if x != alone[slot]]
        night.packages = packages
