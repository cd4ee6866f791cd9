"""Compare outputs with a reference: names, types and shapes first, then values."""

from typing import Any, Dict, List, Optional, Set

import numpy as np

from .. import tensors
from ..outputs import boxes, detections, distance, measures, precision
from ..protocol import BadInput, StageFailed, Task, Untestable
from ..tensors import Arrays

_TOLERANCES, _MEASURES = ("rtol", "atol"), ("rtol", "atol", "cosine", "top_k", "iou")


def compare(task: Task) -> None:
    """For a lossy chain, the input `original` has the outputs of the model that it began with."""
    if "original" not in task.inputs:
        return _against_reference(task)
    actual, expected, original = (
        _widen(_arrays(tensors.load(task.inputs[name]))) for name in ("outputs", "reference", "original")
    )
    ours, theirs = distance.between(actual, original), distance.between(expected, original)
    task.notes.append("the distance from the original model's outputs is " + distance.in_words(ours))
    if distance.damage(expected, original):
        _refuse_damage(task, actual, original)
        task.notes.append("the reference's outputs are destroyed, so the original model took its place")
        task.inputs["reference"] = task.inputs["original"]
    may_differ = not task.options["partial"] and not {*_MEASURES, "outputs"} & set(task.options)
    try:
        _against_reference(task)
    except StageFailed as failure:
        if not may_differ or failure.kind not in ("OutputValues", "OutputBoxes"):
            raise
        if distance.is_clearly_further(ours, theirs):
            both = (
                f"{distance.in_words(ours)} from the original, and the reference {distance.in_words(theirs)}"
            )
            raise StageFailed(failure.kind, f"{failure}\nIt lies {both}.") from None
        task.notes.append("it differs from the reference, but is not clearly further from the original model")
    return None if task.options["partial"] else _refuse_damage(task, actual, original)


def _refuse_damage(task: Task, actual: Arrays, original: Arrays) -> None:
    """Agreeing with the same chain under older versions is no proof: that may destroy the model too."""
    found = distance.damage(actual, original)
    if found and found.is_certain and not task.options.get("made_up"):
        raise _failure(task, found.kind, found.output, f"against the original model, {found.words}")
    if found:
        cause = "the made-up inputs may be the cause; give real `inputs`"
        cause = cause if task.options.get("made_up") else "rounding may be the cause; give `expected`"
        raise Untestable(f"output '{found.output}': against the original model, {found.words}, but {cause}")


def _against_reference(task: Task) -> None:
    """Inputs named `seed…` are the reference's outputs under other seeds, and `nudged` are those on inputs
    that differ by rounding. What varies there is not judged.

    The detail `depends_on_limit` asks for the inputs that show what is usual for the model: `good` has
    the good
    side's outputs, and each `rounded…` those of `unrounded` with the weights rounded in another way.
    """
    stored = tensors.load(task.inputs["reference"])
    actual, expected = _arrays(tensors.load(task.inputs["outputs"])), _arrays(stored)
    others = [_arrays(tensors.load(path)) for name, path in task.inputs.items() if name.startswith("seed")]
    _check_named_outputs(task, [*expected, *actual])
    by_position = task.options.get("by_position") or task.options.get("adapt")
    if by_position and len(actual) == len(expected) and set(actual) != set(expected):
        actual = dict(zip(expected, actual.values()))
    _compare_names(task, actual, expected, [name for name in stored if isinstance(stored[name], list)])
    _compare_types(task, actual, expected)
    judge = _Judge(task, {name: _type(array) for name, array in expected.items()})
    actual, expected = _widen(actual), _widen(expected)
    random = judge.random_outputs(actual, expected, [_widen(other) for other in others])
    nudged = _widen(_arrays(tensors.load(task.inputs["nudged"]))) if "nudged" in task.inputs else expected
    unsteady = judge.unsteady_outputs(actual, expected, nudged) if nudged is not expected else set()
    judge.values(actual, {name: x for name, x in expected.items() if name not in random | unsteady})
    if unsteady:
        raise Untestable(
            f"the values of {', '.join(sorted(unsteady))} cannot be compared: at this precision, rounding "
            "the inputs already changes the reference by more than is tolerated; give real `inputs`, or "
            "state a measure under options.compare"
        )
    if random:
        raise Untestable(
            "the reference differs from itself from run to run, as when a model draws random numbers, so "
            f"the values of {', '.join(sorted(random))} cannot be compared; give `inputs` that turn the "
            "noise off, or leave out compare"
        )
    if not any(
        measures.is_informative(x, judge.stated(name).get("atol", measures.ATOL))
        for name, x in expected.items()
    ):
        floats = (x[np.isfinite(x)] for x in expected.values() if x.dtype.kind == "f")
        # A saturated or a padded output has only whole numbers.
        task.details.update(
            is_constant=True, is_blank=all(np.allclose(x, np.round(x), 0, measures.ATOL) for x in floats)
        )


class _Judge:
    """Chooses each output's measure: its own, or else the one for all, or else one for the precision."""

    def __init__(self, task: Task, types: Dict[str, str]) -> None:
        self._task = task
        self._types = types
        self._own: Dict[str, Dict[str, Any]] = task.options.get("outputs", {})
        self._yardsticks = {
            name: _widen(_arrays(tensors.load(path)))
            for name, path in task.inputs.items()
            if name.startswith(("unrounded", "rounded", "good"))
        }

    def _rounded(self, name: str) -> measures.Pairs:
        runs = {key: outputs[name] for key, outputs in self._yardsticks.items() if name in outputs}
        return [(runs[key], runs["unrounded"]) for key in runs if key.startswith("rounded")]

    def stated(self, name: str) -> Dict[str, Any]:
        for_all = {key: self._task.options[key] for key in _MEASURES if key in self._task.options}
        own = self._own.get(name) or self._own.get(_whole(name))
        if own and set(own) <= set(_TOLERANCES):
            return {**{key: for_all[key] for key in _TOLERANCES if key in for_all}, **own}
        return own or for_all

    def random_outputs(self, actual: Arrays, expected: Arrays, others: List[Arrays]) -> Set[str]:
        found = set()
        for name, theirs in expected.items():
            if not all(name in other and other[name].shape == theirs.shape for other in others):
                found.add(name)
            elif not all(np.all(measures.close(x[name], theirs, self.stated(name))) for x in others):
                _compare_shape(self._task, name, actual[name], theirs)
                found.add(name)
        return found

    def unsteady_outputs(self, actual: Arrays, expected: Arrays, nudged: Arrays) -> Set[str]:
        """The outputs in which the reference fails the default measure against itself."""
        found = set()
        for name, theirs in expected.items():
            if self.stated(name) or self._precision(name) == precision.FULL:
                continue
            if name not in nudged or nudged[name].shape != theirs.shape:
                found.add(name)
            elif measures.within_noise(nudged[name], theirs, self._precision(name)):
                _compare_shape(self._task, name, actual[name], theirs)
                if theirs.dtype.kind == "f":
                    _compare_special_values(self._task, name, actual[name], theirs)
                found.add(name)
        return found

    def values(self, actual: Arrays, expected: Arrays) -> None:
        matched = self._detections(actual, expected)
        rest = {name: theirs for name, theirs in expected.items() if name not in matched}
        for name, theirs in rest.items():
            _compare_shape(self._task, name, actual[name], theirs)
        if not all(np.all(measures.close(actual[name], x, self.stated(name))) for name, x in rest.items()):
            tolerances = {key: self._task.options[key] for key in _TOLERANCES if key in self._task.options}
            actual, notes = detections.align(actual, rest, lambda a, b: measures.close(a, b, tolerances))
            self._task.notes += notes
        for name, theirs in rest.items():
            self._output(name, actual[name], theirs)

    def _precision(self, name: str) -> str:
        own = self._types[name] if self._types[name] in precision.ORDER[:-1] else precision.FULL
        return precision.coarsest(own, self._task.options.get("precision", precision.FULL))

    def _detections(self, actual: Arrays, expected: Arrays) -> Set[str]:
        """Match the detections that are to be matched by box. Gives the outputs that this has dealt with."""
        done: Set[str] = set()
        wanted = [name for name in expected if "iou" in self.stated(name)]
        for group in boxes.groups(expected):
            least = next((self.stated(name)["iou"] for name in group.names if name in wanted), None)
            noise = measures.NOISE.get(self._precision(group.boxes))
            by_default = least is None and not any(map(self.stated, group.names))
            if by_default and noise and boxes.is_ranked(group, expected):
                least = noise.iou
                self._note(f"detections were matched by box and class, at an IoU of {least:g}")
            if least is not None:
                self._group(group, actual, expected, least, by_default)
                done.update(group.names)
        if wanted and not done:
            raise Untestable(
                "compare.iou is set, but no output holds boxes: floats of shape N×4 to N×7, with or "
                "without a batch axis; choose another measure"
            )
        return done

    def _group(
        self, group: boxes.DetectionOutputs, actual: Arrays, expected: Arrays, least: float, all_of_it: bool
    ) -> None:
        count = actual[group.boxes].shape[group.axis : group.axis + 1]
        for name in group.names:
            shape = expected[name].shape
            if actual[name].shape != shape[: group.axis] + count + shape[group.axis + 1 :]:
                _compare_shape(self._task, name, actual[name], expected[name])
                _compare_shape(self._task, group.boxes, actual[group.boxes], expected[group.boxes])
        found = boxes.match(group, actual, expected, least)
        if found.problem:
            raise _failure(self._task, "OutputBoxes", group.boxes, found.problem)
        judged = boxes.judged(group, expected)
        for name in found.theirs:
            if all_of_it or set(self.stated(name)) - {"iou"}:
                self._output(name, found.ours[name], found.theirs[name])
            elif name not in judged:
                self._note(f"iou judges boxes and classes; to judge {name} too, give it a measure of its own")

    def _output(self, name: str, ours: Any, theirs: Any) -> None:
        stated = {key: value for key, value in self.stated(name).items() if key != "iou"}
        is_float = theirs.dtype.kind == "f"
        if theirs.dtype.kind in "fc":
            _compare_special_values(self._task, name, ours, theirs)
        # A measure for all outputs is not meant for the labels among them.
        fits = is_float or (theirs.dtype.kind in "iu" and name in self._own)
        if fits and "top_k" in stated and measures.classes_in(theirs) <= stated["top_k"]:
            self._note(f"top_k says nothing of {_whole(name)}, which has no more than k classes")
            del stated["top_k"]
        if "cosine" in stated and theirs.size == 1:
            self._note(f"cosine says nothing of {_whole(name)}, which is a single number")
            del stated["cosine"]
        judged = False
        for key, kind, measure in (
            ("cosine", "OutputCosine", measures.cosine),
            ("top_k", "OutputTopK", measures.top_k),
        ):
            if fits and key in stated:
                judged = True
                self._raise_if(kind, name, measure(ours.astype("f8"), theirs.astype("f8"), stated[key]))
        if set(stated) & set(_TOLERANCES) or (not judged and self._precision(name) == precision.FULL):
            self._by_element(name, ours, theirs, stated)
        elif not judged:
            self._within_noise(name, ours, theirs)

    def _by_element(self, name: str, ours: Any, theirs: Any, stated: Dict[str, Any]) -> None:
        problem = measures.by_element(ours, theirs, stated)
        if problem and measures.may_be_rounding(ours, theirs):
            self._task.details["depends_on_limit"] = not stated
            if not stated and measures.is_rounding(ours, theirs, self._rounded(name)):
                self._note(f"{_whole(name)} differs, but rounding the model's weights moves it about as far")
                return
            self._note(
                "an output differs by less than 1% of its largest value; the options compare.rtol and "
                "compare.atol set what is tolerated"
            )
        self._raise_if("OutputValues", name, problem)

    def _within_noise(self, name: str, ours: Any, theirs: Any) -> None:
        low = self._precision(name)
        noise, good = measures.NOISE[low], self._yardsticks.get("good", {})
        if name in good and theirs.dtype.kind in "fiu":
            noise = measures.usual_noise(low, [(good[name], theirs), *self._rounded(name)])
        self._raise_if("OutputValues", name, measures.within_noise(ours, theirs, low, noise))
        if measures.within_noise(ours, theirs, low, measures.usual_noise(low, [])):
            self._task.details["depends_on_limit"] = True
        if measures.by_element(ours, theirs, {}):
            self._note(
                f"the model computes in {low}, so its outputs may differ a little; options.compare sets "
                "another measure"
            )

    def _raise_if(self, kind: str, name: str, problem: Optional[str]) -> None:
        if problem:
            raise _failure(self._task, kind, name, problem)

    def _note(self, words: str) -> None:
        if words not in self._task.notes:
            self._task.notes.append(words)


def _whole(name: str) -> str:
    """The output that an item of a sequence or a map belongs to."""
    return name.partition("[")[0]


def _check_named_outputs(task: Task, names: List[str]) -> None:
    outputs = list(dict.fromkeys(map(_whole, names)))
    for name in task.options.get("outputs", ()):
        if name not in names and name not in outputs:
            raise BadInput(
                f"compare.outputs names {name!r}, but the model's outputs are {', '.join(outputs)}"
            )


def _compare_names(task: Task, actual: Arrays, expected: Arrays, sequences: List[str]) -> None:
    extra = [name for name in actual if name not in expected]
    unexcused = [name for name in extra if not task.options["partial"] or _whole(name) in sequences]
    if unexcused or any(name not in actual for name in expected):
        names = f"{list(actual)}, where the reference has {list(expected)}"
        raise StageFailed("OutputNames", f"the output names changed: {names}")
    if extra:
        compared = set(map(_whole, expected))
        lacking = dict.fromkeys(name if _whole(name) in compared else _whole(name) for name in extra)
        task.notes.append("not compared, since `expected` lacks them: " + ", ".join(lacking))


def _compare_types(task: Task, actual: Arrays, expected: Arrays) -> None:
    for name, theirs in expected.items():
        both_floats = task.options.get("adapt") and actual[name].dtype.kind == theirs.dtype.kind == "f"
        if _type(actual[name]) != _type(theirs) and not both_floats:
            types = f"{_type(actual[name])}, where the reference has {_type(theirs)}"
            raise _failure(task, "OutputType", name, f"the type changed: {types}")


def _compare_shape(task: Task, name: str, ours: Any, theirs: Any) -> None:
    if ours.shape != theirs.shape:
        shapes = f"{list(ours.shape)}, where the reference has {list(theirs.shape)}"
        raise _failure(task, "OutputShape", name, f"the shape changed: {shapes}")


def _compare_special_values(task: Task, name: str, ours: Any, theirs: Any) -> None:
    for kind, word, test in (("OutputNaN", "NaN", np.isnan), ("OutputInf", "infinite", np.isinf)):
        new, gone = int((test(ours) & ~test(theirs)).sum()), int((test(theirs) & ~test(ours)).sum())
        if new:
            raise _failure(task, kind, name, f"{new} elements are {word}, unlike the reference's")
        if gone:
            raise _failure(task, kind, name, f"{gone} elements that are {word} in the reference are not")
    flipped = int((np.isinf(theirs) & (ours != theirs)).sum())
    if flipped and theirs.dtype.kind == "f":
        raise _failure(task, "OutputInf", name, f"{flipped} infinite elements have the other sign")


def _arrays(values: Dict[str, Any]) -> Arrays:
    return {name: _unpack(value) for name, value in tensors.flattened(values).items()}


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


def _failure(task: Task, kind: str, name: str, words: str) -> StageFailed:
    task.details["output"] = name
    return StageFailed(kind, f"output '{name}': {words}")
