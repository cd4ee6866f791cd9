"""Run a recipe: write its model, the inputs to try, and the framework's own outputs."""

import importlib.util
import os
import sys
import traceback
from typing import Any, Dict, Mapping, Optional, Tuple

import numpy as np
import onnx

from .. import tensors
from ..inputs import cases
from ..protocol import StageFailed, Task, Untestable


def export_many(task: Task) -> None:
    _, recipe, options = _recipe(task)
    recipe.export(os.path.dirname(task.output("models", "any")), **options)


def _recipe(task: Task) -> Tuple[str, Any, Dict[str, Any]]:
    source = task.copy_of("recipe")  # An import may write compiled files beside it.
    task.runs_recipe = True
    options = dict(task.options["recipe"])
    for name, path in task.inputs.items():
        if name.startswith("option:"):
            options[name[len("option:") :]] = path
    return source, _import(source), options


def export(task: Task) -> None:
    source, recipe, options = _recipe(task)
    path = task.output("model", "model.onnx")
    try:
        returned = recipe.export(path, **options)
    except FileNotFoundError as error:
        name, home = str(error.filename), os.path.dirname(source)
        if error.filename and (name.startswith(home) or not os.path.isabs(name)):
            cure = "a recipe runs from a copy, so name the file in FILE_OPTIONS"
            raise Untestable(f"the recipe does not find {os.path.basename(name)}; {cure}") from None
        raise
    if not os.path.exists(path):
        raise StageFailed("NoModel", "the recipe's export() returned without writing the model")

    example, forward = _unpack(returned)
    graph = onnx.load(path, load_external_data=False).graph
    try:
        to_try = cases.write(task, graph, example)
    except Untestable as error:  # The export itself went well.
        task.details["no_inputs"], to_try = str(error), []
    task.details["has_forward"] = forward is not None
    for number, case in enumerate(to_try):
        if forward is None:
            break
        if case.expected is not None:
            continue
        try:
            outputs = forward(case.values)
        except Exception as error:
            traceback.print_exc()
            task.notes.append(
                f"the recipe's function raised {type(error).__name__} on a set of inputs, for which the "
                "reference is the unsimplified model instead; see export's log"
            )
            continue
        outputs = _arrays(outputs, "the outputs of the recipe's function")
        tensors.save(task.output(f"framework{number}", tensors.FILENAME), outputs)


def _unpack(returned: Any) -> Tuple[Optional[Dict[str, Any]], Any]:
    """A mistake in what the recipe returns is no failure of the packages."""
    if returned is None:
        return None, None
    pair = isinstance(returned, (tuple, list)) and len(returned) == 2
    if not pair or not (returned[1] is None or callable(returned[1])):
        raise Untestable("the recipe's export() must return None, or a pair: example inputs and a function")
    example, forward = returned
    return None if example is None else _arrays(example, "the recipe's example inputs"), forward


def _arrays(values: Any, what: str) -> Dict[str, Any]:
    def convert(value: Any) -> Any:
        if isinstance(value, list) and value and all(hasattr(item, "shape") for item in value):
            return [convert(item) for item in value]  # An ONNX sequence.
        array = np.asarray(value)
        if array.dtype.kind == "O" and not all(isinstance(x, (str, bytes)) for x in array.flat):
            raise TypeError(f"one is a {type(value).__name__}")
        return array

    try:
        if not isinstance(values, Mapping):
            raise TypeError(f"they are a {type(values).__name__}")
        return {str(name): convert(value) for name, value in values.items()}
    except (TypeError, ValueError, RuntimeError) as error:
        raise Untestable(f"{what} must be a dict of numpy arrays by name: {error}") from None


def _import(path: str) -> Any:
    sys.path.append(os.path.dirname(path))
    spec = importlib.util.spec_from_file_location("recipe", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules["recipe"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
