"""From what happened to a cell to its verdict."""

from typing import Any

from harness import files
from harness.checks import signatures
from harness.checks.measured import Measured
from harness.engine.trace import Case, StageRun, Timing, Trace
from harness.plan import needs
from harness.plan.cells import coordinates
from harness.plan.versions import Environments, Versions
from harness.results.format import (
    CANNOT_IMPORT,
    CellResult,
    EnvironmentInfo,
    ShapeResult,
    StageResult,
    Status,
)
from harness.spec.pins import SKIP, ImagePin, fulfils, label_order, required_name
from harness.stages import registry
from harness.stages.base import Role
from harness.words import shapes_in_words

# By imported module, the packages whose version it should report.
_PACKAGES = {
    "google.protobuf": ("protobuf",),
    **{tool.name: tool.packages for tool in registry.SIMPLIFIERS.values()},
    **{tool.name: tool.packages for tool in registry.RUNTIMES.values() if tool.reports_own_version},
}
_NO_STAGE = "none of the stages that were asked for applies to this cell; add load to `stages`"


def _deciding(stage_runs: list[StageRun]) -> StageRun | None:
    """The first stage that is NG, or else the first that could not run."""
    failed = [stage_run for stage_run in stage_runs if stage_run.outcome.status != "OK"]
    return min(failed, key=lambda x: x.outcome.status != "NG", default=None)


def _status(stage_run: StageRun | None) -> tuple[Status, str | None, str]:
    if not stage_run:
        return "OK", None, ""
    return stage_run.outcome.status, stage_run.stage.name, stage_run.outcome.message


def _signature(stage_run: StageRun | None) -> str | None:
    if not stage_run or ((outcome := stage_run.outcome).status != "NG" and outcome.kind not in CANNOT_IMPORT):
        return None
    # Without its values, one test's assertion reads like another's.
    subject = stage_run.part if outcome.kind == "AssertionError" else None
    return signatures.signature(
        stage_run.stage.name, outcome.kind, outcome.message, outcome.operator or subject
    )


def result_of(trace: Trace) -> CellResult:
    stage_runs = trace.stage_runs
    cell, deciding = trace.cell, _deciding(stage_runs)
    status, stage, message = _status(deciding) if trace.stage_runs else ("N/A", None, _NO_STAGE)
    failure = deciding.outcome if deciding and status == "NG" else None
    owners = needs.environment_stages(cell)
    return CellResult(
        id=cell.id,
        model=cell.model.name,
        status=status,
        stage=stage,
        message=message,
        signature=_signature(deciding) if failure else None,
        versions=_versions(trace),
        runtime=cell.runtime.name if cell.has(Role.LOAD) else None,
        environment=None if cell.loader else cell.setup.environment or None,
        produced_by=cell.setup.environment if cell.loader else None,
        loaded_by=cell.loader.environment if cell.loader else None,
        shapes=_shapes(trace),
        node=(failure.node or signatures.node_in(message)) if failure else None,
        pins=coordinates(cell.setup),
        loading_pins=coordinates(cell.loader) if cell.loader else {},
        used=_used(trace),
        install=list(dict.fromkeys([*cell.setup.install, *cell.loading.install])),
        extras={x.name: extras for x in owners if (extras := needs.extras(cell, x))},
        tools={x.name: cell.package(x) for x in owners},
        environments={name: provided.environment.id for name, provided in trace.provided.items()},
        stages=[_stage(trace, stage_run) for stage_run in stage_runs],
        only=list(cell.model.test.only) if cell.model.test else [],
        declared=trace.declared if len(trace.cases) > 1 else {},
        source=trace.source,
        reference=trace.reference,
        reference_environment=trace.reference_environment.id if trace.reference_environment else None,
        notes=_notes(trace),
        position=cell.position,
        slot=cell.slot,
        other_slots=list(cell.other_slots) if cell.slot else [],
        origin=cell.origin,
        **_timing(trace.timing),
    )


def measured(trace: Trace, environments: Environments) -> Measured:
    seconds = sum(stage_run.outcome.seconds for stage_run in trace.stage_runs)
    return Measured(trace.cell, result_of(trace), environments, seconds, trace.output)


def versions(trace: Trace) -> Versions:
    return Versions.of(result_of(trace), {x.id: x.info for x in trace.environments})


def _timing(timing: Timing) -> dict[str, Any]:
    def rounded(value: float) -> float:
        return value if isinstance(value, int) else float(f"{value:.5g}")

    deciding = min(timing.comparisons, key=lambda x: ("NG", "N/A", "OK").index(x.status), default=None)
    return {
        "metrics": {name: rounded(value) for name, value in timing.metrics.items()},
        "intervals": {name: tuple(map(rounded, ends)) for name, ends in timing.intervals.items()},
        "comparisons": timing.comparisons,
        "ratio": deciding and deciding.ratio,
    }


def _stage(trace: Trace, stage_run: StageRun) -> StageResult:
    outcome, provided = stage_run.outcome, stage_run.provided
    several = stage_run.case is not None and len(trace.cases) > 1
    makes_model = stage_run.stage.role.makes_model and outcome.status == "OK"
    return StageResult(
        stage=stage_run.stage.name,
        status=outcome.status,
        message=outcome.message,
        step=stage_run.step,
        environment=provided.environment.id if provided else None,
        as_of=provided.as_of if provided else None,
        case=_case_in_words(trace.cases[stage_run.case or 0]) if several else stage_run.part,
        output=(outcome.outputs.get("model") or outcome.outputs.get("outputs") or {}).get("digest"),
        made=files.digest(outcome.outputs)[:16] if makes_model else None,
        kind=outcome.kind,
        signature=_signature(stage_run),
        variables=outcome.variables or None,
        line=outcome.details.get("lines", {}).get(stage_run.part, ""),
        passed=outcome.tests.get("passed"),
        left_out=outcome.tests.get("left_out", {}),
    )


def _case_in_words(case: Case) -> str:
    return shapes_in_words(case.shapes) + (f" ({case.name})" if case.name else "")


def _shapes(trace: Trace) -> list[ShapeResult]:
    if len(trace.cases) < 2 and not trace.cell.model.shapes:
        return []
    found = []
    for number, case in enumerate(trace.cases):
        if stage_runs := [stage_run for stage_run in trace.stage_runs if stage_run.case == number]:
            status, stage, message = _status(_deciding(stage_runs))
            found.append(
                ShapeResult(
                    shapes=case.shapes,
                    status=status,
                    stage=stage,
                    message=message,
                    made_up=case.made_up,
                    sample=case.name,
                )
            )
    return found


def _versions(trace: Trace) -> dict[str, str]:
    """The versions that were stated, and the real ones of the packages that do the work."""
    cell = trace.cell
    pinned = {pin.package: pin.label for pin in cell.setup.pins}
    stated = {pin.package: pin.label for pin in cell.setup.frozen if pin.package in registry.UNDER_TEST}
    if cell.loader and (runtime := cell.loader.pin(cell.loader.runtime)):
        stated[runtime.package] = runtime.label
    left_out = [cell.package(stage) for stage in cell.asked if stage.optional_tool and cell.leaves_out(stage)]
    skipped = dict.fromkeys(filter(None, [*cell.setup.skipped, *left_out]), SKIP)
    searched = {pin.package: pin.label for pin in (*cell.setup.searched, *cell.loading.searched)}
    found = {"python": cell.loading.python} | pinned | stated | _working_versions(trace) | searched | skipped
    # The pin 1.1 may have installed the build 1.1+cpu.
    installed = (item for x in trace.provided.values() for item in x.environment.info.packages.items())
    return found | {x: label for x, label in installed if x in found and label.startswith(f"{found[x]}+")}


def _working_versions(trace: Trace) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, provided in trace.provided.items():
        stage, packages = trace.cell.stage(name), provided.environment.info.packages
        tool = trace.cell.tool(stage)
        shown = [
            *tool.shown_with,
            *(x for x in tool.needs if x in registry.UNDER_TEST),
            trace.cell.package(stage),
        ]
        found |= {x: packages[x] for x in shown if x in packages}
    return found


def _used(trace: Trace) -> list[str]:
    cell = trace.cell
    local = any(provided.environment.info.kind != "image" for provided in trace.provided.values())
    used = {"python", "interpreter"} if local else set()
    for name, provided in trace.provided.items():
        setup, info = cell.side(cell.stage(name)), provided.environment.info
        for pin in (*setup.pins, *setup.frozen, *setup.searched):
            installed = info.kind != "image" and fulfils(info.packages.get(pin.package, ""), pin.label)
            if info.image == pin.image if isinstance(pin, ImagePin) else installed:
                used.add(pin.package)
    return [name for name in coordinates(cell.setup) | coordinates(cell.loading) if name in used]


def _notes(trace: Trace) -> list[str]:
    cell = trace.cell
    notes = [*trace.notes, *(note for provided in trace.provided.values() for note in provided.notes)]
    own_day = cell.model.recipe and cell.model.recipe.as_of
    if own_day and cell.setup.as_of not in (None, own_day) and not cell.setup.interpreter:
        notes.append(
            f"in export, the recipe's requirements and their date, {own_day}, win over the date given"
        )
    notes += _simplifiers_in_export(trace)
    for stage_run in trace.stage_runs:
        notes += stage_run.outcome.notes
        if stage_run.provided and stage_run.provided.environment.info.kind != "own":
            notes += _impostors(stage_run.outcome.modules, stage_run.provided.environment.info)
    return list(dict.fromkeys(notes))


def _simplifiers_in_export(trace: Trace) -> list[str]:
    """A `skip` in the table is not true of a recipe that needs the simplifier itself."""
    exporter = trace.provided.get(registry.EXPORT.name)
    recipe = trace.cell.model.recipe
    if not exporter or not recipe:
        return []
    info, needed = exporter.environment.info, set(map(required_name, recipe.requirements))
    return [
        f"{name} `skip` leaves out only the simplify stage; export still has {name} {info.packages[name]}, "
        "since the recipe needs it"
        for name, label in _versions(trace).items()
        if label == SKIP and name in info.packages and (name in needed or _only_what_is_needed(trace, info))
    ]


def _only_what_is_needed(trace: Trace, info: EnvironmentInfo) -> bool:
    return info.kind == "uv" and not needs.extras(trace.cell, registry.EXPORT)


def _impostors(modules: dict[str, dict[str, str]], info: EnvironmentInfo) -> list[str]:
    """Notes on imported modules whose version is not the one that the metadata claims."""
    notes = []
    for module, found in modules.items():
        claims = {x: info.packages[x] for x in _PACKAGES.get(module, (module,)) if x in info.packages}
        real = label_order(found["version"])
        differing = [
            name
            for name, label in claims.items()
            if real
            and (claimed := label_order(label))
            and claimed[0].base_version != real[0].base_version
            and claimed[0].release != real[0].release[: len(claimed[0].release)]
        ]
        if differing or (len(claims) > 1 and module == "onnxruntime"):
            claimed_words = " and ".join(f"{name} {label}" for name, label in claims.items())
            build = f" (built as {found['built_as']})" if found.get("built_as") else ""
            notes.append(
                f"the metadata claims {claimed_words}, but `import {module}` gave "
                f"{found['version']}{build} from {found['path']}"
            )
    return notes
