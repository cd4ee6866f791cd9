"""What a search needs of the world, and the record of what it has measured."""

import contextlib
import datetime
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from harness.checks.measured import Measured
from harness.errors import MachineError
from harness.plan.cells import Cell
from harness.plan.versions import Versions
from harness.spec.pins import label_order
from harness.spec.releases import Release, as_installed

T = TypeVar("T")
ReleaseDays = dict[str, str | None]
"""A package's labels in order, each with the day of its release."""


class Prober(Protocol):
    """The engine is the real one. Merged shards and the tests have others."""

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

    def related(self, cell: Cell, failing: Measured, package: str) -> list[str]:
        """The cell's packages that are in the traceback, depend on this one, or are needed by it."""

    def has_python(self, python: str) -> bool: ...

    def say(self, words: str) -> None:
        """Tell the user what begins."""


class _Outdated(Exception):
    """Some cells were executed again, so all that was concluded from them has to be concluded anew."""


class Measurements:
    """The cells that a job has measured, in their order. Each is measured once."""

    def __init__(self, prober: Prober) -> None:
        self.prober = prober
        self.release_days: dict[str, ReleaseDays] = {}
        """The lists of releases that the job has looked at."""
        self._measured: dict[Hashable, Measured] = {}
        self._aside: set[Hashable] = set()
        self._refreshed: set[Hashable] = set()

    def __iter__(self) -> Iterator[Measured]:
        return iter(list(self._measured.values()))

    def __contains__(self, cell: Cell) -> bool:
        return cell.key in self._measured

    def is_aside(self, measured: Measured) -> bool:
        """Whether the cell answers a further question, such as whether there is a fix."""
        return measured.cell.key in self._aside

    def measure(
        self, cells: Sequence[Cell], aside: bool = False, done: Callable[[Measured], None] = lambda _: None
    ) -> list[Measured]:
        new = {cell.key: cell for cell in cells if cell.key not in self._measured}
        finished: dict[Hashable, Measured] = {}

        def note(measured: Measured) -> None:
            finished[measured.cell.key] = measured
            done(measured)

        try:
            if new:
                self.prober.measure(list(new.values()), done=note)
        finally:  # Ctrl-C must not lose what has ended.
            self._measured |= {key: finished[key] for key in new if key in finished}
            self._aside.update(new if aside else ())
        return [self._measured[cell.key] for cell in cells]

    def one(self, cell: Cell, aside: bool = False) -> Measured:
        return self.measure([cell], aside)[0]

    def refresh(self, groups: Iterable[Sequence[Measured]]) -> None:
        """Have each group's cells measured under the same variables, and start `settled`'s work again.

        It returns only if that was tried before.
        """
        waiting = [group for group in groups if any(x.cell.key not in self._refreshed for x in group)]
        if not waiting:
            return
        self.prober.say("running again what was stored under other environment variables")
        for group in waiting:
            self._refreshed.update(x.cell.key for x in group)
            self.prober.measure([x.cell for x in group], fresh=True)
        # Other cells may share the steps that were executed.
        self._measured = {x.cell.key: x for x in self.prober.measure([x.cell for x in self])}
        raise _Outdated

    def settled(self, work: Callable[[], T]) -> T:
        """The result of `work`, which is begun again whenever it has had cells refreshed."""
        while True:
            with contextlib.suppress(_Outdated):
                return work()

    def days(self, package: str, labels: Iterable[str] = ()) -> ReleaseDays:
        """The package's releases, with `labels` among them. Other pre-releases are left out."""
        labels = list(labels)
        if not all(map(label_order, labels)):  # Images have only the order in which they are listed.
            return dict.fromkeys(labels)
        try:
            listing = self.prober.releases(package, datetime.date.min)
        except MachineError:  # A fork's wheels need no index, and the list only adds to the words.
            listing = []
        installed = {x.version for x in as_installed(listing) if not x.prerelease}
        found = dict.fromkeys(labels) | {
            x.version: str(x.day) if x.day else None
            for x in listing
            if x.version in installed or x.version in labels
        }
        days = {label: found[label] for label in sorted(found, key=lambda label: label_order(label) or ())}
        self.release_days.setdefault(package, days)
        return days
