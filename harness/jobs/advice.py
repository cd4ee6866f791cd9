"""After a grid: hints on the models that failed, and a workaround where no set of pins is whole."""

from harness import files
from harness.analysis import recommendation
from harness.analysis.wording import counted, listed
from harness.engine.store import MODEL
from harness.jobs import assembly, interruption
from harness.jobs.bench import Bench
from harness.jobs.matrix_run import MatrixRun
from harness.jobs.workarounds import Diagnosis, as_workaround
from harness.results.format import CellResult, Hint, Recommendation, Results

_HINTS_REVISION = 1  # Raise it when graph/hints.py finds other things, since its findings are stored.


def advise(job: MatrixRun, results: Results) -> Results:
    bench = Bench(job.engine)
    with interruption.keeping(lambda: results):
        update = {"hints": _hints(job, results), "recommendation": _with_workaround(job, bench, results)}
    if bench.measured:
        results = assembly.with_probes(job.engine, results, bench.results(aside=True))
    return results.model_copy(update=update)


def _with_workaround(job: MatrixRun, bench: Bench, results: Results) -> Recommendation | None:
    advice = results.recommendation
    if not advice or not advice.sets[0].breaks or advice.sets[0].untested:
        return advice
    column = recommendation.columns(results)[0]
    broken = [cell for cell in column if cell.status == "NG"]
    # Trying options on a hang or a flood of memory would multiply the cost of the whole run.
    if any(kind in (cell.signature or "") for cell in broken for kind in ("| Timeout |", "| OutOfMemory |")):
        return advice
    diagnosis = Diagnosis(bench, job.specs[broken[0].id])
    if coarse := diagnosis.locate(broken[0].stage):
        diagnosis.refine(coarse.stage, None, lambda: not diagnosis.culprits)
    for remedy, measured in diagnosis.ranked():
        if all(
            x.result.status == "OK"
            for x in bench.measure_all([remedy.applied(job.specs[x.id]) for x in column], aside=True)
        ):
            whole = advice.sets[0].model_copy(update={"workaround": as_workaround(remedy, measured)})
            words = (
                f"{advice.words} The first is OK for every model with a workaround that was tried: "
                f"{remedy.words}."
            )
            return Recommendation(words=words, sets=[whole, *advice.sets[1:]])
    return advice


def _hints(job: MatrixRun, results: Results) -> list[Hint]:
    """Of each failing model's distinct exports: what `inspect` sees in which."""
    # Where TensorRT cannot be tried for want of a GPU, a hint is all that there is to go by.
    failing = {
        x.model for x in results.cells if x.status == "NG" or (x.status, x.runtime) == ("N/A", "tensorrt")
    }
    exports: dict[str, dict[str, list[CellResult]]] = {}
    for cell in (cell for cell in results.cells if cell.model in failing):
        exported = next((x for x in cell.stages if x.stage == "export"), None)
        if digest := exported.output if exported else cell.source:
            exports.setdefault(cell.model, {}).setdefault(digest, []).append(cell)
    hints = []
    for model, by_digest in exports.items():
        seen = {_export_name(digest, by_digest, results): _kinds(job, digest) for digest in by_digest}
        read = {name: kinds for name, kinds in seen.items() if kinds is not None}
        for kind in dict.fromkeys(kind for kinds in read.values() for kind in kinds):
            present, absent = (
                [name for name in read if (kind in read[name]) == wanted] for wanted in (True, False)
            )
            words = f"{kind}: " + listed(
                f"{counted(read[name][kind], 'place')} in {name}" for name in present
            )
            hints.append(
                Hint(
                    model=model,
                    words=words + (f"; none in {listed(absent)}." if absent else "."),
                    present=present,
                    absent=absent,
                )
            )
    return hints


def _export_name(digest: str, by_digest: dict[str, list[CellResult]], results: Results) -> str:
    ours = by_digest[digest][0]
    others = [cells[0] for other, cells in by_digest.items() if other != digest]
    exporter = results.environments.get(ours.environments.get("export", ""))
    pins = [
        f"{x} {label}"
        for x, label in ours.pins.items()
        if exporter and x in exporter.packages and any(c.pins.get(x) != label for c in others)
    ]
    return (
        f"the export with {listed(pins)}" if pins else f"the export {digest[:8]}" if others else "the model"
    )


def _kinds(job: MatrixRun, digest: str) -> dict[str, int] | None:
    """How many hints of each kind; None if the file was pruned, which is not worth an export."""
    store = job.engine.steps.store
    stored = store.cache.folder("index") / "hints" / f"{digest}-{_HINTS_REVISION}.json"
    if (record := files.read_record(stored)) is not None:
        return record
    if not store.holds(digest):
        return None
    from harness.graph import hints, reading

    kinds = [hint.kind for hint in hints.find_hints(reading.read_model(store.folder(digest) / MODEL))]
    # A Reshape that is only ambiguous if a tensor is empty is in most detectors, and says little here.
    record = {
        hints.KINDS[kind]: kinds.count(kind)
        for kind in hints.KINDS
        if kind in kinds and kind != "reshape-empty"
    }
    files.write_record(stored, record)
    return record
