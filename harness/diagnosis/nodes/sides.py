"""The two executions that a search for the node compares, as the engine runs them."""

import functools
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import onnx

from harness.diagnosis.nodes.search import OutputReader
from harness.engine import stage_steps
from harness.engine.step import Step
from harness.engine.store import TENSORS, Artefact
from harness.engine.trace import Trace
from harness.graph.flow import Flow
from harness.graph.privacy import Array
from harness.pipeline.session import Engine
from harness.stages import registry
from harness.worker import tensors


@dataclass
class ModelRun:
    """One run of a finished model. No transform is repeated for its variants."""

    engine: Engine
    step: Step

    @classmethod
    def of(cls, engine: Engine, step: Step | None) -> "ModelRun | None":
        """None for TensorRT, which runs an engine, and for a model that protobuf cannot hold."""
        model = step and step.inputs.get("model")
        return cls(engine, step) if step and model and model.is_small_onnx else None

    @functools.cached_property
    def flow(self) -> Flow:
        return Flow(onnx.load(self.engine.steps.path(self.step.inputs["model"])))

    @property
    def inputs(self) -> Mapping[str, Array]:
        return self._read(self.step.inputs["inputs"])

    def outputs(self, step: Step | None = None) -> OutputReader | None:
        steps, step = self.engine.steps, step or self.step
        outcome = steps.outcome(step)
        made = steps.artefact(step, outcome, "outputs", TENSORS) if outcome.status == "OK" else None
        return functools.partial(self._read, made) if made else None

    def run(self, model: bytes, inputs: Mapping[str, Array] | None = None) -> OutputReader | None:
        path, sources = self.engine.scratch / uuid.uuid4().hex, self.engine.sources
        path.with_suffix(".onnx").write_bytes(model)
        given = {"model": sources.model(path.with_suffix(".onnx"), "the search for the node")}
        if inputs is not None:
            tensors.save(str(path.with_suffix(".zip")), dict(inputs))
            given["inputs"] = sources.file(path.with_suffix(".zip"), "the search for the node")
        title = f"{self.step.title}, to look at its tensors"
        memory = 2 * self.step.memory_estimate
        return self.outputs(
            replace(self.step, inputs=self.step.inputs | given, title=title, memory_estimate=memory)
        )

    def _read(self, file: Artefact) -> dict[str, Array]:
        values = tensors.load(str(self.engine.steps.path(file)))
        return {name: x for name, x in values.items() if isinstance(x, np.ndarray)}


def run_of(trace: Trace, case: int) -> Step | None:
    return trace.steps.get((registry.RUN.name, case))


def unoptimised(engine: Engine, trace: Trace, case: int) -> Step | None:
    """The untouched model under the onnxruntime that gives references, for where no good release is known."""
    model = trace.cell.model
    environment = trace.reference_environment or next(iter(engine.references.candidates(model.name)), None)
    if not environment or not trace.original:
        return None
    step = stage_steps.reference_run(model, environment, trace.original, trace.cases[case].inputs)
    return stage_steps.with_libraries(step, model, engine.sources)
