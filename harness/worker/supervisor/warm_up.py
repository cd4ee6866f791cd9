"""Do a tool's costly first-use work in the supervisor, so that its steps inherit the result."""

import encodings.cp437  # noqa: F401  # zipfile imports it when it first reads tensors.
import gc
import os
import signal
import sys
import tempfile

from ..protocol import Task
from ..tools.trivial import TRIVIAL_MODEL
from . import step

_SIMPLIFIERS = ("onnxsim", "onnxslim", "onnxscript", "onnxoptimizer")
_REHEARSAL_SECONDS = 10
_ON_THE_PROCESSOR = {"CPUExecutionProvider", "AzureExecutionProvider"}


def first_use(module: str) -> None:
    if module == "onnxruntime":
        _first_session()


def _first_session() -> None:
    """A process's first session registers every operator, which takes longer than loading a small model."""
    import onnxruntime

    # A build for a device might open it, and a fork would inherit that.
    if set(onnxruntime.get_available_providers()) <= _ON_THE_PROCESSOR:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        onnxruntime.InferenceSession(TRIVIAL_MODEL, options, providers=["CPUExecutionProvider"])


def for_many_steps(module: str) -> None:
    """A simplifier's first call takes several times as long as a small model's work, so make that call now.

    A fork tries it first, since a crash, a hang or a new thread must not happen in the supervisor.
    """
    if module not in _SIMPLIFIERS:
        return
    pid = os.fork()
    if pid == 0:
        try:
            signal.alarm(_REHEARSAL_SECONDS)
            _simplify_a_trivial_model(module)
            os._exit(len(os.listdir("/proc/self/task")) != 1)
        finally:
            os._exit(1)
    if os.waitpid(pid, 0)[1] == 0:
        _simplify_a_trivial_model(module)
        getattr(gc, "freeze", gc.collect)()


def _simplify_a_trivial_model(module: str) -> None:
    if "onnxruntime" in sys.modules:  # The simplifier folds constants with it.
        _first_session()
    with tempfile.TemporaryDirectory() as work:
        with open(os.path.join(work, "model.onnx"), "wb") as file:
            file.write(TRIVIAL_MODEL)
        step.load(module).simplify(Task(work, {"inputs": {"model": file.name}, "options": {}}))
