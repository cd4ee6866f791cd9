"""The time that a job may take once it has its answer."""

import math
import time
from dataclasses import dataclass, field


@dataclass(eq=False)
class Budget:
    seconds: float = math.inf
    ended: list[str] = field(default_factory=list)
    """In words, the searches that it cut short."""
    _deadline: float | None = None

    @property
    def has_started(self) -> bool:
        return self._deadline is not None

    def start(self) -> None:
        """Only the first call counts."""
        if not self.has_started:
            self._deadline = time.monotonic() + self.seconds

    def is_left(self) -> bool:
        return self._deadline is None or time.monotonic() < self._deadline

    def allows(self, search: str) -> bool:
        """Whether the search may go on. If not, it is noted as cut short."""
        if not self.is_left() and search not in self.ended:
            self.ended.append(search)
        return self.is_left()
