"""onnxruntime, under any of its distributions' names."""

import ctypes
import os
import re
import tempfile
from typing import Any, Callable, Dict, List, Optional

import numpy as np
import onnxruntime
from onnxruntime import GraphOptimizationLevel

from .. import tensors
from ..inputs import interface
from ..outputs import measures
from ..protocol import BadInput, Task, Untestable
from ..tools import binaries, keywords
from ..tools.trivial import TRIVIAL_MODEL

_CPU = "CPUExecutionProvider"
_FLOATS = {"tensor(float16)": "float16", "tensor(float)": "float32", "tensor(double)": "float64"}
_WITH_VALUES = (*_FLOATS, "tensor(int8)", "tensor(uint8)")
_LEVELS = {
    "disabled": GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": GraphOptimizationLevel.ORT_ENABLE_ALL,
}
# Element types that numpy lacks: ONNX's number for each, and its bits.
_PACKED = {
    "tensor(bfloat16)": (16, 16), "tensor(float8e4m3fn)": (17, 8), "tensor(float8e4m3fnuz)": (18, 8),
    "tensor(float8e5m2)": (19, 8), "tensor(float8e5m2fnuz)": (20, 8), "tensor(uint4)": (21, 4),
    "tensor(int4)": (22, 4), "tensor(float4e2m1)": (23, 4), "tensor(float8e8m0)": (24, 8),
    "tensor(uint2)": (25, 2), "tensor(int2)": (26, 2),
}  # fmt: skip


def load(task: Task) -> None:
    open_session(task)


def run(task: Task) -> None:
    if hasattr(onnxruntime, "set_seed"):  # Another seed shows whether the outputs are random.
        onnxruntime.set_seed(task.options.get("seed", 1))
    session = open_session(task)
    task.loaded()
    feed = _feed(task, session)
    outputs = session.get_outputs()
    if any(kind in x.type and x.type != kind for x in outputs for kind in _PACKED):
        raise Untestable("onnxruntime cannot return a sequence of this element type to Python; leave out run")
    plain = [x.name for x in outputs if x.type not in _PACKED]
    results = dict(zip(plain, session.run(plain, feed))) if plain else {}
    if len(plain) < len(outputs):
        results.update(_run_packed(session, feed))
    in_order = {x.name: results[x.name] for x in outputs}
    tensors.save(task.output("outputs", tensors.FILENAME), tensors.flattened(in_order))


def runner(task: Task, session: Any) -> Callable[[], Any]:
    feed = _feed(task, session)
    if any(x.type in _PACKED for x in session.get_outputs()):
        return lambda: _run_packed(session, feed)
    return lambda: session.run(None, feed)


def signature(task: Task) -> None:
    """Say what a model takes and gives. Only onnxruntime reads its own format."""
    session = open_session(task)
    for key, values in (("inputs", session.get_inputs()), ("outputs", session.get_outputs())):
        task.details[key] = [[x.name, x.type, x.shape] for x in values]


def capture(task: Task) -> None:
    """Run a model whose every tensor is an output: keep all the shapes, and the values of the small ones."""
    session = open_session(task)
    feed = _feed(task, session)
    names = [x.name for x in session.get_outputs() if x.type.startswith("tensor") and x.type not in _PACKED]
    results = dict(zip(names, session.run(names, feed)))
    task.details["tensors"] = {name: [x.dtype.name, list(x.shape)] for name, x in results.items()}
    small = {name: x for name, x in results.items() if x.size <= task.options["keep"]}
    tensors.save(task.output("outputs", tensors.FILENAME), small)


def survey(task: Task) -> None:
    """Give the type and the rank of each output that has real values. Indices and masks do not count."""
    session = open_session(task)
    names = [x.name for x in session.get_outputs() if x.type in _WITH_VALUES]
    results = session.run(names, _feed(task, session)) if names else []
    task.details["tensors"] = {
        name: [x.dtype.name, x.ndim] for name, x in zip(names, results) if measures.is_informative(x)
    }


def optimized(task: Task) -> None:
    """Write the graph as the runtime has rewritten it."""
    open_session(task, task.output("model", "model.onnx"))


def passes(task: Task) -> None:
    """Names that `disabled_optimizers` may accept. No release lists them, and unknown ones are ignored."""
    folder = os.path.join(os.path.dirname(onnxruntime.__file__), "capi")
    ending = rb"(?:Fusion|Elimination|Transformer|Folding|Optimizer|Sharing|Remover)(?:L\d)?"
    names = binaries.find(folder, rb"\x00([A-Z][A-Za-z0-9_]{1,50}" + ending + rb")(?=\x00)")
    classes = binaries.find(folder, rb"N11onnxruntime\d+([A-Z][A-Za-z0-9]+" + ending + rb")E\x00")
    rules = binaries.find(folder, rb"\x00((?:Eliminate|Fuse)[A-Z][A-Za-z]+)(?=\x00)")
    found = {name for name in names + classes + rules + _logged_passes() if not name.startswith("N11")}
    # Short names are inlined by the compiler, so only their class is found: PadFusion is Pad_Fusion.
    task.details["passes"] = {
        name: sorted({name, name.replace("Fusion", "_Fusion")}) for name in sorted(found)
    }


def _logged_passes() -> List[str]:
    """Recent releases log each transformer that they apply, whatever its name, but not its rules."""
    options, usual = onnxruntime.SessionOptions(), os.dup(2)
    options.log_severity_level = 1
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 2)
        try:
            onnxruntime.InferenceSession(TRIVIAL_MODEL, options, providers=[_CPU])
        finally:
            os.dup2(usual, 2)
        log.seek(0)
        return re.findall(r"GraphTransformer (?!Level\d)(\w+) modified", log.read().decode(errors="replace"))


def active_passes(task: Task) -> None:
    """Of the `passes`, those without which the optimised model is a file of another size."""
    passes(task)
    names, given = task.details["passes"], task.options.get("disabled_optimizers", [])

    def size(without: List[str]) -> int:
        task.options["disabled_optimizers"] = given + [x for name in without for x in names[name]]
        try:
            open_session(task, "optimized.onnx")
        except Exception:  # Some passes count on others.
            return 0
        return os.path.getsize("optimized.onnx")

    def active(among: List[str]) -> List[str]:
        if size(among) == usual:
            return []
        half = len(among) // 2
        return active(among[:half]) + active(among[half:]) if half else among

    usual = size([])
    task.details["passes"] = {name: names[name] for name in active(list(names))}


def open_session(task: Task, save_to: Optional[str] = None) -> Any:
    providers = task.options.get("providers") or [_CPU]
    if providers != [_CPU]:
        task.resume_set_up()
        _set_up_cuda(providers)
        _require(providers)
        task.begin()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = _LEVELS[task.options.get("optimization", "all")]
    _configure(task, options)
    if save_to:
        options.optimized_model_filepath = save_to
    extra: Dict[str, Any] = {}
    if task.options.get("disabled_optimizers"):
        extra["disabled_optimizers"] = task.options["disabled_optimizers"]
    if task.options.get("provider_options"):
        for name in (x for x in task.options["provider_options"] if x not in providers):
            raise BadInput(f"load.provider_options names {name}, which is not among load.providers")
        extra["provider_options"] = [task.options["provider_options"].get(x, {}) for x in providers]
    if providers != [_CPU]:
        extra["enable_fallback"] = 0
    # 1.16.0 refuses a session without `providers`.
    session = onnxruntime.InferenceSession(task.inputs["model"], options, providers=providers, **extra)
    session.disable_fallback()
    missing = [name for name in providers if name not in session.get_providers()]
    if missing:
        raise Untestable(f"onnxruntime fell back from {missing[0]} to the CPU; see the log for why")
    return session


def _configure(task: Task, options: Any) -> None:
    settings = {}
    if "threads" in task.options:  # A benchmark has the machine to itself.
        settings = {"intra_op_num_threads": task.options["threads"], "inter_op_num_threads": 1}
    elif hasattr(options, "add_session_config_entry"):  # Spinning threads would take other steps' cores.
        settings = {"session.intra_op.allow_spinning": 0}
    settings.update(task.options.get("session", {}))
    for key, value in settings.items():
        try:
            if "." in key:
                options.add_session_config_entry(key, str(int(value) if isinstance(value, bool) else value))
            else:
                is_constant = str(value).startswith("ORT_")
                setattr(
                    options, key, getattr(type(getattr(options, key)), str(value)) if is_constant else value
                )
        except (AttributeError, TypeError):
            raise keywords.lacks("onnxruntime", f"session option {key} that takes {value!r}") from None
    for option, how in (("dimensions", "name"), ("denotations", "denotation")):
        for key, size in task.options.get(option, {}).items():
            getattr(options, "add_free_dimension_override_by_" + how)(key, size)
    # A library may look for others beside itself, so its copy serves only where it is out of reach.
    given = enumerate(task.options.get("custom_ops", ()))
    libraries = [path if os.path.exists(path) else task.inputs[f"custom_ops{at}"] for at, path in given]
    if task.options.get("extensions"):
        import onnxruntime_extensions

        libraries.append(onnxruntime_extensions.get_library_path())
    for path in libraries:
        try:
            options.register_custom_ops_library(path)
        except Exception as error:
            raise Untestable(f"a library in load.custom_ops does not load here: {error}") from None


def _set_up_cuda(providers: List[str]) -> None:
    if not any(name.startswith(("CUDA", "Tensorrt")) for name in providers):
        return
    # Both providers round float32 to TF32 by default. The option use_tf32 is lacking in older
    # releases and in the TensorRT provider, but NVIDIA's libraries all read this variable.
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    if hasattr(onnxruntime, "preload_dlls"):  # It finds the libraries in NVIDIA's wheels.
        onnxruntime.preload_dlls()


def _require(providers: List[str]) -> None:
    available = onnxruntime.get_available_providers()
    for name in providers:
        if name not in available:
            raise Untestable(
                f"this onnxruntime has no {name}, only {', '.join(available)}; "
                "take a build that has it, such as onnxruntime-gpu"
            )
        try:
            started = name in onnxruntime.InferenceSession(TRIVIAL_MODEL, providers=[name]).get_providers()
        except Exception as error:
            print(error)
            started = False
        if not started:
            raise Untestable(
                f"{name} does not start on this machine; it needs its device, driver and "
                "libraries (the log names what is missing)"
            )


def _feed(task: Task, session: Any) -> Dict[str, Any]:
    wanted = {x.name: _FLOATS.get(x.type) for x in session.get_inputs()}
    return {name: _to_runtime(value) for name, value in interface.feed(task, wanted).items()}


def _to_runtime(value: Any) -> Any:
    if isinstance(value, tensors.Packed):
        try:
            made = onnxruntime.OrtValue.ortvalue_from_shape_and_type(value.shape, value.element_type)
        except Exception:
            raise Untestable(
                f"this onnxruntime cannot be given ONNX element type {value.element_type} "
                "from Python; take a newer release, or leave out the run stage"
            ) from None
        ctypes.memmove(made.data_ptr(), value.data, len(value.data))
        return made
    if isinstance(value, list):
        if any(isinstance(item, tensors.Packed) for item in value):
            raise Untestable("onnxruntime takes no sequence of this element type from Python; leave out run")
        return [_to_runtime(item) for item in value]
    if value.dtype.kind == "c":
        raise Untestable("onnxruntime takes no complex tensors from Python; leave out the run stage")
    return value.astype(object) if value.dtype.kind == "U" else value


def _run_packed(session: Any, feed: Dict[str, Any]) -> Dict[str, Any]:
    """`run` can only return what numpy holds, so read the other outputs from memory."""
    try:
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        feed = {k: v if isinstance(v, onnxruntime.OrtValue) else wrap(v) for k, v in feed.items()}
        run_with_values = session.run_with_ort_values
    except Exception:
        raise Untestable(
            "this onnxruntime cannot return these element types to Python; leave out the run stage"
        ) from None
    results = {}
    outputs = [x for x in session.get_outputs() if x.type in _PACKED]
    for output, value in zip(outputs, run_with_values([x.name for x in outputs], feed)):
        element_type, bits = _PACKED[output.type]
        size = (int(np.prod(value.shape())) * bits + 7) // 8
        data = ctypes.string_at(value.data_ptr(), size)
        results[output.name] = tensors.Packed(element_type, list(value.shape()), data)
    return results
