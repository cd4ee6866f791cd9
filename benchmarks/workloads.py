"""The matrices that are timed."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from ruamel.yaml import YAML

from harness.spec import shipped

_TWENTY = ">=0.4.10,<=0.4.36"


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
