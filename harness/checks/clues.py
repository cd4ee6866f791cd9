"""What a failing execution shows of the packages. It orders a search, and never decides one."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Clues:
    named: tuple[str, ...] = ()
    """Those that the error names, then those in its traceback, from the innermost frame on."""
    imported: Collection[str] | None = None
    """Those that the user's command imported. None if that is not known."""

    def was_imported(self, package: str) -> bool:
        return self.imported is None or package in self.imported
