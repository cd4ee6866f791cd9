"""The matrices that are timed."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper
from ruamel.yaml import YAML

from harness.spec import shipped

_TWENTY = ">=0.4.10,<=0.4.36"
RUNTIME_RELEASES = (
    "1.12.0", "1.12.1", "1.13.1", "1.14.0", "1.14.1", "1.15.0", "1.15.1", "1.16.0", "1.16.1", "1.16.2",
    "1.16.3", "1.17.0", "1.17.1", "1.17.3", "1.18.0", "1.18.1", "1.19.0", "1.19.2", "1.20.0", "1.20.1",
)  # fmt: skip
# onnxruntime crashes on the first from 1.16.0, gives wrong numbers for the second from 1.19.0, and refuses
# the third before 1.17.0.
_FAULTY = {
    "reciprocal": """
        <ir_version: 7, opset_import: ["": 13]>
        reciprocal (float16[1, 2, 2, 2] half, float[1, 2, 2, 2] scale) => (float[1, 2, 2, 2] y)
        <float unit = {1}> {
            x = Cast <to = 1> (half)
            inverse = Div (unit, scale)
            y = Mul (x, inverse)
        }""",
    "pool": """
        <ir_version: 7, opset_import: ["": 13]>
        pool (float[1, 2, 2, 2] x) => (float[1, 2, 2, 2] y)
        <int64[8] border = {0, 0, 1, 1, 0, 0, 1, 1}, float nought = {0}> {
            size = Abs (x)
            padded = Pad <mode = "constant"> (size, border, nought)
            pooled = AveragePool <kernel_shape = [2, 2], strides = [2, 2], pads = [0, 0, 0, 0]> (padded)
            y = Neg (pooled)
        }""",
    "recent": """
        <ir_version: 9, opset_import: ["": 20]>
        recent (float[1, 2, 2, 2] x) => (float[1, 2, 2, 2] y) { y = Neg (x) }""",
}
_TOO_RECENT = ((8, 18), (8, 19), (8, 21), (10, 13))
"""IR versions and opsets, each of which onnxruntime takes from another release on."""


def write(folder: Path, name: str, matrix: dict[str, Any]) -> Path:
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps(matrix))
    return path


def main_matrix(folder: Path, models: int, more: tuple[str, ...] = ()) -> Path:
    matrix = YAML(typ="base").load(shipped.find_matrix("rcnn"))
    matrix["models"] = matrix["models"][:models]
    matrix["packages"]["onnxsim"] += more
    return write(folder, "main-and-more" if more else "main", matrix)


def runtimes(folder: Path) -> Path:
    releases = ["1.15.1", "1.16.2", "1.16.3", "1.17.3", "1.18.1", "1.19.2", "1.20.0", "1.20.1"]
    packages = {"onnx": "1.16.0", "onnxruntime": releases, "numpy": "1.26.4"}
    matrix = {
        "python": "3.10",
        "as_of": "2024-12-04",
        "models": ["faster_rcnn_r50_fpn"],
        "packages": packages,
    }
    return write(folder, "runtimes", matrix | {"stages": ["export", "load"]})


def _tiny_models(folder: Path) -> list[dict[str, str]]:
    entries = []
    for width in range(2, 12):
        random = np.random.RandomState(width)
        x, weights = random.rand(4, width).astype("f4"), random.rand(width, 3).astype("f4")
        nodes = [helper.make_node("MatMul", ["x", "w"], ["m"]), helper.make_node("Tanh", ["m"], ["y"])]
        ends = [
            [helper.make_tensor_value_info(name, 1, shape)]
            for name, shape in (("x", [4, width]), ("y", [4, 3]))
        ]
        graph = helper.make_graph(nodes, "tiny", ends[0], ends[1], [numpy_helper.from_array(weights, "w")])
        entry = {"path": f"tiny{width}.onnx", "inputs": f"in{width}.npz", "expected": f"out{width}.npz"}
        onnx.save(
            helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)]),
            folder / entry["path"],
        )
        np.savez(folder / entry["inputs"], x=x)
        np.savez(folder / entry["expected"], y=np.tanh(x @ weights))
        entries.append(entry)
    return entries


def tiny(folder: Path) -> Path:
    packages = {"onnx": "1.17.0", "onnxruntime": "1.20.1", "numpy": "1.26.4", "onnxsim": _TWENTY}
    return write(
        folder,
        "tiny",
        {"python": "3.10", "as_of": "2024-12-04", "models": _tiny_models(folder), "packages": packages},
    )


def _too_recent(ir: int, opset: int) -> str:
    return _FAULTY["recent"].replace("ir_version: 9", f"ir_version: {ir}").replace("20]", f"{opset}]")


def faulty_models(folder: Path, with_more: bool = False) -> list[dict[str, str]]:
    x = np.arange(1, 9, dtype="f4").reshape(1, 2, 2, 2)
    samples: dict[str, tuple[dict[str, Any], Any]] = {
        "reciprocal": ({"half": x.astype("f2"), "scale": x + 1}, x / (x + 1)),
        "pool": ({"x": x}, -x / 4),
        "recent": ({"x": x}, -x),
    }
    more = {f"ir{ir}-opset{opset}": _too_recent(ir, opset) for ir, opset in _TOO_RECENT if with_more}
    samples |= dict.fromkeys(more, samples["recent"])
    entries = []
    for name, (inputs, expected) in samples.items():
        entry = {"path": f"{name}.onnx", "inputs": f"{name}-in.npz", "expected": f"{name}-out.npz"}
        onnx.save(onnx.parser.parse_model((_FAULTY | more)[name]), folder / entry["path"])
        np.savez(folder / entry["inputs"], **inputs)
        np.savez(folder / entry["expected"], y=expected)
        entries.append(entry)
    return entries


def tiny_under_runtimes(folder: Path, with_more: bool = False) -> Path:
    """No release suits all ten models, so the run confirms its findings and looks for a workaround."""
    models = [*_tiny_models(folder), *faulty_models(folder, with_more)][-10:]
    packages = {"onnxruntime": RUNTIME_RELEASES, "numpy": "1.26.4"}
    matrix = {"python": "3.10", "as_of": "2024-12-04", "models": models, "packages": packages}
    return write(
        folder, "findings" if with_more else "loads", matrix | {"stages": ["load", "run", "compare"]}
    )


def ten_thousand(folder: Path) -> Path:
    onnx_releases = ["1.13.1", "1.14.0", "1.14.1", "1.15.0", "1.16.0"]
    runtime_releases = [
        "1.15.0",
        "1.15.1",
        "1.16.2",
        "1.16.3",
        "1.17.1",
        "1.17.3",
        "1.18.0",
        "1.18.1",
        "1.19.2",
        "1.20.0",
    ]
    packages = {"onnx": onnx_releases, "onnxruntime": runtime_releases, "onnxsim": _TWENTY}
    return write(
        folder,
        "large",
        {"python": "3.10", "as_of": "2024-12-04", "models": _tiny_models(folder), "packages": packages},
    )
