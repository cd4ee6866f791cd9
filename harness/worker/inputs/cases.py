"""Decide on the sets of inputs that a model is run with.

Where the user gives none, they are made from a guess: a dict with the `sizes` of some axes, a `style`
of values, and `in_order` as `axes.dims` takes it. The empty guess gives the usual inputs.
"""

from typing import Any, Dict, List, NamedTuple, Optional

import numpy as np

from .. import tensors
from ..outputs import precision
from ..protocol import BadInput, Task
from ..tensors import Arrays
from . import axes, feeds, fitting, samples

Guess = Dict[str, Any]
_MOST_GUESSES = 64


class InputSet(NamedTuple):
    values: Arrays
    made_up: bool
    name: str = ""
    expected: Optional[Arrays] = None
    guessed: Optional[Dict[str, Any]] = None
    """Where we chose the sizes: the `axis` that this case varies, and the guesses to try `instead`."""


def write(task: Task, graph: Any, example: Optional[Arrays] = None, finished: bool = False) -> List[InputSet]:
    """Write the artefacts `inputs0`, `inputs1`…, and `expected0`… where the user gave those."""
    declared = feeds.inputs_of(graph)
    task.details["inputs"] = {value.name: axes.dims(value) or [] for value in declared}
    task.details["outputs"] = {
        value.name: {"dims": axes.dims(value) or [], "type": value.type.tensor_type.elem_type}
        for value in graph.output
    }
    task.details["precision"] = precision.of_graph(graph)
    cases = _given_cases(task, graph, finished)
    example = cases[0].values if cases else example and fitting.example(declared, example)
    for shapes in task.options.get("shapes", []):
        fitting.check_shapes(declared, shapes, "shapes")
        cases.append(_make(graph, axes.DynamicAxes(graph, example).shapes({}, shapes), example))
    return _save(task, cases or _guessed_cases(graph, example, task.options.get("guess", {})))


def write_one(task: Task, graph: Any, example: Optional[Arrays]) -> None:
    """Write only the inputs of the task's guess, without those that vary each axis."""
    guess = task.options["guess"]
    free = axes.DynamicAxes(graph, example, guess.get("in_order", False))
    _save(task, [_make(graph, free.shapes(guess.get("sizes", {})), example, guess.get("style", ""))])


def _save(task: Task, cases: List[InputSet]) -> List[InputSet]:
    for number, case in enumerate(cases):
        tensors.save(task.output(f"inputs{number}", tensors.FILENAME), case.values)
        if case.expected is not None:
            tensors.save(task.output(f"expected{number}", tensors.FILENAME), case.expected)
    task.details["cases"] = [
        {
            "shapes": axes.shapes_of(case.values),
            "made_up": case.made_up,
            "name": case.name,
            "expected": case.expected is not None,
            "guessed": case.guessed,
        }
        for case in cases
    ]
    return cases


def _given_cases(task: Task, graph: Any, finished: bool) -> List[InputSet]:
    declared, outputs = feeds.inputs_of(graph), list(graph.output)
    given, right = samples.read(task, "inputs", declared), samples.read(task, "expected", outputs)
    if right and len(right) != len(given):
        raise BadInput(f"expected: the number of samples is {len(right)}, but `inputs` has {len(given)}")
    beside = {} if right else samples.outputs_beside(task, outputs)
    cases = []
    for number, sample in enumerate(given):
        name = sample.name if len(given) > 1 else ""
        values = fitting.inputs(declared, sample.values, f"inputs: {name}" if name else "inputs")
        expected = right[number].values if right else beside.get(sample.name)
        if expected is not None:
            key = f"expected: {right[number].name}" if right else f"inputs: {sample.name}"
            expected = fitting.expected(graph, expected, finished, key.rstrip(": "))
        cases.append(InputSet(values, False, name, expected))
    return cases


def _guessed_cases(graph: Any, example: Optional[Arrays], guess: Guess) -> List[InputSet]:
    free, style = axes.DynamicAxes(graph, example, guess.get("in_order", False)), guess.get("style", "")
    base = free.shapes(guess.get("sizes", {}))
    first = InputSet(example, made_up=False) if example else _make(graph, base, None, style)
    cases = [
        first._replace(guessed={"axis": "", "instead": _other_guesses(graph)}) if first.made_up else first
    ]
    sizes = free.sizes_in(base)
    for symbol, size in sizes.items():
        if symbol not in free.not_meant_to_vary() and not symbol.isdigit():
            case = _make(graph, free.shapes({**sizes, symbol: max(2 * size, 2)}), example, style)
            instead = [dict(guess, sizes=other) for other in free.other_sizes(sizes, symbol)]
            cases.append(case._replace(guessed={"axis": symbol, "instead": instead}))
    return cases


def _other_guesses(graph: Any) -> List[Guess]:
    by_position, in_order = axes.DynamicAxes(graph), axes.DynamicAxes(graph, in_order=True)
    guesses: List[Guess] = [{"style": style} for style in feeds.styles_for(graph)]
    if in_order.dims != by_position.dims:
        guesses += [{"in_order": True, "sizes": sizes} for sizes in [{}, *in_order.first_sizes()]]
    return [*guesses, *({"sizes": sizes} for sizes in by_position.first_sizes())][:_MOST_GUESSES]


def _make(graph: Any, shapes: axes.Shapes, example: Optional[Arrays], style: str = "") -> InputSet:
    values = {}
    for value in feeds.inputs_of(graph):
        like = (example or {}).get(value.name)
        if like is not None and axes.shapes_of({"": like})[""] == shapes[value.name]:
            values[value.name] = like
        else:
            like = like if isinstance(like, np.ndarray) else None
            values[value.name] = feeds.make(graph, value, shapes[value.name], like, style)
    return InputSet(values, made_up=any(x is not (example or {}).get(name) for name, x in values.items()))
