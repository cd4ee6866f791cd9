"""Weigh the changed files and functions by one traced run. That only orders the search."""

import array
import functools
import math
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from harness.diagnosis.source.trials import Trials
from harness.parts.hunks import Hunk, HunkGroup, changed_functions, functions_in
from harness.spec.overlay import run_at_start
from harness.worker import last_calls

T = TypeVar("T")
_SHARES = (0.7, 0.26, 0.04)
"""Of all the weight: for code that changed and ran, for what was imported or opened, and for the rest."""
_IMPORTED = "<module>"


@dataclass(frozen=True)
class Suspects:
    changed: Mapping[str, set[str]]
    """By file, its functions that differ."""
    times: Mapping[tuple[str, str], float]
    """By file and name, when a function last ran."""
    message: str

    def was_used(self, name: str) -> float:
        """When the file was last imported or opened, or 0."""
        return max(self.times.get((name, x), 0) for x in (_IMPORTED, last_calls.OPENED))

    def ran(self, name: str, functions: Sequence[str] | set[str]) -> float:
        """When the last of these changed functions ran. One that the error names comes after all others."""
        own = [x for x in functions if x in self.changed.get(name, ())]
        if any(x.rpartition(".")[2] in self._named for x in own):
            return math.inf
        return max((self.times.get((name, x), 0) for x in own), default=0)

    @functools.cached_property
    def _named(self) -> set[str]:
        """The words of the message that are in quotes, or are called, or can only be names."""
        found = re.findall(r"'(\w+)'|(\w+)\(|\b([a-z0-9]+(?:_[a-z0-9]+)+)\b", self.message)
        return {word for words in found for word in words if not word.startswith("__")}

    def functions_of(self, hunk: Hunk) -> Sequence[str]:
        """Of several that one hunk has, as when it adds a whole class, the one that ran last."""
        last = max(hunk.functions, key=lambda x: self.ran(hunk.file, [x]), default="")
        return [last] if self.ran(hunk.file, [last]) else hunk.functions

    def files(self, added: set[str]) -> dict[str, float]:
        """Taking away a file that the bad build has `added` seldom works while its importer stays."""

        def place(name: str) -> tuple[int, float]:
            ran, used = self.ran(name, self.changed[name]), self.was_used(name)
            is_named = Path(name).stem in self.message and Path(name).stem != "__init__"
            return (
                (0, -ran)
                if ran and name not in added
                else (1, -used)
                if (used or is_named) and name not in added
                else (2, -used)
            )

        return _weights({name: place(name) for name in self.changed})

    def groups(self, groups: Sequence[HunkGroup]) -> dict[HunkGroup, float]:
        def place(group: HunkGroup) -> tuple[int, float]:
            ran = max(self.ran(hunk.file, hunk.functions) for hunk in group)
            return (0, -ran) if ran else (2 if group[0].functions else 1, 0)

        return _weights({group: place(group) for group in groups})


def _weights(places: Mapping[T, tuple[int, float]]) -> dict[T, float]:
    """Within its share, half the weight goes evenly, and half to those that ran last."""
    found: dict[T, float] = {}
    for number, share in enumerate(_SHARES):
        own = sorted((x for x in places if places[x][0] == number), key=places.__getitem__)
        harmonic = sum(1 / rank for rank in range(1, len(own) + 1))
        found |= {x: share * (1 / len(own) + 1 / rank / harmonic) / 2 for rank, x in enumerate(own, 1)}
    return found


def trace(trials: Trials, names: Sequence[str]) -> Suspects:
    changed = {x: changed_functions(x, trials.good.read(x), trials.bad.read(x)) for x in names}
    keys = [(x, function) for x in names for function in (*sorted(changed[x]), _IMPORTED, last_calls.OPENED)]
    numbers, slots = {key: at for at, key in enumerate(keys)}, {}
    for name in names:  # Several classes may have a method of one name, so a function is known by its line.
        defined = (
            (x for x in functions_in(trials.bad.read(name)) if x.name in changed[name])
            if changed[name]
            else ()
        )
        slots[name] = {str(x.lines.start + 1): numbers[name, x.name] for x in defined}
        slots[name] |= {x: numbers[name, x] for x in (_IMPORTED, last_calls.OPENED)}
    path = trials.engine.exchange / f"calls-{uuid.uuid4().hex}"
    path.write_bytes(bytes(8 * len(keys)))
    tracer = run_at_start(last_calls.NAME, last_calls.__file__, {"slots": slots, "times": str(path)})
    trials.engine.say(f"tracing which of the {len(names)} changed files of {trials.bad.package} are used")
    trials.measure(trials.bad.cell(tracer))
    times = dict(zip(keys, array.array("d", path.read_bytes()), strict=True))
    return Suspects(changed, times, trials.pair.failure.message)
