"""Named tensors on disk: the same bytes for the same values under any numpy, and never a pickle."""

import io
import json
import zipfile
from typing import Any, Dict, List, NamedTuple

import numpy as np

FILENAME = "tensors.zip"
Arrays = Dict[str, Any]


class Packed(NamedTuple):
    """A tensor of a type that numpy lacks (bfloat16, float8, int4), as ONNX lays it out."""

    element_type: int
    shape: List[int]
    data: bytes


def save(path: str, values: Dict[str, Any]) -> None:
    """Values are arrays, `Packed` tensors, or lists of values (ONNX sequences)."""
    with zipfile.ZipFile(path, "w", allowZip64=True) as archive:

        def put(data: bytes, name: str = "") -> str:
            member = zipfile.ZipInfo(name or str(len(archive.filelist)))
            archive.writestr(member, data)
            return member.filename

        def describe(value: Any) -> Dict[str, Any]:
            if isinstance(value, Packed):
                return {"onnx": value.element_type, "shape": value.shape, "member": put(value.data)}
            if isinstance(value, list):
                return {"items": [describe(item) for item in value]}
            array = np.asarray(value)
            if array.dtype.kind in "OS":
                texts = [x.decode(errors="replace") if isinstance(x, bytes) else x for x in array.flat]
                array = np.array(texts, dtype=str).reshape(array.shape)
            member = put(array.tobytes())
            return {"dtype": array.dtype.str, "shape": list(array.shape), "member": member}

        index = [[name, describe(value)] for name, value in values.items()]
        put(json.dumps({"format": 1, "tensors": index}).encode(), "index.json")


def load(path: str) -> Dict[str, Any]:
    with zipfile.ZipFile(path) as archive:

        def build(entry: Dict[str, Any]) -> Any:
            if "items" in entry:
                return [build(item) for item in entry["items"]]
            data = archive.read(entry["member"])
            if "onnx" in entry:
                return Packed(entry["onnx"], entry["shape"], data)
            if not data:
                return np.zeros(entry["shape"], entry["dtype"])
            return np.frombuffer(data, entry["dtype"]).reshape(entry["shape"]).copy()

        index = json.load(io.BytesIO(archive.read("index.json")))
        return {name: build(entry) for name, entry in index["tensors"]}


def flattened(values: Dict[str, Any]) -> Dict[str, Any]:
    """Sequences and maps become one tensor an item, named as in `scores[0][cat]`."""
    flat: Dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, (list, dict)) and value:
            items = sorted(value.items()) if isinstance(value, dict) else enumerate(value)
            flat.update(flattened({f"{name}[{key}]": item for key, item in items}))
        else:
            flat[name] = np.zeros(0) if value is None or isinstance(value, (list, dict)) else value
    return flat
