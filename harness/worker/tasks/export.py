"""Run a recipe: write its model, the inputs to try, and the framework's own outputs."""

import importlib.util
import os
import sys
import traceback
from typing import Any

import numpy as np
import onnx

from .. import cases, tensors
from ..protocol import Failure, Task, Untestable


def export(task: Task) -> None:
    task.prepare()
    recipe = _import(task.inputs["recipe"])
    task.begin()
    options = dict(task.options["recipe"])
    for name, path in task.inputs.items():
        if name.startswith("option:"):
            options[name[len("option:") :]] = path
    path = task.output("model", "model.onnx")
    try:
        example, forward = recipe.export(path, **options) or (None, None)
    except FileNotFoundError as error:
        name, home = str(error.filename), os.path.dirname(task.inputs["recipe"])
        if error.filename and (name.startswith(home) or not os.path.isabs(name)):
            cure = "a recipe runs from a copy, so name the file in FILE_OPTIONS"
            raise Untestable(f"the recipe does not find {os.path.basename(name)}; {cure}") from None
        raise
    if not os.path.exists(path):
        raise Failure("NoModel", "the recipe's export() returned without writing the model")

    graph = onnx.load(path, load_external_data=False).graph
    if example is not None:
        example = {name: np.asarray(value) for name, value in example.items()}
    try:
        to_try = cases.write(task, graph, example)
    except Untestable as error:  # The export itself went well.
        task.details["no_inputs"], to_try = str(error), []
    for number, case in enumerate(to_try):
        if forward is None:
            break
        if number == 0 and "expected" in task.inputs:
            continue
        try:
            outputs = forward(case.values)
        except Exception:
            traceback.print_exc()
            task.notes.append("the framework could not run one set of inputs; see export's log")
            continue
        tensors.save(task.output(f"framework{number}", tensors.FILENAME), outputs)


def _import(path: str) -> Any:
    sys.dont_write_bytecode = True  # The recipe's folder is an artefact, and must stay as it is.
    sys.path.append(os.path.dirname(path))
    spec = importlib.util.spec_from_file_location("recipe", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules["recipe"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.dont_write_bytecode = False
    return module
