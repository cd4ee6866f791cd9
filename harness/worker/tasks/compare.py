"""Compare outputs with a reference: names, types and shapes first, then values."""

from typing import Any, Dict, List, Set

import numpy as np

from .. import detections, tensors
from ..protocol import Failure, Task, Untestable

Arrays = Dict[str, Any]


def compare(task: Task) -> None:
    """Inputs named `seed…` are the reference's outputs under other seeds. What varies there is not judged."""
    actual, expected = (_load(task.inputs[name]) for name in ("outputs", "reference"))
    others = [_load(path) for name, path in task.inputs.items() if name.startswith("seed")]
    rtol, atol = task.options["rtol"], task.options["atol"]

    def close(ours: Any, theirs: Any) -> Any:
        if np.asarray(theirs).dtype.kind in "fc":
            return np.isclose(ours, theirs, rtol=rtol, atol=atol, equal_nan=True)
        return ours == theirs

    _compare_names(task, actual, expected)
    _compare_forms(task, actual, expected, others)
    actual, expected = _widen(actual), _widen(expected)
    random = _random_outputs(expected, [_widen(other) for other in others], close)
    steady = {name: theirs for name, theirs in expected.items() if name not in random}
    if not all(np.all(close(actual[name], theirs)) for name, theirs in steady.items()):
        actual, notes = detections.align(actual, steady, close)
        task.notes += notes
    for name, theirs in steady.items():
        _compare_values(task, name, actual[name], theirs, close)
    if random:
        raise Untestable(
            "the reference differs from itself from run to run, as when a model draws random numbers, so "
            f"the values of {', '.join(sorted(random))} cannot be compared; give `inputs` that turn the "
            "noise off, or leave out compare"
        )
    if not any(_informative(array, atol) for array in expected.values()):
        task.details["weak"] = True
        task.notes.append(
            "the comparison proved little: every output is empty or constant within the "
            "tolerance; give the model `inputs` that produce real results"
        )


def _compare_names(task: Task, actual: Arrays, expected: Arrays) -> None:
    extra = [name for name in actual if name not in expected]
    if any(name not in actual for name in expected) or (extra and not task.options["partial"]):
        names = f"{list(actual)}, where the reference has {list(expected)}"
        raise Failure("OutputNames", f"the output names changed: {names}")
    if extra:
        task.notes.append("not compared, since `expected` lacks them: " + ", ".join(extra))


def _compare_forms(task: Task, actual: Arrays, expected: Arrays, others: List[Arrays]) -> None:
    for name, theirs in expected.items():
        if _type(actual[name]) != _type(theirs):
            types = f"{_type(actual[name])}, where the reference has {_type(theirs)}"
            raise _failure(task, "OutputType", name, f"the type changed: {types}")
    for name, theirs in expected.items():
        fixed = all(name in other and other[name].shape == theirs.shape for other in others)
        if actual[name].shape != theirs.shape and fixed:
            shapes = f"{list(actual[name].shape)}, where the reference has {list(theirs.shape)}"
            raise _failure(task, "OutputShape", name, f"the shape changed: {shapes}")


def _random_outputs(expected: Arrays, others: List[Arrays], close: detections.Close) -> Set[str]:
    def agrees(other: Arrays, name: str) -> bool:
        alike = name in other and other[name].shape == expected[name].shape
        return alike and bool(np.all(close(other[name], expected[name])))

    return {name for name in expected if not all(agrees(other, name) for other in others)}


def _load(path: str) -> Dict[str, Any]:
    return {name: _unpack(value) for name, value in tensors.load(path).items()}


def _unpack(value: Any) -> Any:
    if not isinstance(value, tensors.Packed):
        return value
    import onnx

    proto = onnx.TensorProto(data_type=value.element_type, dims=value.shape, raw_data=value.data)
    return onnx.numpy_helper.to_array(proto)


def _type(array: Any) -> str:
    return "string" if array.dtype.kind == "U" else str(array.dtype.name)


def _widen(arrays: Dict[str, Any]) -> Dict[str, Any]:
    """Narrow floats overflow in arithmetic, and the types that numpy lacks have none."""

    def widen(array: Any) -> Any:
        narrow = "float" in array.dtype.name and array.dtype.itemsize < 4
        return array.astype("f4" if narrow else "i1") if narrow or array.dtype.kind == "V" else array

    return {name: widen(array) for name, array in arrays.items()}


def _failure(task: Task, kind: str, name: str, words: str) -> Failure:
    task.details["output"] = name
    return Failure(kind, f"output '{name}': {words}")


def _compare_values(task: Task, name: str, ours: Any, theirs: Any, close: detections.Close) -> None:
    wrong = ~np.asarray(close(ours, theirs))
    if not wrong.any():
        return
    count = f"{int(wrong.sum())} of {wrong.size} elements"
    if theirs.dtype.kind in "fc":
        for kind, word, test in (("OutputNaN", "NaN", np.isnan), ("OutputInf", "infinite", np.isinf)):
            new, gone = int((test(ours) & ~test(theirs)).sum()), int((test(theirs) & ~test(ours)).sum())
            if new:
                raise _failure(task, kind, name, f"{new} elements are {word}, unlike the reference's")
            if gone:
                raise _failure(task, kind, name, f"{gone} elements that are {word} in the reference are not")
    largest = ""
    if theirs.dtype.kind != "U":
        difference = np.abs(ours[wrong].astype(complex) - theirs[wrong].astype(complex)).max()
        largest = f" (max abs diff {difference:.3g})"
        if (
            theirs.dtype.kind in "fc"
            and difference < np.abs(theirs[np.isfinite(theirs)]).max(initial=0) / 100
        ):
            task.notes.append(
                "an output differs by less than 1% of its largest value, which may be rounding, as in "
                "float16; the options compare.rtol and compare.atol set what is tolerated"
            )
    raise _failure(task, "OutputValues", name, f"the values changed in {count}{largest}")


def _informative(array: Any, atol: float) -> bool:
    if array.dtype.kind in "fc":
        array = array[np.isfinite(array)]
        if array.size > 1:
            return bool(np.abs(array - array[0]).max() > atol)
        return bool(array.size and np.abs(array[0]) > atol)
    return bool((array != array.flat[0]).any() if array.size > 1 else array.size and array.flat[0])
