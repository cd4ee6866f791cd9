"""Decide on the sets of inputs that a model is run with."""

import re
from typing import Any, Dict, List, NamedTuple, Optional

import numpy as np

from . import feeds, tensors
from .protocol import BadInput, Task, Untestable

Shapes = Dict[str, List[int]]


class Case(NamedTuple):
    values: Dict[str, Any]
    made_up: bool
    doubled: Optional[str] = None


def write(task: Task, graph: Any, example: Optional[Dict[str, Any]] = None) -> List[Case]:
    """Write the artefacts `inputs0`, `inputs1`…, and `expected0` if the user gave one."""
    declared = feeds.inputs_of(graph)
    task.details["inputs"] = {value.name: _dims(value) or [] for value in declared}
    task.details["outputs"] = {
        value.name: {"dims": _dims(value) or [], "type": value.type.tensor_type.elem_type}
        for value in graph.output
    }
    cases = []
    if "inputs" in task.inputs:
        example = _fit(declared, _read_npz(task.inputs["inputs"], "inputs", declared))
        cases.append(Case(example, made_up=False))
    elif example:
        example = _fit_example(declared, example)
    for shapes in task.options.get("shapes", []):
        _check_shapes(declared, shapes, "shapes")
        cases.append(_make(graph, _all_shapes(declared, shapes, {}, example), example))
    if not cases:
        cases = _default_cases(graph, declared, example)

    for number, case in enumerate(cases):
        tensors.save(task.output(f"inputs{number}", tensors.FILENAME), case.values)
    if "expected" in task.inputs:
        expected = _read_npz(task.inputs["expected"], "expected", list(graph.output))
        tensors.save(task.output("expected0", tensors.FILENAME), expected)
    task.details["cases"] = [
        {"shapes": _shapes_of(case.values), "made_up": case.made_up, "doubled": case.doubled}
        for case in cases
    ]
    return cases


def _default_cases(graph: Any, declared: List[Any], example: Optional[Dict[str, Any]]) -> List[Case]:
    base = _all_shapes(declared, {}, {}, example)
    cases = [Case(example, made_up=False) if example else _make(graph, base, None)]
    sizes = _bind(declared, base)
    for symbol in sizes:
        if not _terms(symbol):
            others = {name: size for name, size in sizes.items() if not _terms(name)}
            shapes = _all_shapes(declared, {}, dict(others, **{symbol: max(2 * sizes[symbol], 2)}), example)
            cases.append(_make(graph, shapes, example)._replace(doubled=symbol))
    return cases


def _make(graph: Any, shapes: Shapes, example: Optional[Dict[str, Any]]) -> Case:
    values = {}
    for value in feeds.inputs_of(graph):
        like = (example or {}).get(value.name)
        if like is not None and list(np.shape(like)) == shapes[value.name]:
            values[value.name] = like
        else:
            like = like if isinstance(like, np.ndarray) else None
            values[value.name] = feeds.make(graph, value, shapes[value.name], like)
    return Case(values, made_up=any(x is not (example or {}).get(name) for name, x in values.items()))


def _dims(value: Any) -> Optional[List[Any]]:
    """Sizes and symbols; None where not even the rank is declared."""
    declared = feeds.tensor_type(value.type)
    if not declared.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else _symbol(dim, axis)
        for axis, dim in enumerate(declared.shape.dim)
    ]


def _symbol(dim: Any, axis: int) -> str:
    # Converters number unnamed axes one by one, though the inputs' batch axes must agree.
    unnamed = re.fullmatch(r"|\?|None|unk__\d+|.*_dynamic_axes_\d+", dim.dim_param)
    return f"axis {axis}" if unnamed else str(dim.dim_param)


def _terms(symbol: str) -> List[str]:
    """The parts of a symbol such as `past_length + 1`; none for a plain one."""
    return [term.strip() for term in symbol.split("+")] if "+" in symbol else []


def _bind(declared: List[Any], shapes: Shapes) -> Dict[str, int]:
    sizes: Dict[str, int] = {}
    for value in declared:
        for dim, size in zip(_dims(value) or [], shapes.get(value.name, [])):
            if isinstance(dim, str):
                sizes.setdefault(dim, size)
    return sizes


def _all_shapes(
    declared: List[Any], given: Shapes, sizes: Dict[str, int], example: Optional[Dict[str, Any]]
) -> Shapes:
    seen = _shapes_of(example or {})
    known = {name: size for name, size in _bind(declared, seen).items() if not _terms(name)}
    sizes = {**known, **_bind(declared, given), **sizes}

    def size_of(dim: Any, axis: int, dims: List[Any]) -> int:
        if isinstance(dim, int) or dim.isdigit():
            return int(dim)
        if dim not in sizes and _terms(dim):
            return sum(size_of(term, axis, dims) for term in _terms(dim))
        return sizes.setdefault(dim, _usual_size(dim, axis, dims))

    shapes = {}
    for value in declared:
        dims = _dims(value)
        if value.name in given:
            shapes[value.name] = given[value.name]
        elif dims is not None:
            shapes[value.name] = [size_of(dim, axis, dims) for axis, dim in enumerate(dims)]
        elif value.name in seen:
            shapes[value.name] = seen[value.name]
        else:
            raise Untestable(f"the input {value.name} declares no shape; give the model `shapes` or `inputs`")
    return shapes


def _usual_size(symbol: str, axis: int, dims: List[Any]) -> int:
    if "batch" in symbol.lower() or (axis == 0 and len(dims) > 1):
        return 1
    if len(dims) == 4 and not re.search("seq|len", symbol.lower()):
        channels_last = dims[3] in (1, 3, 4) or "chan" in str(dims[3]).lower()
        return 3 if axis == (3 if channels_last else 1) else 224
    return 16


def _shapes_of(values: Dict[str, Any]) -> Shapes:
    return {
        name: list((value[0] if isinstance(value, list) else value).shape) for name, value in values.items()
    }


def _check_shapes(declared: List[Any], shapes: Shapes, key: str) -> None:
    by_name = {value.name: value for value in declared}
    for name, shape in shapes.items():
        if name not in by_name:
            raise BadInput(f"{key}: the model has no input {name!r}; it has {', '.join(by_name)}")
        dims = _dims(by_name[name])
        if dims is not None and (
            len(dims) != len(shape)
            or any(isinstance(dim, int) and dim != size for dim, size in zip(dims, shape))
        ):
            raise BadInput(f"{key}: {name} is given as {shape}, but the model declares {dims}")


def _read_npz(path: str, key: str, declared: List[Any]) -> Dict[str, Any]:
    try:
        loaded = np.load(path, allow_pickle=False)
        arrays = {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        if not all(isinstance(array, np.ndarray) for array in arrays.values()):
            raise ValueError("it holds other files than arrays")
    except Exception as error:
        cause = "it is not an .npz file of plain arrays, and pickles are never read"
        raise BadInput(f"{key}: {cause if 'pickle' in str(error) else error}") from None
    if not arrays and declared:
        raise BadInput(f"{key}: the file holds no array")
    names = [value.name for value in declared]
    # np.savez(path, a, b) names its arrays by position.
    if list(arrays) == [f"arr_{n}" for n in range(len(names))] and "arr_0" not in names:
        return dict(zip(names, arrays.values()))
    return arrays


def _fit_example(declared: List[Any], example: Dict[str, Any]) -> Dict[str, Any]:
    """An exporter drops inputs that are not used, but the recipe's function still takes them."""
    names = {value.name for value in declared}
    sequences = {name for name, value in example.items() if isinstance(value, list)}
    arrays = {name: value for name, value in example.items() if name in names - sequences}
    try:
        return {**example, **_fit([x for x in declared if x.name not in sequences], arrays)}
    except BadInput as error:
        raise Untestable(f"the recipe's example {error}") from None


def _fit(declared: List[Any], arrays: Dict[str, Any]) -> Dict[str, Any]:
    """Check the user's inputs against the model: their mistake must not become an NG."""
    _check_shapes(declared, _shapes_of(arrays), "inputs")
    fitted = {}
    for value in declared:
        if value.name not in arrays:
            raise BadInput(f"inputs: there is no array for the input {value.name!r}")
        array = arrays[value.name]
        try:
            made = feeds.convert(array, feeds.tensor_type(value.type).elem_type)
        except (ValueError, TypeError):
            raise BadInput(f"inputs: {value.name} cannot be converted from {array.dtype}") from None
        if isinstance(made, np.ndarray) and made.dtype.kind in "iub" and (made != array).any():
            raise BadInput(f"inputs: {value.name} is {array.dtype}, and does not fit {made.dtype}")
        fitted[value.name] = list(made) if value.type.HasField("sequence_type") else made
    return fitted
