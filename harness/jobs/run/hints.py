"""What `inspect` sees in the exports of the models that failed."""

from collections.abc import Iterator, Sequence

from harness import files
from harness.checks.measured import Measured
from harness.engine.engine import Engine
from harness.engine.store import MODEL
from harness.results.format import Hint
from harness.stages import registry
from harness.words import counted, listed

_REVISION = 2  # Raise it when graph/hints.py finds other things, since its findings are stored.


def hints(engine: Engine, cells: Sequence[Measured]) -> list[Hint]:
    # Where an engine cannot be built for want of a GPU, a hint is all that there is to go by.
    no_engine = (
        x for x in cells if x.result.status == "N/A" and x.result.runtime and x.cell.runtime.builds_engine
    )
    failing = {x.model for x in (*no_engine, *(x for x in cells if x.failures))}
    exports: dict[str, dict[str, Measured]] = {}
    for cell in (cell for cell in cells if cell.model in failing):
        exported = next((x for x in cell.result.stages if x.stage == registry.EXPORT.name), None)
        if digest := exported.output if exported else cell.result.source:
            exports.setdefault(cell.model, {}).setdefault(digest, cell)
    return [hint for model, by_digest in exports.items() for hint in _of_model(engine, model, by_digest)]


def _of_model(engine: Engine, model: str, exports: dict[str, Measured]) -> Iterator[Hint]:
    seen = {_export_name(digest, exports): _kinds(engine, digest) for digest in exports}
    read = {name: kinds for name, kinds in seen.items() if kinds is not None}
    for kind in dict.fromkeys(kind for kinds in read.values() for kind in kinds):
        present, absent = [x for x in read if kind in read[x]], [x for x in read if kind not in read[x]]
        places = listed(f"{counted(read[name][kind], 'place')} in {name}" for name in present)
        words = f"{kind}: {places}" + (f"; none in {listed(absent)}." if absent else ".")
        yield Hint(model=model, words=words, present=present, absent=absent)


def _export_name(digest: str, exports: dict[str, Measured]) -> str:
    ours, others = exports[digest], [cell.result for other, cell in exports.items() if other != digest]
    exporter = ours.versions.stages.get(registry.EXPORT.name)
    pins = [
        f"{x} {label}"
        for x, label in ours.result.pins.items()
        if exporter and x in exporter.labels and any(other.pins.get(x) != label for other in others)
    ]
    return (
        f"the export with {listed(pins)}" if pins else f"the export {digest[:8]}" if others else "the model"
    )


def _kinds(engine: Engine, digest: str) -> dict[str, int] | None:
    """How many hints there are of each kind; None if the file was pruned, which is not worth an export."""
    stored = engine.settings.cache.folder("index") / "hints" / f"{digest}-{_REVISION}.json"
    return files.remembered(stored, lambda: _count(engine, digest))


def _count(engine: Engine, digest: str) -> dict[str, int] | None:
    folder = engine.stored_folder(digest)
    if not folder or not (folder / MODEL).exists():
        return None
    from harness.graph import hints as graph_hints
    from harness.graph import reading

    kinds = [hint.kind for hint in graph_hints.find_hints(reading.read_model(folder / MODEL))]
    # A Reshape that is only ambiguous if a tensor is empty is in most detectors, and says little here.
    shown = (x for x in graph_hints.KINDS if x in kinds and x != "reshape-empty")
    return {graph_hints.KINDS[kind]: kinds.count(kind) for kind in shown}
