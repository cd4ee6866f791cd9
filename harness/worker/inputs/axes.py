"""The dynamic axes of a model's inputs, and the sizes to give them."""

import re
from typing import Any, Dict, Iterator, List, Optional, Set

import numpy as np

from ..protocol import Untestable
from . import feeds

Shapes = Dict[str, List[int]]
Sizes = Dict[str, int]

_BATCHES = (2, 3, 4, 8)
_IMAGE_SIDES = (256, 64, 48, 32, 128, 320, 384, 448, 512, 640, 28, 1024)
_LENGTHS = (64, 512, 128, 256, 1024, 32, 8, 4, 3, 2, 1, 77, 3000, 16000)
_MOST_ELEMENTS = 1 << 24
_KEEP_THE_SHAPE = ("Cast", "Identity", "Add", "Sub", "Mul", "Div", "QuantizeLinear", "DequantizeLinear")


def dims(value: Any, in_order: bool = False) -> Optional[List[Any]]:
    """Sizes and symbols; None where not even the rank is declared.

    Unnamed axes of two inputs are taken to be the same if they have the same position, or, with
    `in_order`, if as many dynamic axes come before them.
    """
    declared = feeds.tensor_type(value.type)
    if not declared.HasField("shape"):
        return None
    found: List[Any] = []
    for axis, dim in enumerate(declared.shape.dim):
        fixed = dim.HasField("dim_value") and dim.dim_value >= 0
        number = sum(isinstance(x, str) for x in found) if in_order else axis
        found.append(dim.dim_value if fixed else _symbol(dim, number))
    return found


def _symbol(dim: Any, number: int) -> str:
    # Converters number unnamed axes one by one, though the inputs' batch axes must agree.
    unnamed = re.fullmatch(r"|\?|None|unk__\d+|.*_dynamic_axes_\d+|.*DynamicDimension\.\d+", dim.dim_param)
    return f"axis {number}" if unnamed else str(dim.dim_param)


def _terms(symbol: str) -> List[str]:
    """The parts of a symbol such as `past_length + 1`; none for a plain one."""
    return [term.strip() for term in symbol.split("+")] if "+" in symbol else []


def shapes_of(values: Dict[str, Any]) -> Shapes:
    """A sequence has the shape of its first item."""
    firsts = {name: value[:1] if isinstance(value, list) else [value] for name, value in values.items()}
    return {name: list(first[0].shape) if first else [0] for name, first in firsts.items()}


class DynamicAxes:
    def __init__(self, graph: Any, example: Optional[Dict[str, Any]] = None, in_order: bool = False) -> None:
        self.dims = {value.name: dims(value, in_order) for value in feeds.inputs_of(graph)}
        self._seen = shapes_of(example or {})
        self._by_weights = dict(self._sizes_by_weights(graph))

    def sizes_in(self, shapes: Shapes) -> Sizes:
        """The size of each plain symbol."""
        return {symbol: size for symbol, size in self._bind(shapes).items() if not _terms(symbol)}

    def shapes(self, sizes: Sizes, given: Optional[Shapes] = None) -> Shapes:
        """The shape of every input. A symbol that has no size yet gets a usual one."""
        given = given or {}
        sizes = {**self._by_weights, **self.sizes_in(self._seen), **self._bind(given), **sizes}

        def size_of(dim: Any, axis: int, declared: List[Any]) -> int:
            if isinstance(dim, int) or dim.isdigit():
                return int(dim)
            if dim not in sizes and _terms(dim):
                return sum(size_of(term, axis, declared) for term in _terms(dim))
            return sizes.setdefault(dim, _usual_size(dim, axis, declared))

        shapes = {}
        for name, declared in self.dims.items():
            if name in given:
                shapes[name] = given[name]
            elif declared is not None:
                shapes[name] = [size_of(dim, axis, declared) for axis, dim in enumerate(declared)]
            elif name in self._seen:
                shapes[name] = self._seen[name]
            else:
                raise Untestable(f"the input {name} declares no shape; give the model `shapes` or `inputs`")
        return shapes

    def not_meant_to_vary(self) -> Set[str]:
        """Exporters often declare an image's channels dynamic, or another axis that the weights fix."""
        return {*self._by_weights, *(symbol for symbol, size in self._usual().items() if size == 3)}

    def first_sizes(self) -> List[Sizes]:
        """Sizes for a model that does not take the usual ones, the likeliest first."""
        usual = {x: size for x, size in self._usual().items() if x not in self._by_weights}
        batches, channels, sides, lengths = ([x for x in usual if usual[x] == n] for n in (1, 3, 224, 16))
        found = [dict.fromkeys(sides, size) for size in _IMAGE_SIDES]
        found += [dict.fromkeys(lengths, size) for size in _LENGTHS]
        found += [dict.fromkeys(batches, size) for size in _BATCHES]
        found += [dict.fromkeys(channels, size) for size in (1, 4)]
        for group, ladder in ((sides, _IMAGE_SIDES[:4]), (lengths, (1, 32, 64))):
            found += [{symbol: size} for symbol in group[:4] if len(group) > 1 for size in ladder]
        return [sizes for sizes in found if sizes and self._is_small(sizes)]

    def other_sizes(self, sizes: Sizes, symbol: str) -> List[Sizes]:
        """Sizes that differ in `symbol`, for an axis that does not take twice its size."""
        size = sizes[symbol]
        near = (size + 32 if size >= 32 else 0, size + 1, size - 1, size + 2, size + 8, size // 2)
        found = [{symbol: other} for other in dict.fromkeys(near) if other > 0 and other != 2 * size]
        # Two axes may have to agree although their names differ, or one may be the sum of others.
        others = [other for other in sizes if other != symbol and other not in self.not_meant_to_vary()]
        found += [{x: sizes[x] + size for x in (symbol, other)} for other in others[:6]]
        if len(others) > 1:
            found += [{x: 2 * sizes[x] for x in (symbol, *others)}]
            found += [{x: 2 * size for x in (symbol, *others) if sizes[x] == size}]
        return [{**sizes, **changed} for changed in found]

    def _is_small(self, sizes: Sizes) -> bool:
        return all(np.prod(shape, dtype=float) <= _MOST_ELEMENTS for shape in self.shapes(sizes).values())

    def _usual(self) -> Sizes:
        found: Sizes = {}
        for declared in filter(None, self.dims.values()):
            for axis, dim in enumerate(declared):
                if isinstance(dim, str) and not _terms(dim) and not dim.isdigit():
                    found.setdefault(dim, _usual_size(dim, axis, declared))
        return found

    def _bind(self, shapes: Shapes) -> Sizes:
        sizes: Sizes = {}
        for name, declared in self.dims.items():
            for dim, size in zip(declared or [], shapes.get(name, [])):
                if isinstance(dim, str):
                    sizes.setdefault(dim, size)
        return sizes

    def _sizes_by_weights(self, graph: Any) -> Iterator[Any]:
        """The symbols whose size the weights of the first layer give away."""
        weights = {name: list(tensor.dims) for name, tensor in feeds.constants(graph).items()}
        flowing = {name: declared for name, declared in self.dims.items() if declared}
        for node in graph.node:
            declared = flowing.get(node.input[0]) if node.input else None
            if not declared:
                continue
            shape = weights.get(node.input[1], []) if len(node.input) > 1 else []
            numbers = {attribute.name: attribute.i for attribute in node.attribute}
            dim, size = None, 0
            if node.op_type in _KEEP_THE_SHAPE:
                flowing[node.output[0]] = declared
            elif node.op_type == "Conv" and len(shape) == len(declared) > 2:
                dim, size = declared[1], shape[1] * numbers.get("group", 1)
            elif node.op_type in ("MatMul", "Gemm") and len(shape) == 2 and not numbers.get("transA"):
                dim, size = declared[-1], shape[numbers.get("transB", 0)]
            if isinstance(dim, str):
                yield dim, size


def _usual_size(symbol: str, axis: int, declared: List[Any]) -> int:
    if "batch" in symbol.lower() or (len(declared) > 1 and (axis == 0 or symbol == "axis 0")):
        return 1
    if len(declared) == 4 and not re.search("seq|len", symbol.lower()):
        channels_last = declared[3] in (1, 3, 4) or "chan" in str(declared[3]).lower()
        return 3 if axis == (3 if channels_last else 1) else 224
    return 16
