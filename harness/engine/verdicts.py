"""From what happened to a cell to its verdict."""

from harness.analysis import signatures
from harness.analysis.wording import shapes_in_words
from harness.engine.pipeline import Passage, Trace
from harness.plan.cells import coordinates
from harness.results.format import CellResult, EnvironmentInfo, ShapeResult, StageResult, Status
from harness.spec import tools
from harness.spec.matrix import STAGES
from harness.spec.pins import SKIP, fulfils, label_order

_DISTRIBUTIONS = {"google.protobuf": ["protobuf"]}
for _name, _tool in (tools.SIMPLIFIERS | tools.RUNTIMES).items():
    if _tool.name != "tensorrt":  # Its distributions number their releases unlike the module.
        _DISTRIBUTIONS.setdefault(_tool.name, []).append(_name)


def _deciding(passages: list[Passage]) -> Passage | None:
    """The first stage that is NG, or else the first that could not run."""
    failed = [passage for passage in passages if passage.outcome.status != "OK"]
    return min(failed, key=lambda x: (x.outcome.status != "NG", STAGES.index(x.stage)), default=None)


def _status(passage: Passage | None) -> tuple[Status, str | None, str]:
    return (passage.outcome.status, passage.stage, passage.outcome.message) if passage else ("OK", None, "")


def judge(trace: Trace) -> CellResult:
    cell, deciding = trace.cell, _deciding(trace.passages)
    status, stage, message = _status(deciding)
    if not trace.passages:
        status, message = (
            "N/A",
            "none of the stages that were asked for applies to this cell; add load to `stages`",
        )
    failure = deciding.outcome if deciding and status == "NG" else None
    pins = coordinates(cell.setup)
    loading_pins = coordinates(cell.loader) if cell.loader else {}
    return CellResult(
        id=cell.id,
        model=cell.model.name,
        status=status,
        stage=stage,
        message=message,
        signature=signatures.signature(stage or "", failure.kind, message, failure.operator)
        if failure
        else None,
        versions=_versions(trace),
        runtime=cell.tool("load").name if "load" in cell.stages else None,
        environment=None if cell.loader else cell.setup.environment or None,
        produced_by=cell.setup.environment if cell.loader else None,
        loaded_by=cell.loader.environment if cell.loader else None,
        shapes=_shapes(trace),
        node=(failure.node or signatures.node_in(message)) if failure else None,
        pins=pins,
        loading_pins=loading_pins,
        used=_used(trace),
        install=list(dict.fromkeys([*cell.setup.install, *cell.side("load").install])),
        environments={name: provided.environment.id for name, provided in trace.provided.items()},
        stages=[_stage(trace, passage) for passage in trace.passages],
        declared=trace.declared if len(trace.cases) > 1 else {},
        source=trace.source,
        reference=trace.reference,
        reference_environment=trace.reference_environment.id if trace.reference_environment else None,
        notes=_notes(trace),
        position=cell.position,
        slot=cell.slot,
    )


def _stage(trace: Trace, passage: Passage) -> StageResult:
    outcome, provided = passage.outcome, passage.provided
    several = passage.case is not None and len(trace.cases) > 1
    return StageResult(
        stage=passage.stage,
        status=outcome.status,
        message=outcome.message,
        step=passage.step,
        environment=provided.environment.id if provided else None,
        as_of=provided.as_of if provided else None,
        case=shapes_in_words(trace.cases[passage.case or 0].shapes) if several else "",
        output=(outcome.outputs.get("model") or outcome.outputs.get("outputs") or {}).get("digest"),
    )


def _shapes(trace: Trace) -> list[ShapeResult]:
    if len(trace.cases) < 2 and not trace.cell.model.shapes:
        return []
    found = []
    for number, case in enumerate(trace.cases):
        if passages := [passage for passage in trace.passages if passage.case == number]:
            status, stage, message = _status(_deciding(passages))
            found.append(
                ShapeResult(
                    shapes=case.shapes, status=status, stage=stage, message=message, made_up=case.made_up
                )
            )
    return found


def _versions(trace: Trace) -> dict[str, str]:
    """What was stated, and what the packages that do the work really were."""
    cell = trace.cell
    versions = {"python": cell.side("load").python}
    versions |= {pin.package: pin.label for pin in cell.setup.pins}
    main = {
        "export": ["torch", "onnx"],
        "simplify": ["onnx", "onnxruntime", cell.setup.simplifier or ""],
        "check": ["onnx"],
    }
    main["load"] = [cell.side("load").runtime]
    found: dict[str, str] = {}
    for stage, provided in trace.provided.items():
        packages = provided.environment.info.packages
        searched = [hold.pin.package for hold in cell.setup.holds if hold.firm]
        found |= {name: packages[name] for name in (*main[stage], *searched) if name in packages}
    stated = {pin.package: pin.label for pin in cell.setup.frozen if pin.package in tools.UNDER_TEST}
    if cell.loader and (runtime := cell.loader.pin(cell.loader.runtime)):
        stated[runtime.package] = runtime.label
    skipped = [
        *cell.setup.skipped,
        *([cell.setup.simplifier] if cell.model.options.get("simplify", {}).get("skip") else []),
    ]
    return versions | stated | found | dict.fromkeys(filter(None, skipped), SKIP)


def _used(trace: Trace) -> list[str]:
    local = any(provided.environment.info.kind != "image" for provided in trace.provided.values())
    used = {"python", "interpreter"} if local else set()
    for stage, provided in trace.provided.items():
        setup, info = trace.cell.side(stage), provided.environment.info
        for pin in (*setup.pins, *setup.frozen, *(hold.pin for hold in setup.holds if hold.firm)):
            installed = info.packages.get(pin.package)
            if pin.image:
                reached = info.location.startswith(f"{pin.image} ")
            else:
                reached = info.kind != "image" and fulfils(installed or "", pin.label)
            if reached:
                used.add(pin.package)
    stated = {**coordinates(trace.cell.setup), **coordinates(trace.cell.side("load"))}
    return [name for name in stated if name in used]


def _notes(trace: Trace) -> list[str]:
    cell = trace.cell
    notes = [*trace.notes, *(note for provided in trace.provided.values() for note in provided.notes)]
    own_day = cell.model.recipe and cell.model.recipe.as_of
    if own_day and cell.setup.as_of not in (None, own_day) and not cell.setup.interpreter:
        notes.append(
            f"in export, the recipe's requirements and their date, {own_day}, win over the date given"
        )
    for passage in trace.passages:
        notes += passage.outcome.notes
        if passage.provided and passage.provided.environment.info.kind != "own":
            notes += _impostors(passage.outcome.modules, passage.provided.environment.info)
    return list(dict.fromkeys(notes))


def _impostors(modules: dict[str, dict[str, str]], info: EnvironmentInfo) -> list[str]:
    """Where what was imported differs from what the metadata claims."""
    notes = []
    for module, found in modules.items():
        claims = {x: info.packages[x] for x in _DISTRIBUTIONS.get(module, [module]) if x in info.packages}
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
