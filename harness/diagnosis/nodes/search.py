"""Find the node at which an error begins, by making tensors outputs on a good and on a bad side.

1. Tensors that both models have by name become outputs. One execution keeps at most 1,024 of them, and as
   many bytes as the model's file has, or 50 MB. A larger model is sampled evenly, and then more closely
   where the error rises.
2. Extra outputs stop fusions. If the outputs are then right, a binary search finds the first tensor that
   hides the fault, and leaves it fused.
3. A tensor's error is its largest difference against its largest value, leaving aside a mask such as -1e9.
   Only wrong tensors that lead to a wrong output count.
4. An error begins at a node if it is ten times that of the node's inputs, and above rounding: 1e-4, or 1e-2
   for types of 16 bits or fewer. Against an unquantised model, it must exceed the limit for that precision.
5. If the inputs differ at all, the good side computes that node from the bad side's inputs. If it then
   agrees with the bad side, the node only magnifies a difference, and is not blamed.
6. With the good side's value put in at that node, the outputs must be right. Otherwise that value stays,
   and the search goes on behind it.
"""

import bisect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from harness.diagnosis.nodes import errors
from harness.graph.flow import Flow
from harness.graph.privacy import Array

JUMP = 10
"""An error begins at a node if it is this many times that of the node's inputs."""
_MOST_TENSORS, _MOST_EXECUTIONS = 1024, 60

OutputReader = Callable[[], Mapping[str, Array]]
"""Reads an execution's outputs, so that they need not all stay in memory."""


class Side(Protocol):
    @property
    def flow(self) -> Flow: ...

    def run(self, model: bytes, inputs: Mapping[str, Array] | None = None) -> OutputReader | None:
        """Run a variant of its model, by default on the inputs that show the fault. None if that fails."""


@dataclass(frozen=True)
class Origin:
    tensor: str
    before: float
    """The largest error among the tensors that it is computed from."""
    is_checked: bool
    """Whether the good side was seen to compute it otherwise from the very same inputs."""
    hidden_by: str | None
    """A tensor that hides the fault if it is an output, as one inside a fusion does."""


@dataclass
class NodeSearch:
    good: Side
    bad: Side
    inputs: Mapping[str, Array]
    errors: dict[str, float]
    """By tensor, its error. At first it has those of the model's outputs."""
    room: int
    """How many bytes of tensors one execution may keep."""
    rounding: float = 0
    """The least error that counts, where the two sides compute in different precisions."""
    go_on: Callable[[], bool] = lambda: True
    executions: int = 0
    amplifiers: list[str] = field(default_factory=list)
    """The tensors whose nodes only make much of a small difference in their inputs."""
    harmless: list[str] = field(default_factory=list)
    """The tensors whose errors do not reach the outputs."""

    def __post_init__(self) -> None:
        self._flow = self.bad.flow
        self._common = {x: at for x, at in self._flow.places.items() if x in self.good.flow.places}
        self._sizes = self._flow.sizes(self.inputs)
        self.errors = {x: value for x, value in self.errors.items() if x in self._common}
        self._values: dict[str, OutputReader] = {}
        self._hiders: dict[str, str] = {}
        self.is_finished = False

    def find(self) -> Origin | None:
        """None if the error only grows along the graph; or, unless `is_finished`, if that is not known."""
        wrong = [x for x, value in self.errors.items() if value]
        self.is_finished = False
        unknown = [] if self._values else [x for x in self._common if x not in self.errors]
        if not wrong or not self._measure(unknown, wrong):
            return None
        while name := self._first_jump():
            between, reached = self._flow.upstream(name, self.errors)
            if self.executions >= _MOST_EXECUTIONS or not self.go_on():
                return None
            if unmeasured := [x for x in between if x in self._common]:
                if not self._measure(sorted(unmeasured, key=self._common.__getitem__), [name]):
                    return None
                continue
            before = max(map(self.errors.__getitem__, reached), default=0)
            follows = self._follows_from_its_inputs(name) if before else False
            if not follows:
                self.is_finished = True
                hider = self._hiders.get(name)
                return Origin(
                    name, before, follows is not None, hider if hider in (*between, *reached) else None
                )
            self.amplifiers.append(name)
        self.is_finished = True
        return None

    def trail(self) -> dict[str, float]:
        """In order, the wrong tensors that lead to a wrong output, each with the error of those before it."""
        found: dict[str, float] = {}
        waiting = [x for x in self._flow.outputs if self.errors.get(x, 0) > errors.ROUNDING]
        while waiting:
            if (name := waiting.pop()) not in found:
                reached = self._flow.upstream(name, self.errors)[1]
                found[name] = max(map(self.errors.__getitem__, reached), default=0)
                waiting += [x for x in reached if self.errors[x] > errors.ROUNDING]
        return dict(sorted(found.items(), key=lambda item: self._common[item[0]]))

    def _first_jump(self) -> str | None:
        jumps = (x for x, before in self.trail().items() if self.errors[x] > JUMP * before)
        passed = {*self.amplifiers, *self.harmless}
        return next((x for x in jumps if x not in passed and self.errors[x] > self._floor(x)), None)

    def _floor(self, name: str) -> float:
        return max(self.rounding, errors.rounding_in(self._flow.type_of(name)))

    def _sample(self, names: Sequence[str]) -> Sequence[str]:
        """As many as there is room for, evenly spread."""
        samples = (names[step // 2 :: step] for step in range(1, len(names) + 1))
        fits = (
            x
            for x in samples
            if len(x) <= _MOST_TENSORS and sum(map(self._sizes.__getitem__, x)) <= self.room
        )
        return next(fits, names[len(names) // 2 :][:1])

    def _measure(self, names: Sequence[str], wrong: Sequence[str]) -> bool:
        """Measure some of the tensors, in a way that lets one of the `wrong` ones stay wrong."""
        if not (names := self._sample(names)):
            return True
        if not (reference := self.execute(self.good, self.good.flow.with_outputs([*names, *wrong]))):
            return False
        theirs = reference()
        found: dict[int, tuple[dict[str, float], OutputReader]] = {}

        def shows(start: int) -> bool:
            """With only the tensors from `start` on as outputs, the nodes before them can be fused."""
            if values := self.execute(self.bad, self._flow.with_outputs([*names[start:], *wrong])):
                found[start] = errors.errors(values(), theirs), values
            return bool(values) and any(found[start][0].get(x, 0) > self.errors[x] / JUMP for x in wrong)

        start = 0 if shows(0) else bisect.bisect_left(range(len(names)), True, lo=1, key=shows)
        if 0 not in found:
            return False
        # The tensors before `start` are known only from the execution that hid the fault.
        for at, (measured, values) in ((at, found[at]) for at in (0, start) if at in found):
            own = [x for x in (names[at:] if at == start else names[:start]) if x in measured]
            self.errors |= {x: measured[x] for x in own}
            self._values |= dict.fromkeys(own, values)
        self._hiders |= dict.fromkeys([*names[start:], *wrong], names[start - 1]) if start else {}
        for name in (x for x in names if x not in self.errors):  # The runtime does not give it.
            del self._common[name]
        return True

    def _follows_from_its_inputs(self, name: str) -> bool | None:
        """Whether the good side, given the bad side's inputs, comes to the bad side's result too."""
        flow = self.good.flow
        needed = [*flow.upstream(name, self.errors)[1], name]
        if missing := [x for x in needed if x not in self._values]:
            if not (values := self.execute(self.bad, self._flow.with_outputs(missing))):
                return None
            self._values |= dict.fromkeys(missing, values)
        *given, ours = (self._values[x]().get(x) for x in needed)
        if ours is None or any(x is None for x in given):  # It is a sequence or a map.
            return None
        arrays = {x: array for x, array in zip(needed, given, strict=False) if array is not None}
        theirs = self.execute(self.good, *flow.computing(name, {**self.inputs, **arrays}))
        return errors.error(ours, theirs()[name]) < self.errors[name] / 2 if theirs else None

    def execute(
        self, side: Side, model: bytes, inputs: Mapping[str, Array] | None = None
    ) -> OutputReader | None:
        self.executions += 1
        return side.run(model, inputs)
