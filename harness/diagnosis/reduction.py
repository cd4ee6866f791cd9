"""Shrink a failing model to a few nodes that fail in the same way."""

import contextlib
import hashlib
import io
import zipfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from harness.checks import signatures
from harness.diagnosis.workarounds import Diagnosis, GoodSide
from harness.engine.engine import Engine
from harness.engine.step import Step
from harness.engine.trace import Trace
from harness.errors import InputError, Unavailable
from harness.graph import privacy
from harness.graph.cutting import Choices, Cutter
from harness.plan import needs
from harness.plan.cells import Cell
from harness.search import subsets
from harness.stages import registry
from harness.stages.base import Remedy
from harness.stages.onnxruntime import ONNXRUNTIME
from harness.worker import tensors

_KEPT_ELEMENTS = 1 << 18
_SMALL_FILE = 90_000
_SMALL_GRAPH = 24
_WAYS_TO_CUT = (
    Choices(),
    Choices(exact_outputs=True),
    Choices(vague_inputs=True, frozen_shapes=False),
    Choices(vague_inputs=True),
    Choices(recorded_shapes=True),
)


@dataclass(frozen=True)
class Reduced:
    cell: Cell
    """The failing cell, with the reduced model in place of the whole."""
    nodes: list[str]
    node_count: int
    """It includes the nodes that stand in for what was cut away."""
    size: int
    is_private: bool
    """Whether it has the user's own weights and inputs, since it does not fail with made-up ones."""
    good: GoodSide | None
    """The good side with the reduced model, if that was seen to be OK."""
    cure: Remedy | None
    """A remedy with which the reduced model was seen to be OK."""
    finished: bool
    operators: list[str]


def reduce_model(
    engine: Engine,
    trace: Trace,
    diagnosis: Diagnosis,
    cure: Remedy | None,
    wrong: Sequence[str],
    go_on: Callable[[], bool],
) -> Reduced | None:
    """A reduced model fails as the whole does. It is OK with `cure`, and if possible on the good side.

    `wrong` are the tensors that are known to be wrong, from the first one on.
    """
    if not trace.original or not trace.original.is_small_onnx:
        return None
    return _Reducer(engine, trace, diagnosis, cure, go_on).run(wrong)


def has_own_inputs(cell: Cell) -> bool:
    """Even a case with a made-up size keeps some of the user's or the recipe's values."""
    return bool(cell.model.inputs or cell.model.recipe)


def failing_node(trace: Trace, stage: str) -> str | None:
    failed = next(x.outcome for x in trace.stage_runs if x.stage.name == stage and x.outcome.status == "NG")
    return failed.node or signatures.node_in(failed.message)


@dataclass
class _Reducer:
    _engine: Engine
    _trace: Trace
    _diagnosis: Diagnosis
    _cure: Remedy | None
    _go_on: Callable[[], bool]

    def __post_init__(self) -> None:
        assert self._trace.original is not None
        self._failure = self._diagnosis.failure
        self._cutter = Cutter(onnx.load(self._engine.path(self._trace.original)))
        good = self._diagnosis.good
        # Where the good side has another file to begin with, its versions cure no part of this one.
        theirs = good and self._engine.trace(good.cell).deciding(self._failure.stage)
        self._good = good if theirs and theirs.original == self._trace.original else None
        runs = self._trace.stage_runs
        self._case = next((x.case for x in runs if x.outcome.status == "NG" and x.case), 0)
        self._choices = Choices()
        self._made_up: frozenset[str] = frozenset()
        self._verdicts: dict[object, bool] = {}

    def run(self, wrong: Sequence[str]) -> Reduced | None:
        nodes, failing = self._cutter.nodes, failing_node(self._trace, self._failure.stage)
        seeds = [at for at, node in enumerate(nodes) if node.name and node.name == failing]
        seeds = seeds or [self._cutter.producer[x] for x in wrong if x in self._cutter.producer][:1]
        self._capture(seeds)
        kept = self._region(seeds)
        if not kept:
            return None
        self._engine.say(f"reducing {len(kept)} nodes")
        kept = subsets.shrink(kept, self._fails, self._go_on)
        finished = self._go_on()
        is_private = not self._make_up_values(kept)
        self._move_weights_to_inputs(kept)
        cell = self._cell(kept, self._choices)
        assert cell is not None
        assert cell.model.path is not None
        names = [nodes[at].name or nodes[at].output[0] for at in kept]
        operators = sorted({nodes[at].op_type for at in kept} - {"Constant"})
        count, size = len(onnx.load(cell.model.path).graph.node), cell.model.path.stat().st_size
        return Reduced(
            cell, names, count, size, is_private, self._on_good_side(cell), self._cure, finished, operators
        )

    def _on_good_side(self, cell: Cell) -> GoodSide | None:
        return self._good and replace(self._good, cell=replace(self._good.cell, model=cell.model, slot=""))

    def _capture(self, seeds: list[int]) -> None:
        """Record each tensor of an unoptimised run. If that run fails, the cuts use inferred shapes."""
        engine, cutter = self._engine, self._cutter
        # Where the bad side cannot run the model, the good one still shows the failing node's tensors.
        can_run = self._failure.stage not in (registry.LOAD.name, registry.RUN.name)
        cell = self._good.cell if self._good and not can_run else self._trace.cell
        runner = replace(cell, asked=(registry.LOAD, registry.RUN), loader=None, setup=cell.loading)
        if runner.runtime is not ONNXRUNTIME:
            runner = runner.with_setup(runtime="onnxruntime")
        cases = self._trace.cases or engine.trace(runner).cases
        if not cases:
            return
        inputs = cases[self._case].inputs
        cutter.values = {
            k: v for k, v in tensors.load(str(engine.path(inputs))).items() if isinstance(v, np.ndarray)
        }
        everything = len(cutter.nodes)
        for number, kept in enumerate(
            (range(everything), set(cutter.around(seeds, everything)) - set(seeds))
        ):
            with contextlib.suppress(Unavailable, InputError):
                path = engine.scratch / f"exposed{number}.onnx"
                path.write_bytes(cutter.exposing(kept).SerializeToString())
                given = {"model": engine.stored_model(path, "reduction"), "inputs": inputs}
                environment = engine.environment(needs.of_stage(runner, registry.LOAD))
                options = {"optimization": "disabled", "keep": _KEPT_ELEMENTS}
                step = Step(
                    "onnxruntime",
                    "capture",
                    environment,
                    given,
                    options,
                    "record every tensor",
                    {},
                    20 * given["model"].size,
                )
                if values := engine.made_by(step, "outputs", tensors.FILENAME):
                    cutter.values |= tensors.load(str(engine.path(values)))
                    cutter.shapes = engine.outcome(step).details["tensors"]
                    return

    def _region(self, seeds: list[int]) -> list[int] | None:
        """Some nodes that show the failure: near the failing node if possible, since the whole is slow."""
        count = len(self._cutter.nodes)
        whole = list(range(count))
        near = self._near(seeds) if seeds else None
        if seeds and not near and self._good and self._cure:
            # The good release may have the fault too, and only never come to it in the whole model.
            good, self._good = self._good, None
            near = self._near(seeds)
            self._good = None if near else good
        if near or not self._fails_with_some_cut(whole):
            return near
        if count <= _SMALL_GRAPH:
            return whole
        low, high = 0, count  # The shortest beginning of the graph that fails ends where it goes wrong.
        while high - low > 1 and self._go_on():
            middle = (low + high) // 2
            low, high = (low, middle) if self._fails(whole[:middle]) else (middle, high)
        return self._near([high - 1]) or whole[:high]

    def _near(self, seeds: list[int]) -> list[int] | None:
        regions = (
            self._cutter.around(seeds, up, down) for up, down in ((1, 0), (2, 1), (4, 2), (8, 3), (16, 4))
        )
        return next((kept for kept in regions if self._go_on() and self._fails_with_some_cut(kept)), None)

    def _fails_with_some_cut(self, kept: list[int]) -> bool:
        return any(self._try(kept, choices) for choices in _WAYS_TO_CUT)

    def _try(self, kept: list[int], choices: Choices) -> bool:
        """Adopt the choices if the failure stays."""
        if fails := self._fails(kept, choices):
            self._choices = choices
        return fails

    def _make_up_values(self, kept: list[int]) -> bool:
        """Whether the failure stays without any of the user's values. It is tried even after the deadline."""
        model = self._cutter.model
        inputs = {x.name for x in model.graph.input} - self._cutter.constants.keys()
        private = privacy.private_names(model, inputs if has_own_inputs(self._trace.cell) else ())
        private |= {
            f"{name}:values" for name in private
        }  # The cutter's name for an input that hides its rank.
        for names in (private | privacy.float_constants(model), private):
            self._made_up = frozenset(names)
            if self._fails(kept):
                return True
        self._made_up = frozenset()
        return False

    def _move_weights_to_inputs(self, kept: list[int]) -> None:
        part = self._cutter.subset(kept, self._choices)
        sizes = {x.name: x.ByteSize() for x in part[0].graph.initializer} if part else {}
        for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
            left = sum(size for other, size in sizes.items() if other not in self._choices.as_inputs)
            if left > _SMALL_FILE and self._go_on():
                self._try(kept, replace(self._choices, as_inputs=self._choices.as_inputs | {name}))

    def _fails(self, kept: Collection[int], choices: Choices | None = None) -> bool:
        key = tuple(kept), choices or self._choices, self._made_up, bool(self._good)
        if key not in self._verdicts:
            cell = self._cell(*key[:2])
            self._verdicts[key] = bool(cell and self._shows_failure(cell))
        return self._verdicts[key]

    def _shows_failure(self, cell: Cell) -> bool:
        diagnosis = self._diagnosis
        try:
            if not diagnosis.measurements.prober.measure([cell.up_to(self._failure.stage)])[0].has(
                self._failure
            ):
                return False
            good = self._on_good_side(cell)
            others = [good and good.cell, self._cure and cell.with_remedy(self._cure)]
            return all(diagnosis.passes(other) for other in others if other)
        except InputError:  # The cut has made inputs that the model does not take.
            return False

    def _cell(self, kept: Collection[int], choices: Choices) -> Cell | None:
        if not (part := self._cutter.subset(kept, choices)):
            return None
        privacy.remove_notes(part[0])
        privacy.make_up_weights(part[0], self._made_up)
        content, feed = part[0].SerializeToString(), as_npz(privacy.made_up_inputs(part[1], self._made_up))
        name = hashlib.sha256(content + feed).hexdigest()[:16]
        path, inputs = self._engine.scratch / f"{name}.onnx", self._engine.scratch / f"{name}.npz"
        if not path.exists():
            path.write_bytes(content)
            inputs.write_bytes(feed)
        cell = self._trace.cell
        plain: dict[str, Any] = {"recipe": None, "shapes": (), "between": None}
        plain["expected"] = self._expected(part[0], kept, path)
        plain["options"] = _without_lost_outputs(cell.model.options, part[0])
        model = replace(cell.model, path=path, inputs=(inputs,) if part[1] else (), variant=name, **plain)
        return replace(cell, model=model, slot="")

    def _expected(self, part: onnx.ModelProto, kept: Collection[int], path: Path) -> tuple[Path, ...]:
        """The user's right outputs still hold for a part that begins and ends where the whole does."""
        cutter, cases = self._cutter, self._trace.cases
        given = cases[self._case].expected if cases and not self._made_up else None
        if not given or len(cutter.around(kept, len(cutter.nodes))) > len(kept):
            return ()
        values, names = tensors.load(str(self._engine.path(given))), [x.name for x in part.graph.output]
        if not all(isinstance(values.get(name), np.ndarray) for name in names):
            return ()
        path.with_suffix(".expected.npz").write_bytes(as_npz({name: values[name] for name in names}))
        return (path.with_suffix(".expected.npz"),)


def _without_lost_outputs(options: Mapping[str, Any], model: onnx.ModelProto) -> dict[str, Any]:
    """`compare.outputs` may name only what the model has."""
    compare, names = options.get(registry.COMPARE.name, {}), {x.name for x in model.graph.output}
    if "outputs" not in compare:
        return dict(options)
    kept = {name: x for name, x in compare["outputs"].items() if name.partition("[")[0] in names}
    return {**options, registry.COMPARE.name: {**compare, "outputs": kept}}


def as_npz(arrays: dict[str, Any]) -> bytes:
    """As `numpy.savez` would, but for any names, and the same bytes each time."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array.astype(str) if array.dtype == object else array, allow_pickle=False)
    return content.getvalue()
