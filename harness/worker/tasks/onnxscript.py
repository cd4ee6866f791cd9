"""onnxscript's optimiser."""

import inspect

import onnxscript

from ..protocol import Task
from ..tools import keywords, model_files


def onnxscript_optimize(task: Task) -> None:
    try:
        from onnxscript import optimizer
    except ImportError as error:
        if error.name != onnxscript.__name__:
            raise
        raise keywords.lacks("onnxscript", "optimizer") from None
    # Some releases take any keyword, and then hand it on to another function or ignore it.
    behind = getattr(optimizer, "legacy_optimizer", None)
    named = inspect.signature(behind.optimize if behind else optimizer.optimize).parameters
    for name in task.options:
        if name not in named:
            raise keywords.lacks("onnxscript", "option " + name)
    model_files.write(task, optimizer.optimize(model_files.read(task), **task.options))


simplify = onnxscript_optimize
