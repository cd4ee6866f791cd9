"""TensorRT 7, 8, 10, 11 and TensorRT-RTX. Load is parse and build; run executes the engine."""

import json
import os
import re
import subprocess
import sys
import tempfile
from typing import Any, Callable, Dict, List, Optional, Tuple

from ..protocol import BadInput, MachineFault, StageFailed, Task, Untestable
from ..tensorrt.errors import Complaint, unsupported_operator, verdict
from ..tensorrt.session import Session, no_gpu

Range = Tuple[List[int], List[int], List[int]]
_OPERATORS = {"SHUFFLE": "Reshape", "NMS": "NonMaxSuppression", "CONVOLUTION": "Conv"}
# By ONNX's number of a type: what TensorRT computes it in by design (int64 only before 10), and the type.
_NARROWED = {7: ("int32", "int64"), 11: ("float32", "float64")}
_BOOT = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "boot.py")
_SELF_TEST_SECONDS = 300


def load(task: Task) -> None:
    task.resume_set_up()
    session = Session(task.options)
    builder = session.builder()
    if session.device:
        session.build_trivial_network(builder)
    network, config = session.network(builder), session.config(builder)
    task.begin()

    parser = session.trt.OnnxParser(network, session.log)
    session.forget_errors()
    if not _parse(parser, task.inputs["model"]):
        raise _parse_verdict(session, parser)
    ranges = _ranges(network, task)
    if ranges:
        profile = builder.create_optimization_profile()
        for name, shapes in ranges.items():
            profile.set_shape(name, *shapes)
        config.add_optimization_profile(profile)

    plan = session.build(builder, network, config)
    if plan is None:
        raise _verdict(session, "BuildError", [_in_layer(text, network) for text in session.errors()])
    if session.device:
        from ..tensorrt import execution

        with open(task.output("engine", "engine.plan"), "wb") as file:
            file.write(plan)
        runtime = session.trt.Runtime(session.log)
        engine = _open(session, runtime, plan)
        _check_axes(task, "the engine", execution.output_shapes(session.trt, engine), ranges)
    else:
        outputs = [network.get_output(at) for at in range(network.num_outputs)]
        _check_axes(
            task,
            "the parsed network, since the engine cannot be opened without a GPU",
            {x.name: x.shape for x in outputs},
            ranges,
        )


def open_session(task: Task) -> Tuple[Session, Any, Any]:
    """The session, the engine that load has built, and the runtime, which has to outlive the engine."""
    task.resume_set_up()
    session = Session(task.options)
    if not session.device:  # Without one, 8.5 and 8.6 crash in Runtime().
        raise no_gpu("running a TensorRT engine", "end `stages` at load, or use a machine with one")
    runtime = session.trt.Runtime(session.log)
    task.begin()
    with open(task.inputs["engine"], "rb") as file:
        return session, _open(session, runtime, file.read()), runtime


def runner(task: Task, opened: Tuple[Session, Any, Any]) -> Callable[[], Any]:
    """The inputs and outputs stay on the GPU."""
    from .. import tensors
    from ..tensorrt import execution

    session, engine, _ = opened
    assert session.device is not None
    inputs = tensors.load(task.inputs["inputs"])
    prepared = execution.prepare(session.trt, engine, session.device, inputs)

    def launch() -> None:
        if not prepared or not prepared.launch():
            raise _verdict(session, "ExecutionError")

    return launch


def run(task: Task) -> None:
    from .. import tensors
    from ..tensorrt import execution

    session, engine, _runtime = open_session(task)
    assert session.device is not None
    inputs = tensors.load(task.inputs["inputs"])
    outputs = execution.execute(session.trt, engine, session.device, inputs)
    if outputs is None:
        raise _verdict(session, "ExecutionError")
    for name, declared in task.options["outputs"].items():
        types = _NARROWED.get(declared["type"])
        if types and name in outputs and outputs[name].dtype == types[0]:
            outputs[name] = outputs[name].astype(types[1])
    tensors.save(task.output("outputs", tensors.FILENAME), outputs)


def self_test(task: Task) -> None:
    """Build and run the trivial network."""
    from ..tensorrt import execution

    session = Session(task.options)
    if not session.device:
        raise MachineFault("the GPU is gone")
    plan = session.build_trivial_network(session.builder())
    runtime = session.trt.Runtime(session.log)
    engine = runtime.deserialize_cuda_engine(plan)
    inputs = {"x": [[-1, 0, 1, 2]]}
    if engine is None or execution.execute(session.trt, engine, session.device, inputs) is None:
        raise MachineFault(next(iter(session.errors()), "it does not run"))


def _gpu_fault(session: Session) -> Optional[str]:
    """Why the self-test fails, if it does. It needs a new process: after an error, CUDA is unusable here."""
    work = tempfile.mkdtemp()
    with open(os.path.join(work, "task.json"), "w", encoding="utf-8") as file:
        json.dump(
            {
                "module": "tensorrt",
                "action": "self_test",
                "folder": "",
                "inputs": {},
                "options": session.options,
            },
            file,
        )
    try:
        subprocess.run([sys.executable, "-B", _BOOT, "once", work], timeout=_SELF_TEST_SECONDS)
        with open(os.path.join(work, "result.json"), encoding="utf-8") as file:
            result = json.load(file)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return "it crashes or hangs"
    return None if result["status"] == "OK" else " ".join(result["messages"]) or "see the log"


def _verdict(session: Session, kind: str, complaints: Optional[List[Complaint]] = None) -> Exception:
    complaints = complaints or [Complaint(text) for text in session.errors()]
    return verdict(kind, complaints, (lambda: _gpu_fault(session)) if session.device else None)


def _parse_verdict(session: Session, parser: Any) -> Exception:
    logged = session.errors()
    errors = [_complaint(parser.get_error(at), logged) for at in range(parser.num_errors)]
    # TensorRT's own plugins stand in for some operators, and are registered only where there is a GPU.
    standard = session.options["standard_operators"] if session.device else ()
    return unsupported_operator(errors, " ".join(logged), standard) or _verdict(session, "ParseError", errors)


def _parse(parser: Any, path: str) -> bool:
    if hasattr(parser, "parse_from_file"):  # It finds external data; 7 lacks it.
        return bool(parser.parse_from_file(path))
    with open(path, "rb") as file:
        return bool(parser.parse(file.read()))


def _complaint(error: Any, logged: Any) -> Complaint:
    """Up to 8 an error has only the node's number, and the log has its operator and output."""
    if hasattr(error, "node_name"):
        return Complaint(error.desc().strip(), error.node_name() or None, error.node_operator() or None)
    found = re.search(r'node number \d+ \[(\w+)(?: -> "([^"]*)")?', " ".join(logged))
    return Complaint(
        error.desc().strip(), found and (found.group(2) or f"number {error.node()}"), found and found.group(1)
    )


def _in_layer(text: str, network: Any) -> Complaint:
    """The builder names a layer, from which its node and operator can be told."""
    layers = (network.get_layer(at) for at in range(network.num_layers))
    named = [
        layer for layer in layers if layer.name and re.search(re.escape(layer.name) + r"(?![\w/])", text)
    ]
    if not named:
        return Complaint(text)
    layer = max(named, key=lambda layer: len(layer.name))
    kind = str(layer.type).rpartition(".")[2]
    node = re.search(r"ONNX Layer: ([^\]]+)\]", getattr(layer, "metadata", "") or "")
    operator = "If" if "CONDITION" in kind else _OPERATORS.get(kind, kind.title().replace("_", ""))
    return Complaint(
        text, node.group(1) if node else re.sub(r"_(Output|Input)Layer.*", "", layer.name), operator
    )


def _ranges(network: Any, task: Task) -> Dict[str, Range]:
    """For each dynamic input: the user's profile, or else the span of the shapes to be tried."""
    ranges: Dict[str, Range] = {}
    for tensor in map(network.get_input, range(network.num_inputs)):
        dims = list(tensor.shape)
        if tensor.is_shape_tensor:
            raise Untestable(
                f"a profile here cannot describe {tensor.name}, which holds a shape; make it a constant"
            )
        given = task.options.get("profile", {}).get(tensor.name)
        if -1 not in dims:
            continue
        if given:
            ranges[tensor.name] = given["min"], given["opt"], given["max"]
            if any(
                len(x) != len(dims) or any(d not in (-1, size) for d, size in zip(dims, x))
                for x in given.values()
            ):
                raise BadInput(
                    f"load.profile: the shapes for {tensor.name} do not fit its dimensions, {dims}"
                )
        else:
            tried = [x[tensor.name] for x in task.options["shapes"] if tensor.name in x] or [
                [abs(d) for d in dims]
            ]
            ranges[tensor.name] = [min(x) for x in zip(*tried)], tried[0], [max(x) for x in zip(*tried)]
    names = [network.get_input(at).name for at in range(network.num_inputs)]
    task.notes += [
        f"load.profile: the model has no input {x}" for x in task.options.get("profile", {}) if x not in names
    ]
    return ranges


def _open(session: Session, runtime: Any, plan: bytes) -> Any:
    session.forget_errors()
    engine = runtime.deserialize_cuda_engine(plan)
    if engine is None:
        raise _verdict(session, "EngineError")
    return engine


def _check_axes(task: Task, checked: str, shapes: Dict[str, Any], ranges: Dict[str, Range]) -> None:
    """An output axis must stay dynamic if it shares its symbol with an input axis that the profile varies."""
    varied = {
        symbol: (name, low, high)
        for name, (lows, _, highs) in ranges.items()
        for symbol, low, high in zip(task.options["inputs"].get(name, []), lows, highs)
        if low != high and isinstance(symbol, str) and not symbol.startswith("axis ")
    }
    for name, declared in task.options["outputs"].items():
        for axis, (symbol, size) in enumerate(zip(declared["dims"], tuple(shapes.get(name, ())))):
            if symbol in varied and size != -1:
                source, low, high = varied[symbol]
                raise StageFailed(
                    "FrozenAxis",
                    f"frozen axis: axis {axis} ('{symbol}') of the output '{name}' is fixed at {size}, "
                    f"while the profile varies it from {low} to {high} in '{source}'; checked on {checked}",
                )
    if varied:
        task.notes.append(f"frozen axes were checked on {checked}")
