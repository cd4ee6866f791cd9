"""TensorRT 7, 8, 10, 11 and TensorRT-RTX. Load is parse and build; run executes the engine."""

import importlib
import importlib.util
import os
import re
from typing import Any, Dict, List, Optional, Tuple

from ..cuda import Device
from ..protocol import BadInput, Failure, Task, Untestable
from ..tensorrt_errors import Complaint, verdict

Range = Tuple[List[int], List[int], List[int]]
_OPERATORS = {"SHUFFLE": "Reshape", "NMS": "NonMaxSuppression", "CONVOLUTION": "Conv"}
_NO_GPU = "needs an NVIDIA GPU and its driver, and none was found"


def load(task: Task) -> None:
    task.prepare()
    trt, log, device = _start(task)
    try:
        builder = trt.Builder(log)
    except Exception as error:  # TypeError: pybind11::init(): factory function returned nullptr
        reason = f"did not start: {error}" if device else f"{_NO_GPU}; tensorrt-rtx-cu12 builds without one"
        raise Untestable(f"this TensorRT {reason}") from None
    # The flag is needed by 7 and 8, ignored by 10, and gone in 11 and RTX.
    explicit = getattr(trt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH", None)
    network = builder.create_network(0 if explicit is None else 1 << int(explicit))
    config = _config(trt, builder, task.options, device)
    task.begin()

    parser = trt.OnnxParser(network, log)
    del log.errors[:]
    if not _parse(parser, task.inputs["model"]):
        errors = [_complaint(parser.get_error(at), log.errors) for at in range(parser.num_errors)]
        raise verdict("ParseError", errors or [Complaint(text) for text in log.errors], bool(device))
    ranges = _ranges(network, task)
    if ranges:
        profile = builder.create_optimization_profile()
        for name, shapes in ranges.items():
            profile.set_shape(name, *shapes)
        config.add_optimization_profile(profile)

    del log.errors[:]
    plan = _build(builder, network, config)
    if plan is None:
        raise verdict("BuildError", [_in_layer(text, network) for text in log.errors], bool(device))
    if device:
        from .. import tensorrt_execution

        with open(task.output("engine", "engine.plan"), "wb") as file:
            file.write(plan)
        runtime = trt.Runtime(log)
        _check_axes(
            task, "the engine", tensorrt_execution.output_shapes(trt, _open(runtime, plan, log)), ranges
        )
    else:
        outputs = [network.get_output(at) for at in range(network.num_outputs)]
        _check_axes(
            task,
            "the parsed network, since the engine cannot be opened without a GPU",
            {x.name: x.shape for x in outputs},
            ranges,
        )


def run(task: Task) -> None:
    task.prepare()
    trt, log, device = _start(task)
    if not device:  # Without one, 8.5 and 8.6 crash in Runtime().
        raise Untestable(
            f"running a TensorRT engine {_NO_GPU}; end `stages` at load, or use a machine with one"
        )
    from .. import tensorrt_execution, tensors

    runtime = trt.Runtime(log)
    task.begin()
    with open(task.inputs["engine"], "rb") as file:
        engine = _open(runtime, file.read(), log)
    outputs = tensorrt_execution.execute(trt, engine, device, tensors.load(task.inputs["inputs"]))
    if outputs is None:
        raise verdict("ExecutionError", [Complaint(text) for text in log.errors], True)
    for name, declared in task.options["outputs"].items():
        # Before 10, TensorRT computes int64 as int32 by design; that is no change of the model's type.
        if name in outputs and declared["type"] == 7 and outputs[name].dtype == "int32":
            outputs[name] = outputs[name].astype("int64")
    tensors.save(task.output("outputs", tensors.FILENAME), outputs)


def _start(task: Task) -> Tuple[Any, Any, Optional[Device]]:
    # Where the release is a source stub, only the module that the stub would wrap is installed.
    name = "tensorrt_rtx" if task.options["rtx"] else "tensorrt"
    trt = importlib.import_module(name if importlib.util.find_spec(name) else name + "_bindings")

    class Log(trt.ILogger):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: List[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.WARNING):
                print(f"[{str(severity).rpartition('.')[2]}] {message}")
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(message.strip())

    log = Log() if int(trt.__version__.split(".")[0]) != 7 else _native_log(trt)
    device = Device.find()
    if device:
        device.activate()
        if hasattr(trt, "init_libnvinfer_plugins"):
            trt.init_libnvinfer_plugins(log, "")
    return trt, log, device


def _native_log(trt: Any) -> Any:
    """7 cannot call a logger written in Python, so its errors are read back from what it printed."""
    path = os.path.abspath("tensorrt.log")

    class Errors:
        def __iter__(self) -> Any:
            with open(path, errors="replace") as file:
                text = file.read()
            print(text)
            return iter(re.findall(r"ERROR: (.*)", text))

        def __delitem__(self, _: slice) -> None:
            os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)

    class Log(trt.Logger):  # type: ignore[misc]
        errors = Errors()

    log = Log(trt.Logger.WARNING)
    del log.errors[:]
    return log


def _config(trt: Any, builder: Any, options: Dict[str, Any], device: Optional[Device]) -> Any:
    config = builder.create_builder_config()
    workspace = int(options.get("workspace", 0) * 2**20)
    if not hasattr(config, "set_memory_pool_limit"):  # Before 8.4, where the default is none at all.
        config.max_workspace_size = workspace or 1 << 30
    elif workspace:
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace)
    precision = options.get("precision", "fp32")
    if precision != "fp32":
        if not hasattr(trt.BuilderFlag, precision.upper()):
            raise Untestable(
                f"this TensorRT has no {precision} switch: it follows the model's types; convert the model"
            )
        config.set_flag(getattr(trt.BuilderFlag, precision.upper()))
    if precision != "tf32" and hasattr(trt.BuilderFlag, "TF32"):  # On by default, and far coarser than fp32.
        config.clear_flag(trt.BuilderFlag.TF32)
    if not device and hasattr(trt, "ComputeCapability"):  # RTX builds for a named GPU without one.
        config.num_compute_capabilities = 1
        config.set_compute_capability(trt.ComputeCapability.SM86, 0)
    return config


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


def _build(builder: Any, network: Any, config: Any) -> Optional[bytes]:
    if hasattr(builder, "build_serialized_network"):  # From 8.
        plan = builder.build_serialized_network(network, config)
    else:
        engine = builder.build_engine(network, config)
        plan = None if engine is None else engine.serialize()
    return None if plan is None else bytes(memoryview(plan))


def _open(runtime: Any, plan: bytes, log: Any) -> Any:
    engine = runtime.deserialize_cuda_engine(plan)
    if engine is None:
        raise verdict("EngineError", [Complaint(text) for text in log.errors], True)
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
                raise Failure(
                    "FrozenAxis",
                    f"frozen axis: axis {axis} ('{symbol}') of the output '{name}' is fixed at {size}, "
                    f"while the profile varies it from {low} to {high} in '{source}'; checked on {checked}",
                )
    if varied:
        task.notes.append(f"frozen axes were checked on {checked}")
