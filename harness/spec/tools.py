"""The packages that can take a stage. A new one is a file in `worker/tasks` and a line here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tool:
    name: str
    """The worker's task module; for a runtime, also the `runtime` of its cells."""
    options: frozenset[str]
    needs: tuple[str, ...] = ()
    """What must be installed beside it, whether or not it says so."""
    lists_passes: bool = False


_SKIPS = frozenset({"skip_constant_folding", "skip_shape_inference"})
_ONNXSIM = Tool(
    "onnxsim",
    _SKIPS | {"skipped_optimizers", "perform_optimization"},
    ("onnx", "onnxruntime"),
    lists_passes=True,
)
_ONNXRUNTIME = Tool(
    "onnxruntime", frozenset({"optimization", "disabled_optimizers", "providers"}), lists_passes=True
)
_TENSORRT = Tool("tensorrt", frozenset({"profile", "workspace", "precision"}))

SIMPLIFIERS = {
    "onnxsim": _ONNXSIM,
    "onnx-simplifier": _ONNXSIM,
    "onnxslim": Tool("onnxslim", _SKIPS, ("onnx", "onnxruntime")),
    "onnxoptimizer": Tool("onnxoptimizer", frozenset({"skipped_optimizers"}), ("onnx",), True),
    "polygraphy": Tool(
        "polygraphy", frozenset({"skip_shape_inference"}), ("onnx", "onnxruntime", "onnx-graphsurgeon")
    ),
}
RUNTIMES = {
    "onnxruntime": _ONNXRUNTIME,
    **{f"onnxruntime-{x}": _ONNXRUNTIME for x in ("gpu", "directml", "openvino", "training", "qnn", "rocm")},
    "ort-nightly": _ONNXRUNTIME,
    "tensorrt": _TENSORRT,
    **{f"tensorrt-{x}": _TENSORRT for x in ("cu11", "cu12", "cu13", "rtx", "rtx-cu12", "rtx-cu13")},
}
UNDER_TEST = frozenset({"onnx", *SIMPLIFIERS, *RUNTIMES})


def wheel_stems(package: str) -> tuple[str, ...]:
    """From 8.6.1, TensorRT is a source stub that pulls in STEM-bindings and STEM-libs."""
    if RUNTIMES.get(package) is not _TENSORRT:
        return ()
    return (package,) if "-cu" in package else (f"{package}-cu12", package)


def is_part(package: str) -> bool:
    """Whether it is one of those wheels, which only move with their stub."""
    stem, _, ending = package.rpartition("-")
    return ending in ("bindings", "libs") and bool(wheel_stems(stem))


def is_onnxsim(package: str) -> bool:
    return SIMPLIFIERS.get(package) is _ONNXSIM


def is_onnxruntime(package: str) -> bool:
    return RUNTIMES.get(package) is _ONNXRUNTIME
