"""Name only a node that accounts for the outputs' error: with the good side's value there, they are right."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from harness.diagnosis.nodes import errors
from harness.diagnosis.nodes.search import JUMP, NodeSearch, Origin, OutputReader, Side
from harness.graph.flow import Flow
from harness.graph.privacy import Array

_MOST_ORIGINS = 6


@dataclass(frozen=True)
class _WithValue:
    """A side in which one tensor has a given value."""

    side: Side
    flow: Flow
    inputs: Mapping[str, Array]

    @classmethod
    def of(cls, side: Side, inputs: Mapping[str, Array], name: str, value: Array) -> "_WithValue":
        flow, feed = side.flow.given(name, value)
        return cls(side, flow, {**inputs, **feed})

    def run(self, model: bytes, inputs: Mapping[str, Array] | None = None) -> OutputReader | None:
        return self.side.run(model, self.inputs if inputs is None else inputs)


@dataclass(frozen=True)
class Account:
    search: NodeSearch
    """The one that found the origin."""
    origin: Origin | None
    is_checked: bool = False
    """Whether the outputs were seen to be right with the good side's value."""
    lesser: tuple[str, ...] = ()
    """The tensors before it that differ too, and whose good values do not mend the outputs."""


def find(search: NodeSearch, right: Mapping[str, Array]) -> Account:
    """`right` has the good side's outputs. An origin that does not mend them is mended, and the search
    goes on.
    """
    wrong, lesser = {x: value for x, value in search.errors.items() if value}, list[str]()

    def are_right(found: Mapping[str, float]) -> bool:
        return max(found.values(), default=0) <= max(max(wrong.values()) / JUMP, errors.ROUNDING)

    def with_value_of(side: Side, name: str) -> tuple[Array, _WithValue, dict[str, float]] | None:
        values = search.execute(side, side.flow.with_outputs([name]))
        if not values or (value := values().get(name)) is None:
            return None
        mended = _WithValue.of(search.bad, search.inputs, name, value)
        outputs = search.execute(mended, mended.flow.with_outputs([]))
        return (value, mended, errors.errors(outputs(), right)) if outputs else None

    for _ in range(_MOST_ORIGINS):
        if not (origin := search.find()):
            break
        name = origin.tensor
        if are_right({x: value for x, value in wrong.items() if x != name}):
            return Account(search, origin, True, tuple(lesser))
        if not (tried := with_value_of(search.good, name)):
            return Account(search, origin, False, tuple(lesser))
        value, bad, left = tried
        if not are_right(left):
            good = _WithValue.of(search.good, search.inputs, name, value)
            search = replace(search, good=good, bad=bad, inputs=bad.inputs, errors=left)
        elif (control := with_value_of(search.bad, name)) and are_right(control[2]):
            search.harmless.append(name)  # It was the cut that mended them, as it stops a fusion.
        else:
            return Account(search, origin, True, tuple(lesser))
        lesser.append(name)
    return Account(search, None, False, tuple(lesser))
