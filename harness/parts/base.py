"""What `minimise` needs of the things that it chooses among."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from harness.plan.cells import Cell

Part = TypeVar("Part")


class Parts(Protocol[Part]):
    @property
    def items(self) -> Sequence[Part]:
        """All of them, with the likeliest first."""

    def cell(self, chosen: Sequence[Part]) -> Cell | None:
        """The cell that has only these. None if there can be no such cell."""
