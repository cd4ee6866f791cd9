"""Identify a failure across models and releases."""

import re

_OPERATORS = (
    r"\bOp \((\w+)\)",
    r"op_type: ?(\w+)",
    r"while running (\w+) node",
    r"OpType: (\w+)",
    r"\bOptype \((\w+)\)",
    r"\boperator \((\w+)\)",
    r"No Op registered for (\w+)",
    r"implementation for (\w+)\(",
)
_NODES = (
    r"\bNode \(([^)]*)\) Op",
    r"node name: ([^)]*)\)",
    r"\bName: ?'([^']*)'",
    r"\bNode:(\S+)",
    r"\bin node \(([^)]*)\)",
    r"\bnode with name '([^']*)'",
    r"\b[Nn]ame: (\S*) OpType",
)
_VARIABLE = (
    # What only says where the model or the source code lay.
    (r"Load model from .*? failed:", ""),
    (r"\S+\.(?:cc|cpp|h|hpp|cu):\d+ .*? was false\.", ""),
    (
        r"\S+\.(?:cc|cpp|h|hpp|cu):\d+ (?:[\w:<>,&* ]+\([^()]*(?:\([^()]*\)[^()]*)*\)(?: const)?(?: "
        r"\[with [^\]]*\])?)",
        "",
    ),
    # Names of nodes and tensors.
    (r"\bNode \(.*?\) Op", "Node Op"),
    (r", node name: [^)]*\)", ")"),
    (r"\b(Node|Output|Input):\S*", r"\1"),
    (r"\b(node|input|output|parameter|arg) \([^)]*\)", r"\1"),
    (r"\b[Nn]ame: \S* OpType", "OpType"),
    (r"(?<!\w)'[^']*'|\"[^\"]*\"", "'…'"),
    # Paths, addresses, numbers, and lists of any length.
    (r"(?:[A-Za-z]:|[\w.~-]*)(?:[/\\][\w.+@:-]+)+", "…"),
    (r"\b0x[0-9a-fA-F]+|(?<![A-Za-z\d])-?\d+(?:\.\d+)*(?:[eE][-+]?\d+)?|\b(?:nan|inf)\b", "#"),
    (r"[\[({](?:\s*(?:#|'…'|\?),?)*\s*[\])}]", "[…]"),
    (r"\s+", " "),
)


def _first(patterns: tuple[str, ...], message: str) -> str | None:
    found = [match for pattern in patterns if (match := re.search(pattern, message))]
    return min(found, key=lambda match: match.start())[1] if found else None


def node_in(message: str) -> str | None:
    return _first(_NODES, message) or None


def operator_in(message: str) -> str | None:
    return _first(_OPERATORS, message)


def headline(message: str) -> str:
    """The first line, or the first two where the first only introduces the second."""
    lines = [line.strip() for line in message.splitlines() if line.strip()] or [""]
    return " ".join(lines[:2]) if lines[0].endswith(":") else lines[0]


def signature(stage: str, kind: str, message: str, operator: str | None = None) -> str:
    """The stage, the kind of error, the operator, and the message without what varies."""
    words = headline(message).removeprefix(f"{kind}:")
    if kind == "OutputValues":  # Whether there is a difference to give depends on the type.
        words = re.sub(r" \(max abs diff.*", "", words)
    return " | ".join((stage, kind, operator or operator_in(message) or "-", plain(words)[:300]))


def plain(text: str) -> str:
    """Without node names, numbers, paths and addresses."""
    for pattern, replacement in _VARIABLE:
        text = re.sub(pattern, replacement, text)
    return text.strip()
