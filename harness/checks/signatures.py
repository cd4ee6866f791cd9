"""Identify a failure across models and releases."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from harness.results.format import CHANGED_OUTPUT, LEFT_OUT
from harness.stages import registry
from harness.words import headline

_OPERATORS = (
    r"\bOp \((\w+)\)",
    r"op_type: ?(\w+)",
    r"while running (\w+) node",
    r"OpType: (\w+)",
    r"\bOptype \((\w+)\)",
    r"\boperator \((\w+)\)",
    r"No Op registered for (\w+)",
    r"implementation for (\w+)\(",
    r"\bNode \[(\w+)(?:@[\w.]*)?\]:",
)
_NODES = (
    r"\bNode \(([^)]*)\) Op",
    r"node name: ([^)]*)\)",
    r"\bName: ?'([^']*)'",
    r"\bNode:(\S+)",
    r"\bNode \[[\w@.]+\]:\((?:onnx_node\w*!)?([^)]*)\)",
    r"\bin node \(([^)]*)\)",
    r"\bnode with name '([^']*)'",
    r"\b[Nn]ame: (\S*) OpType",
)
_PLACES = (
    # What only says where the model or the source code lay.
    (r"Load model from .*? failed:", ""),
    (r"\S+\.(?:cc|cpp|h|hpp|cu):\d+ .*? was false\.", ""),
    (
        r"\S+\.(?:cc|cpp|h|hpp|cu):\d+ (?:[\w:<>,&* ]+\([^()]*(?:\([^()]*\)[^()]*)*\)(?: const)?(?: "
        r"\[with [^\]]*\])?)",
        "",
    ),
    (r" in function '[^']*'", ""),
    (
        r"(?:Exception from |Check '.*?' failed at |, file |(?<!\S))"
        r"\S+\.(?:cc|cpp|h|hpp|cu)(?::\d+|, line \d+):*",
        "",
    ),
)
_VARIABLE = (
    *_PLACES,
    # Names of nodes and tensors.
    (r"\bNode \(.*?\) Op", "Node Op"),
    (r"\bNode \[(\w+)(?:@[\w.]*)?\]:\([^)]*\)", r"Node \1"),
    (r", node name: [^)]*\)", ")"),
    (r"\b(Node|Output|Input):\S*", r"\1"),
    (r"\b(node|input|output|parameter|arg) \([^)]*\)", r"\1"),
    (r"\b[Nn]ame: \S* OpType", "OpType"),
    # A name from the code stays, since two missing attributes are two bugs.
    (r"\b(no attribute|module named|import name|keyword argument) '([\w.]+)'", r"\1 \2"),
    (r"\bname '(\w+)' is not defined", r"name \1 is not defined"),
    (r"(?<!\w)'[^']*'|\"[^\"]*\"", "'…'"),
    # Paths, addresses, numbers, and lists of any length.
    (r"(?:[A-Za-z]:|[\w.~-]*)(?:[/\\][\w.+@:-]+)+", "…"),
    (r"\b0x[0-9a-fA-F]+|(?<![A-Za-z\d])-?\d+(?:\.\d+)*(?:[eE][-+]?\d+)?|\b(?:nan|inf)\b", "#"),
    (r"[\[({](?:\s*(?:#|'…'|\?),?)*\s*[\])}]", "[…]"),
    (r"(?m)^[> ]+", ""),
    (r"\s+", " "),
)


def _first(patterns: tuple[str, ...], message: str) -> str | None:
    found = [match for pattern in patterns if (match := re.search(pattern, message))]
    return min(found, key=lambda match: match.start())[1] if found else None


def node_in(message: str) -> str | None:
    return _first(_NODES, message) or None


def operator_in(message: str) -> str | None:
    """For a model's own function, it lacks the number that the exporter has given that."""
    found = _first(_OPERATORS, message)
    return found and re.sub(r"(_\d+)+$", "", found)


def readable(message: str) -> str:
    """The root cause, without the places in a package's source and without onnxruntime's error code."""
    words = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : ", "", headline(message))
    for pattern, _ in _PLACES:
        words = re.sub(pattern, " ", words)
    return " ".join(words.split())


def signature(stage: str, kind: str, message: str, operator: str | None = None) -> str:
    """The stage, the kind of error, the operator, and the message without what varies."""
    words = headline(message).removeprefix(f"{kind}:")
    if kind == "OutputValues":  # Whether there is a difference to give depends on the type.
        words = re.sub(r" \(max abs diff.*", "", words)
    return " | ".join((stage, kind, operator or operator_in(message) or "-", plain(words)[:300]))


@functools.lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """The text without node names, numbers, paths and addresses."""
    for pattern, replacement in _VARIABLE:
        text = re.sub(pattern, replacement, text)
    return text.strip()


@dataclass(frozen=True)
class Failure:
    """How one stage failed, for one set of inputs. The message begins with the root cause."""

    stage: str
    kind: str
    """The exception's class, or a word such as Crash or Timeout."""
    signature: str
    message: str
    case: str = ""
    at_import: bool = False
    """The stage's tool did not import, so the stage is N/A."""
    line: str = field(default="", compare=False)
    """The line of the user's own code that fails."""

    @property
    def is_of_command(self) -> bool:
        return self.stage == registry.TEST.name

    @property
    def is_timing(self) -> bool:
        """Whether it is a worse result at benchmark, which needs the machine to itself to be measured."""
        return self.stage == registry.BENCHMARK.name

    @property
    def is_relative(self) -> bool:
        """Whether it is a failure only by comparison with a cell that passed, as a skipped test is."""
        return self.kind in (LEFT_OUT, CHANGED_OUTPUT)

    def same_as(self, other: "Failure") -> bool:
        """Whether both are one bug. A later release may add sentences to a message, or quote it."""
        if self.signature == other.signature:
            return True
        if self.stage != other.stage or operator_in(self.message) != operator_in(other.message):
            return False
        if self.case != other.case and self.kind in ("AssertionError", CHANGED_OUTPUT):
            return False
        return _extends(*sorted((_clauses(self.message), _clauses(other.message)), key=len))


def kinds(failures: Iterable[Failure]) -> dict[str, str]:
    """For each signature, the one that stands for its bug: that of the shortest message."""
    distinct = {failure.signature: failure for failure in failures}
    shortest: list[Failure] = []
    found = {}
    for failure in sorted(distinct.values(), key=lambda x: len(_clauses(x.message))):
        first = next((x for x in shortest if x.same_as(failure)), None)
        shortest += [] if first else [failure]
        found[failure.signature] = (first or failure).signature
    return found


@functools.lru_cache(maxsize=4096)
def _clauses(message: str) -> tuple[str, ...]:
    """The sentences and clauses of the root cause. For an exception, the first is its class."""
    return tuple(
        filter(None, (part.strip() for part in re.split(r"[.!?;:](?:\s|$)", plain(headline(message)))))
    )


def _extends(short: tuple[str, ...], long: tuple[str, ...]) -> bool:
    words = short[1:]
    if not words or len(short) == len(long):  # A class alone, such as AssertionError, identifies no bug.
        return bool(words) and short == long
    if short[0] != long[0]:
        return long[-len(words) :] == words
    return any(long[at : at + len(words)] == words for at in range(1, len(long)))
