"""Read a finished model file: make its inputs, or list its weights."""

import hashlib
import re
from typing import Any, Iterator

import numpy as np
import onnx
from onnx import numpy_helper

from .. import tensors
from ..inputs import cases
from ..outputs import precision
from ..protocol import Task
from ..tools import model_files

_NUMPY_FLOATS = (1, 10, 11)
_FLOAT_TYPES = (*_NUMPY_FLOATS, 16)
_MOST_SETTINGS = 8


def prepare(task: Task) -> None:
    cases.write(task, _graph(task), finished=True)
    if "signature" in task.options:  # An .ort file names its operators in plain text.
        with open(task.inputs["model"], "rb") as file:
            if re.search(rb"\0(?:%s)\0" % precision.QUANTISED_OPERATORS.encode(), file.read()):
                task.details["precision"] = "int8"


def guess(task: Task) -> None:
    """Make one more set of inputs, with values like those of `example` if that is given."""
    cases.write_one(
        task, _graph(task), tensors.load(task.inputs["example"]) if "example" in task.inputs else None
    )


def nudge(task: Task) -> None:
    """Change each float of the inputs by about what rounding it to float16 would."""
    random, values = np.random.RandomState(0), tensors.load(task.inputs["inputs"])
    for name, array in values.items():
        if isinstance(array, np.ndarray) and array.dtype.kind == "f" and (array != np.round(array)).any():
            step = max(2.0**-12, float(np.finfo(array.dtype).eps))
            values[name] = np.asarray(array * random.uniform(1 - step, 1 + step, array.shape), array.dtype)
    tensors.save(task.output("inputs", tensors.FILENAME), values)


def round_anew(task: Task) -> None:
    """Change each weight, and each float of the inputs, by about what rounding does to it."""
    random, model = np.random.RandomState(task.options["seed"]), model_files.read(task)

    def rounded(array: Any) -> Any:
        """A few numbers, and whole ones, are settings such as a scale or an exponent."""
        is_float = isinstance(array, np.ndarray) and array.dtype.kind == "f" and array.size > _MOST_SETTINGS
        if not is_float or (array == np.round(array)).all():
            return array
        step = max(task.options["least"], float(np.finfo(array.dtype).eps))
        return np.asarray(array * random.uniform(1 - step, 1 + step, array.shape), array.dtype)

    constants = (attribute.t for node in model.graph.node for attribute in node.attribute)
    for tensor in (x for x in (*model.graph.initializer, *constants) if x.data_type in _NUMPY_FLOATS):
        tensor.CopyFrom(numpy_helper.from_array(rounded(numpy_helper.to_array(tensor)), tensor.name))
    model_files.write(task, model)
    values = tensors.load(task.inputs["inputs"])
    tensors.save(task.output("inputs", tensors.FILENAME), {name: rounded(x) for name, x in values.items()})


def weights(task: Task) -> None:
    """Hash each weight in a way that neither its name nor a change of its layout alters."""
    found = (np.unique(array.astype("f4")) for array in _weights(onnx.load(task.inputs["model"]).graph))
    hashes = {hashlib.sha256(values.tobytes()).hexdigest()[:16] for values in found if len(values) > 1}
    task.details["weights"] = sorted(hashes)


def _graph(task: Task) -> Any:
    if "signature" not in task.options:
        return onnx.load(task.inputs["model"], load_external_data=False).graph
    inputs, outputs = (
        [
            onnx.helper.make_value_info(name, _type(text, shape))
            for name, text, shape in task.options["signature"][key]
        ]
        for key in ("inputs", "outputs")
    )
    return onnx.helper.make_graph([], "signature", inputs, outputs)


def _type(text: str, shape: Any) -> Any:
    """From onnxruntime's words, such as `seq(tensor(float))`."""
    kind, _, inner = text[:-1].partition("(")
    if kind == "tensor":
        return onnx.helper.make_tensor_type_proto(onnx.TensorProto.DataType.Value(inner.upper()), shape)
    wrap = {"seq": onnx.helper.make_sequence_type_proto, "optional": onnx.helper.make_optional_type_proto}
    return wrap[kind](_type(inner, shape or None)) if kind in wrap else onnx.TypeProto()


def _weights(graph: Any) -> Iterator[Any]:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in (*graph.initializer, *(attribute.t for attribute in attributes)):
        if tensor.data_type in _FLOAT_TYPES:
            yield numpy_helper.to_array(tensor)
    for attribute in attributes:
        if attribute.floats:
            yield np.array(attribute.floats)
        if attribute.HasField("g"):
            yield from _weights(attribute.g)
