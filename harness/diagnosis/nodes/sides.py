"""The two executions that a search for the node compares, as the engine runs them."""

import functools
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import onnx

from harness.diagnosis.nodes.search import OutputReader
from harness.engine.engine import Engine
from harness.engine.step import Step
from harness.engine.store import TENSORS, Artefact
from harness.engine.trace import Trace
from harness.graph.flow import Flow
from harness.graph.privacy import Array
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
        return Flow(onnx.load(self.engine.path(self.step.inputs["model"])))

    @property
    def inputs(self) -> Mapping[str, Array]:
        return self._read(self.step.inputs["inputs"])

    def outputs(self, step: Step | None = None) -> OutputReader | None:
        made = self.engine.made_by(step or self.step, "outputs", TENSORS)
        return functools.partial(self._read, made) if made else None

    def run(self, model: bytes, inputs: Mapping[str, Array] | None = None) -> OutputReader | None:
        path = self.engine.scratch / uuid.uuid4().hex
        path.with_suffix(".onnx").write_bytes(model)
        given = {"model": self.engine.stored_model(path.with_suffix(".onnx"), "the search for the node")}
        if inputs is not None:
            tensors.save(str(path.with_suffix(".zip")), dict(inputs))
            given["inputs"] = self.engine.stored_file(path.with_suffix(".zip"), "the search for the node")
        title = f"{self.step.title}, to look at its tensors"
        memory = 2 * self.step.memory_estimate
        return self.outputs(
            replace(self.step, inputs=self.step.inputs | given, title=title, memory_estimate=memory)
        )

    def _read(self, file: Artefact) -> dict[str, Array]:
        values = tensors.load(str(self.engine.path(file)))
        return {name: x for name, x in values.items() if isinstance(x, np.ndarray)}


def run_of(trace: Trace, case: int) -> Step | None:
    return trace.steps.get((registry.RUN.name, case))
