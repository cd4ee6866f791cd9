"""Execute a TensorRT engine: by binding index up to 8.4, by tensor name from 8.5."""

import functools
from typing import Any, Callable, Dict, NamedTuple, Optional

import numpy as np

from ..protocol import MachineFault, Untestable
from ..tensors import Arrays
from .cuda import Device

_TYPES = {"FLOAT": "f4", "HALF": "f2", "INT8": "i1", "UINT8": "u1", "INT32": "i4", "INT64": "i8", "BOOL": "?"}


class PreparedEngine(NamedTuple):
    """An engine with its inputs on the GPU."""

    launch: Callable[[], bool]
    """Runs it to its end, and says whether that went well."""
    fetch: Callable[[], Arrays]


def output_shapes(trt: Any, engine: Any) -> Dict[str, Any]:
    if hasattr(engine, "num_io_tensors"):
        names = [engine.get_tensor_name(at) for at in range(engine.num_io_tensors)]
        return {
            x: engine.get_tensor_shape(x)
            for x in names
            if engine.get_tensor_mode(x) == trt.TensorIOMode.OUTPUT
        }
    outputs = [at for at in range(engine.num_bindings) if not engine.binding_is_input(at)]
    return {engine.get_binding_name(at): engine.get_binding_shape(at) for at in outputs}


def execute(trt: Any, engine: Any, device: Device, inputs: Arrays) -> Optional[Arrays]:
    """The outputs; None if TensorRT or CUDA reports a failure."""
    try:
        execution = prepare(trt, engine, device, inputs)
        return execution.fetch() if execution and execution.launch() else None
    except MachineFault:  # The engine may have caused it. The caller judges that from `device.errors`.
        return None


def prepare(trt: Any, engine: Any, device: Device, inputs: Arrays) -> Optional[PreparedEngine]:
    context = engine.create_execution_context()
    bind = _by_name if hasattr(engine, "num_io_tensors") else _by_index
    return None if context is None else bind(trt, engine, context, device, inputs)


def _dtype(kind: Any) -> str:
    """`trt.nptype` uses `numpy.bool` before 8.6, which numpy 1.24 lacks."""
    name = str(kind).rpartition(".")[2]
    if name not in _TYPES:
        raise Untestable(
            f"tensors of TensorRT's type {name} cannot be passed from here; leave out the run stage"
        )
    return _TYPES[name]


def _outside_profile(name: str, array: Any) -> Untestable:
    return Untestable(
        f"{name} of shape {list(array.shape)} is outside the engine's profile; widen load.profile"
    )


def _launcher(device: Device, enqueue: Callable[[int], Any]) -> Callable[[], bool]:
    stream = device.new_stream()

    def launch() -> bool:
        started = bool(enqueue(stream))
        if started:
            device.wait(stream)
        return started

    return launch


def _by_index(trt: Any, engine: Any, context: Any, device: Device, inputs: Arrays) -> PreparedEngine:
    pointers, outputs = {}, {}
    for at in filter(engine.binding_is_input, range(engine.num_bindings)):
        name = engine.get_binding_name(at)
        array = np.array(_given(inputs, name), _dtype(engine.get_binding_dtype(at)), order="C")
        if -1 in tuple(engine.get_binding_shape(at)) and not context.set_binding_shape(at, array.shape):
            raise _outside_profile(name, array)
        pointers[at] = device.upload(array)
    for at in range(engine.num_bindings):
        if at not in pointers:
            outputs[at] = np.empty(tuple(context.get_binding_shape(at)), _dtype(engine.get_binding_dtype(at)))
            pointers[at] = device.allocate(outputs[at].nbytes)
    return PreparedEngine(
        _launcher(
            device, functools.partial(context.execute_async_v2, [pointers[at] for at in sorted(pointers)])
        ),
        lambda: {engine.get_binding_name(at): device.download(pointers[at], x) for at, x in outputs.items()},
    )


def _by_name(trt: Any, engine: Any, context: Any, device: Device, inputs: Arrays) -> PreparedEngine:
    class Output(trt.IOutputAllocator):  # type: ignore[misc]
        """How many detections there are is only known while the engine runs."""

        def __init__(self) -> None:
            trt.IOutputAllocator.__init__(self)
            self.pointer, self.size = 0, -1
            self.shape: Any = None

        def reallocate_output(self, _name: str, _memory: int, size: int, *_: Any) -> int:
            if size > self.size:
                self.pointer, self.size = device.allocate(size), size
            return self.pointer

        reallocate_output_async = reallocate_output  # What 10 and later call.

        def notify_shape(self, _name: str, shape: Any) -> None:
            self.shape = tuple(shape)

    outputs = {name: Output() for name in output_shapes(trt, engine)}
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        if name in outputs:
            context.set_output_allocator(name, outputs[name])
            continue
        array = np.array(_given(inputs, name), _dtype(engine.get_tensor_dtype(name)), order="C")
        if not context.set_input_shape(name, array.shape):
            raise _outside_profile(name, array)
        context.set_tensor_address(name, device.upload(array))

    def fetch(name: str, output: Output) -> Any:
        shape = tuple(context.get_tensor_shape(name)) if output.shape is None else output.shape
        return device.download(output.pointer, np.empty(shape, _dtype(engine.get_tensor_dtype(name))))

    launch = _launcher(device, context.execute_async_v3)
    return PreparedEngine(launch, lambda: {name: fetch(name, output) for name, output in outputs.items()})


def _given(inputs: Dict[str, Any], name: str) -> Any:
    if name not in inputs:
        raise Untestable(f"no values were given for the input {name}; under TensorRT, keep the inputs' names")
    return inputs[name]
