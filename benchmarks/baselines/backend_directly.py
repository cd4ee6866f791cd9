"""Run onnx's backend node tests on onnxruntime without the harness, and print each one's status as JSON."""

import ctypes
import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

_NO_NUMPY_TYPE = range(onnx.TensorProto.BFLOAT16, 64)


def read(path: Path, declared: Any) -> Any:
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(str(path)))


def given(path: Path, declared: Any) -> Any:
    """Types that numpy lacks are written into the runtime's memory."""
    element_type = declared.tensor_type.elem_type
    if element_type not in _NO_NUMPY_TYPE:
        return read(path, declared)
    tensor = onnx.load_tensor(str(path))
    words = np.array(tensor.int32_data).astype("u2" if element_type == onnx.TensorProto.BFLOAT16 else "u1")
    data = tensor.raw_data or words.tobytes()
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(tensor.dims), element_type)
    ctypes.memmove(value.data_ptr(), data, len(data))
    return value


def agrees(ours: Any, theirs: Any, tolerances: dict[str, float]) -> bool:
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(
            agrees(a, b, tolerances) for a, b in zip(ours, theirs, strict=True)
        )
    if ours.shape != theirs.shape:
        return False
    if theirs.dtype.kind == "f":
        return bool(np.allclose(ours, theirs, tolerances["rtol"], tolerances["atol"], equal_nan=True))
    return bool((ours == theirs).all())


def result_of(value: Any, element_type: int) -> Any:
    """Types that numpy lacks are read from memory, and widened by onnx."""
    if element_type not in _NO_NUMPY_TYPE:
        return value.numpy()
    bits = 16 if element_type == onnx.TensorProto.BFLOAT16 else 4 if element_type > 20 else 8
    data = ctypes.string_at(value.data_ptr(), (int(np.prod(value.shape())) * bits + 7) // 8)
    return numpy_helper.to_array(onnx.TensorProto(data_type=element_type, dims=value.shape(), raw_data=data))


def passes(test: Path, tolerances: dict[str, float]) -> bool:
    graph, data = onnx.load(test / "model.onnx").graph, test / "test_data_set_0"
    session = onnxruntime.InferenceSession(str(test / "model.onnx"), providers=["CPUExecutionProvider"])
    feed = {x.name: given(data / f"input_{n}.pb", x.type) for n, x in enumerate(graph.input)}
    types = [x.type.tensor_type.elem_type for x in graph.output]
    if any(kind in _NO_NUMPY_TYPE for kind in types):
        values = {
            name: x if isinstance(x, onnxruntime.OrtValue) else onnxruntime.OrtValue.ortvalue_from_numpy(x)
            for name, x in feed.items()
        }
        outputs = list(map(result_of, session.run_with_ort_values(None, values), types))
    else:
        outputs = session.run(None, feed)
    expected = [read(data / f"output_{n}.pb", x.type) for n, x in enumerate(graph.output)]
    return agrees(outputs, expected, tolerances)


def in_a_child(test: Path, tolerances: dict[str, float]) -> str:
    """An exception or a crash is NG."""
    if not (pid := os.fork()):
        try:
            os._exit(int(not passes(test, tolerances)))
        finally:
            os._exit(1)
    return "NG" if os.waitpid(pid, 0)[1] else "OK"


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    tests = sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/test_*"))
    print(json.dumps({str(test): in_a_child(test, json.loads(sys.argv[1])) for test in tests}))
