"""Tell TensorRT's complaints about a model from those about the machine."""

import re
from typing import List, NamedTuple, Optional

from .protocol import Failure, Untestable

_MACHINE = re.compile(
    r"cuda|cudnn|cublas|nvml|\bgpu\b|driver|no device|device (count|memory|propert)|out of memory|Error Code 6:",
    re.IGNORECASE,
)
_PLUGIN = re.compile(
    r"plugin.{0,60}(not|n't) (be )?found|(not|n't) find plugin|getPluginCreator|plugin registry",
    re.IGNORECASE,
)
# What only follows from an earlier error.
_ECHO = re.compile(
    r"Assertion (engine|plan|serialized\w*) != nullptr|Network (validation failed|must have at least one output)"
)


class Complaint(NamedTuple):
    text: str
    node: Optional[str] = None
    operator: Optional[str] = None


def verdict(kind: str, complaints: List[Complaint], has_gpu: bool) -> Exception:
    """One complaint about the model makes it NG, whatever else is said about CUDA."""
    causes = [x for x in complaints if not _ECHO.search(x.text)]
    for complaint in causes:
        if not _MACHINE.search(complaint.text) and not _PLUGIN.search(complaint.text):
            place = f"Node ({complaint.node}) Op ({complaint.operator}): " if complaint.operator else ""
            return Failure(kind, place + complaint.text, complaint.operator, complaint.node)
    plugin = next((x for x in causes if _PLUGIN.search(x.text)), None)
    if plugin:
        which = f" for {plugin.operator}" if plugin.operator else ""
        return Untestable(
            f"TensorRT lacks a plugin{which}; use a build or an image that has it: {plugin.text}"
        )
    if causes or not has_gpu:
        said = f": {causes[-1].text}" if causes else ""
        need = (
            "could not use the GPU; check its driver and memory"
            if has_gpu
            else "needs a GPU for this model; run it on a machine with one"
        )
        return Untestable(f"TensorRT {need}{said}")
    return Failure(kind, "TensorRT failed without giving a reason; see the log")
