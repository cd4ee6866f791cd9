"""Record which modules a step really imported, whatever the installed metadata claims."""

import sys
from typing import Dict

_WATCHED = (
    "numpy", "google.protobuf", "onnx", "onnxruntime", "onnxsim", "onnxslim", "onnxoptimizer",
    "polygraphy", "tensorrt", "tensorrt_bindings", "tensorrt_rtx", "tensorrt_rtx_bindings",
    "torch", "torchvision", "mmdet", "mmdeploy",
)  # fmt: skip


def modules() -> Dict[str, Dict[str, str]]:
    found = {}
    for name in _WATCHED:
        module = sys.modules.get(name)
        if module is None:
            continue
        # onnxsim 0.6.5 and later put a "v" in front.
        version = str(getattr(module, "__version__", "")).lstrip("v")
        found[name] = {"version": version, "path": str(getattr(module, "__file__", None) or "")}
        if name == "onnxruntime":  # Several distributions write this import; each build knows its own.
            build = sys.modules.get("onnxruntime.capi.build_and_package_info")
            found[name]["built_as"] = str(getattr(build, "package_name", ""))
    return found
