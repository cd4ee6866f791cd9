"""Our own branches for TensorRT's generations, against stand-ins. This proves nothing about TensorRT."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from harness.worker.protocol import Untestable
from harness.worker.tensorrt import execution

TRT = SimpleNamespace(IOutputAllocator=object, TensorIOMode=SimpleNamespace(OUTPUT="y"))


class Memory:
    """Stands for the GPU's."""

    def __init__(self):
        self.held, self.numbers, self.queued = {}, itertools.count(1), {}

    def allocate(self, size):
        return next(self.numbers)

    def upload(self, array):
        self.held[pointer := self.allocate(0)] = array
        return pointer

    def download(self, pointer, array):
        array[...] = self.held[pointer]
        return array

    def new_stream(self):
        return next(self.numbers)

    def enqueue(self, stream, pointer, result):
        """The result arrives only when that stream is waited for."""
        assert stream, "0 is the default stream"
        self.queued[stream] = {pointer: result}
        return True

    def wait(self, stream):
        self.held |= self.queued.pop(stream)


def by_index(memory):
    shapes = {}
    context = SimpleNamespace(
        set_binding_shape=lambda at, shape: shapes.update(y=shape) or shape[0] <= 4,
        get_binding_shape=lambda at: shapes["y"],
        execute_async_v2=lambda at, stream: memory.enqueue(stream, at[1], -memory.held[at[0]]),
    )
    return SimpleNamespace(
        num_bindings=2,
        binding_is_input=lambda at: at == 0,
        get_binding_name="xy".__getitem__,
        get_binding_dtype=lambda at: "DataType.INT32",
        get_binding_shape=lambda at: (-1,),
        create_execution_context=lambda: context,
    )


def by_name(memory):
    bound = {}

    def execute(stream):
        result = -memory.held[bound["x"]]
        pointer = bound["y"].reallocate_output_async("y", 0, result.nbytes, 8, stream)
        bound["y"].notify_shape("y", result.shape)
        return memory.enqueue(stream, pointer, result)

    context = SimpleNamespace(
        set_input_shape=lambda name, shape: shape[0] <= 4,
        set_tensor_address=bound.__setitem__,
        set_output_allocator=bound.__setitem__,
        execute_async_v3=execute,
    )
    return SimpleNamespace(
        num_io_tensors=2,
        get_tensor_name="xy".__getitem__,
        get_tensor_mode=str,
        get_tensor_dtype=lambda name: "DataType.INT32",
        get_tensor_shape=lambda name: (-1,),
        create_execution_context=lambda: context,
    )


@pytest.mark.parametrize("generation", [by_index, by_name])
def test_inputs_go_in_and_outputs_come_back_on_a_stream_of_their_own(generation):
    memory = Memory()
    engine = generation(memory)
    assert execution.output_shapes(TRT, engine) == {"y": (-1,)}
    assert execution.execute(TRT, engine, memory, {"x": np.arange(3)})["y"].tolist() == [0, -1, -2]
    with pytest.raises(Untestable, match="outside the engine's profile"):
        execution.execute(TRT, engine, memory, {"x": np.arange(9)})
