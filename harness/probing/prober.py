"""What a search needs of the world."""

import datetime
from collections.abc import Callable, Sequence
from typing import Protocol

from harness.checks.clues import Clues
from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.plan.cells import Cell
from harness.plan.versions import Versions
from harness.spec.releases import Commit, Release


class Prober(Protocol):
    """The engine is the real one. Merged shards and the tests have others, which may keep the defaults."""

    width: int
    """How many cells are worth measuring at a time."""

    def measure(
        self, cells: Sequence[Cell], fresh: bool = False, done: Callable[[Measured], None] = ...
    ) -> list[Measured]:
        """The earlier cells go first, and `done` sees each as it ends.

        With `fresh`, what was stored under other environment variables is executed again.
        """

    def resolve(self, cell: Cell) -> Versions:
        """The packages that the cell would run with. Nothing is installed or executed."""

    def releases(self, package: str, until: datetime.date | None = None) -> list[Release]:
        """The package's releases, oldest first, and complete at least up to the day `until`."""

    def commits(self, repository: str, refs: Sequence[str]) -> tuple[list[str], list[Commit]]:
        """The hashes of two refs, and the commits from the older to the newer. Empty if there are none."""
        return [], []

    def clues(self, failing: Measured, failure: Failure) -> Clues:
        return Clues()

    def related(self, failing: Measured, failure: Failure, package: str) -> list[str]:
        """The packages whose upgrade might cure what this one causes, with the likeliest first."""
        return []

    def dependents(self, measured: Measured, package: str) -> list[str]:
        return []

    def has_python(self, python: str) -> bool:
        return False

    def say(self, words: str) -> None:
        """Tell the user what begins."""
        return

    def announce(self, words: str) -> None:
        """Tell the user an early answer."""
        return
