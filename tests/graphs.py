"""Small models and recipes for the tests. Expected values come from numpy."""

import textwrap

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node
PINS = {"onnx": "1.17.0", "onnxruntime": "1.20.1", "numpy": "1.26.4"}
EXPORT = {"stages": ["export"], "constraints": ["onnx==1.17.0", "numpy==1.26.4"]}
DATED = EXPORT | {"as_of": "2024-12-04"}


def with_flags(**pins):
    pins = {name: version for name, version in (PINS | pins).items() if version}
    return ["--python", "3.10", *(word for pin in pins.items() for word in ("--with", "==".join(pin)))]


def value(name, shape, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def build(nodes, inputs, outputs, opset=13, ir=7, **constants):
    weights = [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, weights)
    return helper.make_model(graph, ir_version=ir, opset_imports=[helper.make_opsetid("", opset)])


def save(folder, name, model, inputs=None, expected=None):
    """The model's entry for a matrix."""
    onnx.save(model, folder / f"{name}.onnx")
    entry = {"path": f"{name}.onnx"}
    for key, arrays in (("inputs", inputs), ("expected", expected)):
        if arrays:
            np.savez(folder / f"{name}-{key}.npz", **arrays)
            entry[key] = f"{name}-{key}.npz"
    return entry


def numbers(*shape):
    return np.linspace(0.5, 3, int(np.prod(shape)), dtype="f4").reshape(shape)


def tanh(folder, name="tanh", shape=(2, 3)):
    return save(folder, name, build([node("Tanh", ["x"], ["y"])], [value("x", shape)], [value("y", shape)]))


def chain_model(prefix="", padding=0):
    """onnxsim 0.4.31 and later drop the first Reshape, after which the model does not load."""
    names = ["x", *(f"{prefix}pad{n}" for n in range(padding))]
    nodes = [node("Add", [a, "bias"], [b]) for a, b in zip(names, names[1:], strict=False)]  # noqa: RUF007
    nodes += [
        node("Reshape", [names[-1], "lift"], [f"{prefix}lifted"], f"{prefix}Lift"),
        node("Reshape", [f"{prefix}lifted", "split"], [f"{prefix}parts"], f"{prefix}Split"),
        node("Neg", [f"{prefix}parts"], ["y"], f"{prefix}Neg"),
    ]
    constants = {"lift": [1, 4, 9], "split": [0, -1, 6]} | ({"bias": numbers(4, 9)} if padding else {})
    return build(nodes, [value("x", [4, 9])], [value("y", [None] * 3)], **constants)


def chain(folder, name="chain", **how):
    return save(folder, name, chain_model(**how))


def silent_chain(folder):
    """The same fault, but the model loads and gives another shape; 0.4.35 fails in simplify instead."""
    nodes = [
        node("Reshape", ["x", "flat"], ["rows"], "Flat"),
        node("Reshape", ["rows", "split"], ["parts"], "Split"),
    ]
    nodes.append(node("Neg", ["parts"], ["y"], "Neg"))
    model = build(nodes, [value("x", [1, 5, 6])], [value("y", [None] * 3)], flat=[-1, 6], split=[0, -1, 2])
    x = numbers(1, 5, 6)
    return save(folder, "silent", model, {"x": x}, {"y": -x.reshape(5, 3, 2)})


def reciprocal(folder):
    """onnxruntime 1.16.0 to 1.20.1 crash while optimising it."""
    nodes = [node("Cast", ["half"], ["x"], to=1), node("Div", ["unit", "scale"], ["inverse"])]
    nodes.append(node("Mul", ["x", "inverse"], ["y"]))
    inputs = [value("half", [4], TensorProto.FLOAT16), value("scale", [4])]
    return save(folder, "reciprocal", build(nodes, inputs, [value("y", [4])], unit=np.float32(1)))


def padded_pool(folder, output_rank=True):
    """onnxruntime 1.19.0 to 1.20.1 fuse the Pad away, and leave its zeros out of the average.

    Without `output_rank`, the model fails onnx's checker too.
    """
    pool = node("AveragePool", ["padded"], ["pooled"], kernel_shape=[2, 2], strides=[2, 2], pads=[0] * 4)
    nodes = [
        node("Abs", ["x"], ["size"]),
        node("Pad", ["size", "border", "nought"], ["padded"], mode="constant"),
    ]
    nodes += [pool, node("Neg", ["pooled"], ["y"])]
    ends = [value("x", [1, 2, 2, 2])], [value("y", [1, 2, 2, 2] if output_rank else None)]
    x = numbers(1, 2, 2, 2)
    model = build(nodes, *ends, border=[0, 0, 1, 1] * 2, nought=np.float32(0))
    return save(folder, "pool", model, {"x": x}, {"y": -x / 4})


def publish_stand_ins(index):
    """Empty packages under the names of numpy and onnx, with which `recipe` exports four times as fast.

    They serve where a test is about releases of other packages, and has no stage but export.
    """
    model = build([node("Tanh", ["x"], ["y"])], [value("x", [3])], [value("y", [3])]).SerializeToString()
    source = f"""
class Anything(tuple):
    __getattr__ = __call__ = lambda self, *_, **__: self
def __getattr__(name): return Anything()
def save(model, path): open(path, "wb").write({model!r})
"""
    index.publish("numpy", PINS["numpy"], "2024-02-05", source=source)
    index.publish("onnx", PINS["onnx"], "2024-10-01", source=source, requires=["numpy"])


def recipe(folder, body="pass", imports=(), name="custom"):
    """A recipe that runs `body`, then writes a Tanh. `v(module)` is a version as a tuple."""
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    (folder / f"{name}.py").write_text(f"""\
import {", ".join(["onnx", "os", "pathlib", "signal", "sys", "time", *imports])}
from onnx import helper
REQUIREMENTS = {list(imports)!r}
MEMORY_GB = 0.1
HERE = pathlib.Path({str(folder)!r})
def v(module):
    return tuple(map(int, module.__version__.split("+")[0].split(".")))
def export(path):
{lines}
    x, y = (helper.make_tensor_value_info(name, 1, [3]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Tanh", ["x"], ["y"])], "g", [x], [y])
    onnx.save(helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)]), path)
""")
    return name
