"""Tell TensorRT's complaints about a model from those about the machine."""

import re
from typing import List, NamedTuple, Optional

from .protocol import Failure, Untestable

_MACHINE = re.compile(r"cuda|cudnn|cublas|nvml|\bgpu\b|driver|no device|out of memory", re.IGNORECASE)
# Errors of shapes and of the network's definition, whatever words the nodes' names hold.
_MODEL = re.compile(r"Error Code 4:")
# Without a GPU the builder lacks kernels for some layers, and calls that an internal error.
_NO_KERNEL = re.compile(r"Error Code \d+: Internal Error|no runners|not find any implementation")
_PLUGIN = re.compile(r"plugin.{0,60}not found|not find plugin|getPluginCreator", re.IGNORECASE)
# What only introduces another error, or follows from it.
_ECHO = re.compile(r"^Invalid Node -|Assertion \w+ != nullptr failed|Network validation failed")


class Complaint(NamedTuple):
    text: str
    node: Optional[str] = None
    operator: Optional[str] = None


def verdict(kind: str, complaints: List[Complaint], has_gpu: bool) -> Exception:
    """One line about the model makes it NG, whatever else is said about CUDA."""
    lines = [x._replace(text=line.strip()) for x in complaints for line in x.text.splitlines()]
    causes = [x for x in lines if x.text and not _ECHO.search(x.text)]
    for text, node, operator in causes:
        elsewhere = _MACHINE.search(text) or (not has_gpu and _NO_KERNEL.search(text))
        if not _PLUGIN.search(text) and (_MODEL.search(text) or not elsewhere):
            return Failure(
                kind, (f"Node ({node}) Op ({operator}): " if operator else "") + text, operator, node
            )
    return _without_a_model_error(kind, causes, lines, has_gpu)


def _without_a_model_error(
    kind: str, causes: List[Complaint], lines: List[Complaint], has_gpu: bool
) -> Exception:
    plugin = next((x for x in causes if _PLUGIN.search(x.text)), None)
    if plugin:
        which = f" for {plugin.operator}" if plugin.operator else ""
        cure = "use a build or an image that has it, on a machine with a GPU"
        return Untestable(f"TensorRT lacks a plugin{which}; {cure}: {plugin.text}")
    said = f": {causes[-1].text}" if causes else ""
    if not has_gpu:
        return Untestable(f"TensorRT needs a GPU for this model; run it on a machine with one{said}")
    if causes:
        return Untestable(f"TensorRT could not use the GPU; check its driver and memory{said}")
    return Failure(kind, lines[0].text if lines else "TensorRT failed without giving a reason; see the log")
