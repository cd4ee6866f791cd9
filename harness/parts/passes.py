"""The passes of a tool that an option can leave out. A chosen one is left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.plan.cells import Cell
from harness.stages.base import SKIPPING_A_PASS, PassList, Remedy
from harness.words import listed


@dataclass(frozen=True)
class Passes:
    subject: Cell
    stage: str
    pass_list: PassList
    spellings: Mapping[str, Sequence[str]]
    """By name, the words that the option may take for the pass."""
    everything: Sequence[str]
    """All the names of the whole model, for an option that takes those to keep."""

    @property
    def items(self) -> list[str]:
        return list(self.spellings)

    def cell(self, chosen: Sequence[str]) -> Cell:
        return self.subject.with_remedy(self.remedy(chosen))

    def remedy(self, chosen: Sequence[str]) -> Remedy:
        names, option = [x for name in chosen for x in self.spellings[name]], self.pass_list.option
        given = self.subject.tool_options(self.subject.stage(self.stage)).get(option, [])
        value = [*given, *names]
        if self.pass_list.keeps:  # A tool takes an empty list for "all".
            value = [name for name in given or self.everything if name not in names] or ["none"]
        return Remedy(self.stage, {option: value}, f"skip {listed(names)}", SKIPPING_A_PASS)

    def by_spelling(self, chosen: Sequence[str]) -> "Passes":
        """Only these passes, with each of their spellings as a part of its own."""
        return replace(self, spellings={x: [x] for name in chosen for x in self.spellings[name]})
