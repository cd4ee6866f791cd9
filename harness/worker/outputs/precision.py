"""The lowest precision that a graph computes in. Weights that are only stored as float16 do not count."""

import re
from typing import Any, Dict, Iterator

FULL = "float32"
ORDER = (FULL, "float16", "bfloat16", "int8")
"""From the finest to the coarsest. int8 stands for every quantised type."""
QUANTISED_OPERATORS = (
    r"QLinear[A-Z]\w+|(?:MatMul|Conv)Integer\w*|DynamicQuantize(?:MatMul|LSTM)|MatMulNBits|MatMulBnb4"
    r"|QGemm|QAttention|QOrdered\w+|QEmbedLayerNormalization"
)
_NARROW = {10: "float16", 16: "bfloat16"}
_ONLY_MOVE = (
    "Identity", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Gather", "Slice", "Concat",
    "Expand",
)  # fmt: skip
_DO_NOT_COMPUTE = ("Cast", "CastLike", "Shape", "Size")


def of_graph(graph: Any) -> str:
    return coarsest(FULL, *_computed_in(graph, {}))


def coarsest(*names: str) -> str:
    return max(names, key=ORDER.index)


def _computed_in(graph: Any, outer: Dict[str, str]) -> Iterator[str]:
    types = {value.name: value.type.tensor_type.elem_type for value in graph.input}
    types.update((tensor.name, tensor.data_type) for tensor in graph.initializer)
    narrow = {**outer, **{name: _NARROW[kind] for name, kind in types.items() if kind in _NARROW}}
    for node in graph.node:
        taken = [narrow[name] for name in node.input if name in narrow]
        made = _made_by(node) or (taken[0] if taken and node.op_type in _ONLY_MOVE else "")
        if made:
            narrow.update(dict.fromkeys(node.output, made))
        elif node.op_type not in _DO_NOT_COMPUTE:
            yield from taken
        if re.fullmatch(QUANTISED_OPERATORS, node.op_type):
            yield "int8"
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _computed_in(attribute.g, narrow)


def _made_by(node: Any) -> str:
    if node.op_type == "DequantizeLinear":  # A runtime fuses it with what follows, into integer arithmetic.
        return "int8"
    if node.op_type == "Cast":
        return next((_NARROW.get(x.i, "") for x in node.attribute if x.name == "to"), "")
    if node.op_type == "Constant" and node.attribute:
        return _NARROW.get(node.attribute[0].t.data_type, "")
    return ""
