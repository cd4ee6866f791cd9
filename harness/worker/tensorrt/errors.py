"""Tell TensorRT's complaints about a model from those about the machine.

With a GPU, load first builds a trivial network. After a failure that the machine may have caused, that
network is also run, in a new process, and the failure is NG only if it passes.
"""

import re
from typing import Callable, Collection, List, NamedTuple, Optional

from ..protocol import MachineFault, StageFailed, Untestable

NO_MEMORY = re.compile(
    r"out ?of ?memory|insufficient (memory|workspace)|memory is insufficient|could not be allocated"
    r"|ALLOC_FAILED",
    re.IGNORECASE,
)
# An assertion names its source file, such as cudnnBuilder2.cpp, which says nothing of the machine.
_MACHINE = re.compile(r"(cuda|cudnn|cublas)(?![\w/]*\.cpp)|nvml|\bgpu\b|driver|no device", re.IGNORECASE)
# Errors of shapes and of the network's definition, whatever words the nodes' names hold.
_MODEL = re.compile(r"Error Code 4:(?! Internal Error \(Could not find any implementation)")
# CUDA's words for a kernel that has a bug.
_BAD_KERNEL = re.compile("illegal memory access|illegal instruction|misaligned address")
# Without a GPU the builder lacks kernels for some layers, and calls that an internal error.
_NO_KERNEL = re.compile(r"Error Code \d+: Internal Error|no runners|not find any implementation")
_PLUGIN = re.compile(r"plugin.{0,60}not found|not find plugin|getPluginCreator", re.IGNORECASE)
# From 7.1, the parser looks for a plugin of an operator's name if it does not know the operator.
_UNKNOWN_OPERATOR = re.compile("Plugin not found, are the plugin name")
_PLUGIN_NAME = re.compile(r"not find plugin:? (\w+)")
# What only introduces another error, or follows from it.
_ECHO = re.compile(r"^Invalid Node -|Assertion \w+ != nullptr failed|Network validation failed")


class Complaint(NamedTuple):
    text: str
    node: Optional[str] = None
    operator: Optional[str] = None

    def as_failure(self, kind: str) -> StageFailed:
        place = f"Node ({self.node}) Op ({self.operator}): " if self.operator else ""
        return StageFailed(kind, place + self.text, self.operator, self.node)


def unsupported_operator(
    complaints: List[Complaint], logged: str, standard: Collection[str]
) -> Optional[StageFailed]:
    """The failure, if the parser's missing plugin is really an operator of the ONNX standard."""
    named = _PLUGIN_NAME.search(logged)
    for text, node, operator in complaints:
        # For a node in a subgraph, 7 and 8 name the If or the Loop around it.
        missing = named.group(1) if named else None if operator in ("If", "Loop", "Scan") else operator
        if _UNKNOWN_OPERATOR.search(text) and missing and missing in standard:
            words = f"this TensorRT does not support the operator {missing}: {text.splitlines()[0]}"
            return Complaint(words, node or "unnamed", missing).as_failure("ParseError")
    return None


def verdict(
    kind: str, complaints: List[Complaint], gpu_fault: Optional[Callable[[], Optional[str]]]
) -> Exception:
    """`gpu_fault` tries a trivial network and says why that fails, if it does. It is None without a GPU."""
    lines = [x._replace(text=line.strip()) for x in complaints for line in x.text.splitlines()]
    causes = [x for x in lines if x.text and not _ECHO.search(x.text)]
    definite = [x for x in causes if _MODEL.search(x.text) and not _PLUGIN.search(x.text)]
    short = next((x for x in causes if NO_MEMORY.search(x.text)), None)
    if short and not definite:
        cure = "free the GPU's memory, or change load.workspace"
        return MachineFault(f"TensorRT ran out of memory; {cure}: {short.text}")
    if not gpu_fault:
        return _without_a_gpu(kind, causes, definite)
    return _with_a_gpu(kind, lines, causes, definite, gpu_fault)


def _with_a_gpu(
    kind: str,
    lines: List[Complaint],
    causes: List[Complaint],
    definite: List[Complaint],
    gpu_fault: Callable[[], Optional[str]],
) -> Exception:
    from_cuda = [x for x in causes if _MACHINE.search(x.text) or _BAD_KERNEL.search(x.text)]
    if definite or (kind == "ParseError" and not from_cuda):
        others = [x for x in causes if x in definite or not (x in from_cuda or NO_MEMORY.search(x.text))]
        return _of_the_model(kind, others or lines)
    return _after_self_test(kind, causes or lines, from_cuda, gpu_fault())


def _after_self_test(
    kind: str, causes: List[Complaint], from_cuda: List[Complaint], fault: Optional[str]
) -> Exception:
    if fault:
        return MachineFault(f"the GPU fails on a trivial network too; check it, and run again: {fault}")
    bad_kernel = next((x for x in from_cuda if _BAD_KERNEL.search(x.text)), None)
    if bad_kernel:
        return bad_kernel.as_failure(kind)
    if from_cuda:  # The errors after such a one follow from it, whatever they say.
        return MachineFault(f"TensorRT could not use the GPU; run it again: {from_cuda[0].text}")
    return _of_the_model(kind, causes)


def _without_a_gpu(kind: str, causes: List[Complaint], definite: List[Complaint]) -> Exception:
    """Without a GPU, CUDA always logs errors, so only a line about the model makes the step NG."""
    own = [x for x in causes if x in definite or not (_MACHINE.search(x.text) or _NO_KERNEL.search(x.text))]
    if own:
        return _of_the_model(kind, own)
    said = f": {causes[-1].text}" if causes else ""
    return Untestable(f"TensorRT needs a GPU for this model; run it on a machine with one{said}")


def _of_the_model(kind: str, causes: List[Complaint]) -> Exception:
    own = next((x for x in causes if not _PLUGIN.search(x.text)), None)
    if own:
        return own.as_failure(kind)
    if not causes:
        return StageFailed(kind, "TensorRT failed without giving a reason; see the log")
    which = f" for {causes[0].operator}" if causes[0].operator else ""
    cure = "use a build or an image that has it, on a machine with a GPU"
    return Untestable(f"TensorRT lacks a plugin{which}; {cure}: {causes[0].text}")
