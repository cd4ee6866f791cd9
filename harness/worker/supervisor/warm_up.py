"""Do a tool's costly first-use work in the supervisor, so that its steps inherit the result."""

import encodings.cp437  # noqa: F401  # zipfile imports it when it first reads tensors.

_ON_THE_PROCESSOR = {"CPUExecutionProvider", "AzureExecutionProvider"}


def first_use(module: str) -> None:
    if module == "onnxruntime":
        _first_session()


def _first_session() -> None:
    """A process's first session registers every operator, which takes longer than loading a small model."""
    import onnxruntime

    from ..tasks.onnxruntime import TRIVIAL_MODEL

    # A build for a device might open it, and a fork would inherit that.
    if set(onnxruntime.get_available_providers()) <= _ON_THE_PROCESSOR:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        onnxruntime.InferenceSession(TRIVIAL_MODEL, options, providers=["CPUExecutionProvider"])
