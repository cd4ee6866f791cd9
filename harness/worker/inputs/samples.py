"""Read the user's files of tensors: .npz, .npy, .pb, a folder of those, and Polygraphy's JSON."""

import base64
import io
import json
import os
import re
from typing import Any, Dict, List, NamedTuple, Optional

import numpy as np
import onnx
from onnx import numpy_helper

from ..protocol import BadInput, Task
from ..tensors import Arrays

_FORMATS = "an .npz, .npy or .pb file, Polygraphy's JSON, or a test_data_set folder"
_PICKLE = "it is not an .npz file of plain arrays, and pickles are never read"


class Sample(NamedTuple):
    name: str
    values: Arrays


class _Source(NamedTuple):
    name: str
    """The name that the user knows the file by."""
    path: str


def read(task: Task, key: str, declared: List[Any]) -> List[Sample]:
    """The samples in the files given as `key`, which is `inputs` or `expected`."""
    sources = _sources(task, key)
    if 1 < len(sources) == len(declared) and all(map(_has_one_value, sources)):
        return [Sample("", _one_file_each(sources, key, declared))]
    found = []
    for source in sources:
        several = _read(source, key, declared)
        for number, values in enumerate(several):
            if not values and declared and not all(x.type.HasField("optional_type") for x in declared):
                raise BadInput(f"{key}: {source.name}: the file holds no array")
            found.append(Sample(source.name + (f"[{number}]" if len(several) > 1 else ""), values))
    return found


def outputs_beside(task: Task, declared: List[Any]) -> Dict[str, Arrays]:
    """By sample, the `output_N` files of the folders that were given as inputs."""
    folders = [source for source in _sources(task, "inputs") if os.path.isdir(source.path)]
    files = {folder.name: _numbered(folder, "output") for folder in folders}
    return {name: _one_file_each(found, "inputs", declared) for name, found in files.items() if found}


def _sources(task: Task, key: str) -> List[_Source]:
    names = task.options.get("files", {}).get(key, [])
    return [_Source(name, task.inputs[f"{key}:{number}"]) for number, name in enumerate(names)]


def _has_one_value(source: _Source) -> bool:
    return source.path.lower().endswith((".pb", ".npy"))


def _read(source: _Source, key: str, declared: List[Any]) -> List[Arrays]:
    if os.path.isdir(source.path):
        kind = "input" if key == "inputs" else "output"
        files = _numbered(source, kind) or [x for x in _files_in(source) if _stem(x) in _names(declared)]
        if not files and declared:
            raise BadInput(f"{key}: {source.name} has no {kind}_0.pb, and no file named after an {kind}")
        return [_one_file_each(files, key, declared)]
    if source.path.lower().endswith(".pb"):
        return [_one_file_each([source], key, declared)]
    try:
        return _json(source.path) if source.path.lower().endswith(".json") else [_numpy(source, declared)]
    except Exception as error:
        line = f":{error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise BadInput(f"{key}: {source.name}{line}: {_cause(source, error)}") from None


def _cause(source: _Source, error: Exception) -> str:
    with open(source.path, "rb") as file:
        if file.read(23) == b"version https://git-lfs":
            return "it is a Git LFS pointer; run `git lfs pull`"
    if "pickle" in str(error):
        return f"{_PICKLE}; give {_FORMATS}"
    return f"broken JSON: {error.msg}" if isinstance(error, json.JSONDecodeError) else str(error)


def _names(declared: List[Any]) -> List[str]:
    return [value.name for value in declared]


def _stem(source: _Source) -> str:
    return os.path.splitext(os.path.basename(source.name))[0]


def _files_in(folder: _Source) -> List[_Source]:
    names = sorted(os.listdir(folder.path))
    return [_Source(f"{folder.name}/{name}", os.path.join(folder.path, name)) for name in names]


def _numbered(folder: _Source, kind: str) -> List[_Source]:
    return [source for source in _files_in(folder) if re.fullmatch(kind + r"_\d+", _stem(source))]


def _one_file_each(files: List[_Source], key: str, declared: List[Any]) -> Arrays:
    """A file belongs to the name inside it, or else to its own name, its number, or its position."""
    by_name, values = {value.name: value for value in declared}, {}
    for position, source in enumerate(files):
        numbered = re.fullmatch(r"(?:in|out)put_(\d+)", _stem(source))
        at = int(numbered[1]) if numbered else position if len(files) > 1 else 0
        try:
            inside = _name_inside(source)
            value = by_name.get(inside) or (None if numbered else by_name.get(_stem(source)))
            if value is None and at >= len(declared):
                raise ValueError(f"the model has no place for it; it has {', '.join(by_name) or 'none'}")
            value = value or declared[at]
            values[value.name] = _one_value(source, value.type)
        except Exception as error:
            raise BadInput(f"{key}: {source.name}: {_cause(source, error)}") from None
    return values


def _parsed(kind: Any, path: str) -> Any:
    with open(path, "rb") as file:
        return kind.FromString(file.read())


def _name_inside(source: _Source) -> str:
    try:
        return str(_parsed(onnx.TensorProto, source.path).name) if source.path.endswith(".pb") else ""
    except Exception:  # A sequence is no TensorProto.
        return ""


def _one_value(source: _Source, declared: Any) -> Optional[Any]:
    if not source.path.lower().endswith(".pb"):
        return np.load(source.path, allow_pickle=False)
    try:
        if declared.HasField("sequence_type"):
            return numpy_helper.to_list(_parsed(onnx.SequenceProto, source.path))
        if declared.HasField("optional_type"):
            return numpy_helper.to_optional(_parsed(onnx.OptionalProto, source.path))
        return numpy_helper.to_array(_parsed(onnx.TensorProto, source.path))
    except Exception as error:
        kind = str(declared.WhichOneof("value")).replace("_type", "")
        raise ValueError(f"it is truncated, or not an ONNX {kind}: {error}") from None


def _numpy(source: _Source, declared: List[Any]) -> Arrays:
    loaded, names = np.load(source.path, allow_pickle=False), _names(declared)
    if isinstance(loaded, np.ndarray):
        if len(names) != 1 and _stem(source) not in names:
            raise ValueError(f"it holds one array, but the model has {', '.join(names)}; name it after one")
        return {names[0] if len(names) == 1 else _stem(source): loaded}
    arrays = dict(loaded)
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise ValueError("it holds other files than arrays")
    # np.savez(path, a, b) names its arrays by position.
    if list(arrays) == [f"arr_{n}" for n in range(len(names))] and "arr_0" not in names:
        return dict(zip(names, arrays.values()))
    return arrays


def _json(path: str) -> List[Arrays]:
    """What Polygraphy's --save-inputs and --save-outputs write. Of several runners, the first counts."""
    with open(path, "rb") as file:
        data = json.loads(file.read())
    if isinstance(data, dict) and isinstance(data.get("lst"), list) and data["lst"]:
        data = [iteration["outputs"] for iteration in data["lst"][0][1]]
    rows = data if isinstance(data, list) else [data]
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise ValueError("expected a list of samples, each with an array for each name")
    return [{name: _json_array(name, value) for name, value in row.items()} for row in rows]


def _json_array(name: str, value: Any) -> Any:
    if not isinstance(value, dict):
        return np.array(value)
    if "values" in value:
        return _json_array(name, value["values"])
    if "array" not in value:
        raise ValueError(f"{name} is not stored as a numpy array; convert it before saving")
    return np.load(io.BytesIO(base64.b64decode(value["array"])), allow_pickle=False)
