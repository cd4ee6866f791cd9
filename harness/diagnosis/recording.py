"""Run the user's command with a recorder in onnxruntime, and read the calls that it made.

A record has the user's models and inputs. It lies in the job's scratch folder, and goes with it.
"""

import json
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.checks.measured import Measured
from harness.engine.engine import Engine
from harness.plan.cells import Cell
from harness.plan.versions import PYTHON
from harness.spec.matrix import Model
from harness.spec.overlay import Overlay, run_at_start
from harness.spec.pins import pin_of
from harness.spec.setup import Setup
from harness.stages import registry
from harness.worker import recorder

_CPU = "CPUExecutionProvider"


@dataclass(frozen=True)
class Call:
    """The making of a session, or one of its runs."""

    model: Path | None
    options: dict[str, Any] = field(default_factory=dict)
    is_run: bool = False
    inputs: Path | None = None
    outputs: Path | None = None
    has_ended: bool = False
    problem: str = ""
    """Why it could not be recorded whole."""


def runtime_of(measured: Measured) -> tuple[str, str] | None:
    """The build of onnxruntime that the command has, with its label."""
    labels = stage.labels if (stage := measured.versions.stages.get(registry.TEST.name)) else {}
    return next((x for x in labels.items() if registry.is_onnxruntime(x[0])), None)


def record(engine: Engine, measured: Measured) -> tuple[Measured, list[Call]]:
    """One more execution of the cell, and its calls in order."""
    runtime, folder = runtime_of(measured), Path(tempfile.mkdtemp(dir=engine.exchange))
    assert runtime is not None
    contents = run_at_start(recorder.NAME, recorder.__file__, {"folder": str(folder)})
    try:
        (again,) = engine.measure([measured.cell.with_overlay(Overlay(*runtime, tuple(contents.items())))])
    finally:
        engine.remove_patched_environments()
    return again, calls_in(folder)


def calls_in(folder: Path) -> list[Call]:
    def path(event: dict[str, Any], key: str) -> Path | None:
        return folder / event[key] if key in event else None

    events = folder / recorder.EVENTS
    calls: dict[str, Call] = {}
    for event in map(json.loads, events.read_bytes().split(b"\n")[:-1] if events.exists() else ()):
        key, problem = event.get("call", event["session"]), event.get("problem", "")
        if event["event"] == "load":
            calls[key] = Call(path(event, "model"), event.get("options", {}), problem=problem)
        elif event["event"] == "run":
            session = calls.get(event["session"], Call(None, problem="its session was not recorded"))
            calls[key] = Call(
                session.model,
                session.options,
                True,
                path(event, "inputs"),
                problem=problem or session.problem,
            )
        elif call := calls.get(key):
            providers = {"providers": event["providers"]} if event.get("providers", [_CPU])[0] != _CPU else {}
            calls[key] = replace(
                call,
                options=call.options | providers,
                outputs=path(event, "outputs"),
                has_ended=True,
                problem=problem or call.problem,
            )
    return list(calls.values())


def as_cell(call: Call, name: str, like: Measured) -> Cell:
    """The call as a model's cell, under the Python, the runtime and the numpy that the command had."""
    assert call.model is not None
    runtime, labels = runtime_of(like), like.versions.stages[registry.TEST.name].labels
    assert runtime is not None
    given = like.cell.model.options.get(registry.COMPARE.name, {})
    options = {
        registry.LOAD.name: call.options,
        registry.COMPARE.name: {x: given[x] for x in given.keys() - {"outputs"}},
    }
    inputs = (call.inputs,) if call.inputs else ()
    model = Model(
        name,
        name,
        path=call.model,
        inputs=inputs,
        options=options,
        variant=call.model.parent.name + "".join(x.stem for x in inputs),
    )
    pins = (pin_of(x, labels[x], like.cell.named_builds) for x in (runtime[0], "numpy") if x in labels)
    setup = Setup(labels[PYTHON], tuple(filter(None, pins)), runtime=runtime[0])
    return Cell(model, setup, registry.chain([registry.COMPARE if call.is_run else registry.LOAD]))
