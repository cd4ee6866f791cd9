"""A plain loop over generated graphs, without onnx-matrix: scan.py TOOL FOLDER…

It prints a line of JSON for each graph that the installed TOOL gets wrong, and then "done".
"""

import contextlib
import importlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

TOOL, *FOLDERS = sys.argv[1:]
_CALLS: dict[str, Callable[[Any, Any], Any]] = {
    "onnxsim": lambda tool, model: tool.simplify(model)[0],
    "onnxslim": lambda tool, model: tool.slim(model),
    "onnxscript.optimizer": lambda tool, model: tool.optimize(model),
}


def check(folder: Path) -> None:
    model, options = (folder / "model.onnx").read_bytes(), onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    if TOOL in _CALLS:
        parsed = sys.modules["onnx"].load_from_string(model)
        model = _CALLS[TOOL](sys.modules[TOOL], parsed).SerializeToString()
    expected = dict(np.load(folder / "expected.npz"))
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    outputs = session.run(list(expected), dict(np.load(folder / "inputs.npz")))
    for output, right in zip(outputs, expected.values(), strict=True):
        assert output.shape == right.shape, "a wrong shape"
        assert np.allclose(output, right, rtol=1e-2, atol=1e-3), "wrong values"


def main() -> None:
    """A child takes the graphs in turn. If it crashes, the next child begins behind that graph."""
    importlib.import_module(TOOL)
    report, waiting = os.fdopen(os.dup(1), "w", buffering=1), list(map(Path, FOLDERS))
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    while waiting:
        reading, writing = os.pipe()
        if not (child := os.fork()):
            for folder in waiting:
                try:
                    check(folder)
                except Exception as error:
                    print(json.dumps([folder.name, f"{type(error).__name__}: {error}"]), file=report)
                os.write(writing, b".")
            os._exit(0)
        os.close(writing)
        with os.fdopen(reading) as finished:
            del waiting[: len(finished.read())]
        os.waitpid(child, 0)
        with contextlib.suppress(IndexError):
            print(json.dumps([waiting.pop(0).name, "a crash"]), file=report)
    print("done", file=report)


main()
