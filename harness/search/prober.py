"""What a search needs of the world, and the record of what it has measured."""

import datetime
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from harness.axes.releases import ReleaseDays, days_of
from harness.checks.check import Check
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.errors import MachineError
from harness.plan.cells import Cell
from harness.plan.versions import Versions
from harness.spec.pins import label_order
from harness.spec.releases import Commit, Release

T = TypeVar("T")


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

    def related(self, cell: Cell, failing: Measured, package: str) -> list[str]:
        """The cell's packages that are in the traceback, depend on this one, or are needed by it."""
        return []

    def has_python(self, python: str) -> bool:
        return False

    def say(self, words: str) -> None:
        """Tell the user what begins."""
        return

    def announce(self, words: str) -> None:
        """Tell the user an early answer."""
        return


class Measurements:
    """The cells that a job has measured, in their order. Each is measured once."""

    def __init__(self, prober: Prober) -> None:
        self.prober = prober
        self.release_days: dict[str, ReleaseDays] = {}
        """The lists of releases that the job has looked at."""
        self._measured: dict[Hashable, Measured] = {}
        self._aside: set[Hashable] = set()
        self._repeats: dict[Hashable, list[Hashable]] = {}
        self._refreshed: set[Hashable] = set()
        self._lost: dict[str, dict[Check, set[str]]] = {}
        self._lock = threading.Lock()
        self.stale: list[Sequence[Measured]] = []
        """Groups of cells that have to be executed again before anything is concluded from them."""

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
            with self._lock:  # Searches that run side by side may ask for the same cell.
                for key in (x for x in new if x in finished and x not in self._measured):
                    self._measured[key] = finished[key]
                    self._aside.update([key] * aside)
                    if first := new[key].first:
                        self._repeats.setdefault(first.key, []).append(key)
        return [self._measured[cell.key] for cell in cells]

    def one(self, cell: Cell, aside: bool = False) -> Measured:
        return self.measure([cell], aside)[0]

    def executions(self, measured: Measured) -> list[Measured]:
        """The cell's first execution, and all its repeats so far."""
        key = (measured.cell.first or measured.cell).key
        return (
            [self._measured[x] for x in (key, *self._repeats.get(key, ()))]
            if key in self._measured
            else [measured]
        )

    def note_lost(self, pair: Pair) -> None:
        """Have `marked` show a failure that is one only by comparison with the pair's good cell."""
        if pair.failure.is_relative:
            self._lost.setdefault(pair.bad.model, {}).setdefault(pair.check, set()).add(pair.bad.id)

    def marked(self, cell: Measured) -> Measured:
        """The cell as it is shown. One of a matrix loses a check only against the cells before it."""
        checks = (
            x for x, ids in self._lost.get(cell.model, {}).items() if not cell.result.slot or cell.id in ids
        )
        failures = [x for x in map(cell.verdict, checks) if isinstance(x, Failure)]
        return cell.with_failures(failures) if failures else cell

    def need_same_variables(self, group: Sequence[Measured]) -> None:
        """Have `settled` execute the cells again under the present variables, unless it has done so."""
        self.stale += [group] if any(x.cell.key not in self._refreshed for x in group) else []

    def settled(self, work: Callable[[], T]) -> T:
        """The result of `work`, which is done again whenever it has met cells that were stale."""
        result = work()
        while self.stale:
            self.prober.say("running again what was stored under other environment variables")
            for group in self.stale:
                self._refreshed.update(x.cell.key for x in group)
                self.prober.measure([x.cell for x in group], fresh=True)
            # Other cells may share the steps that were executed.
            self._measured = {x.cell.key: x for x in self.prober.measure([x.cell for x in self])}
            self.stale = []
            result = work()
        return result

    def days(self, package: str, labels: Iterable[str] = ()) -> ReleaseDays:
        """The package's releases, with `labels` among them. Other pre-releases are left out."""
        labels = list(labels)
        if not all(map(label_order, labels)):  # Images have only the order in which they are listed.
            return dict.fromkeys(labels)
        try:
            listing = self.prober.releases(package, datetime.date.min)
        except MachineError:  # A fork's wheels need no index, and the list only adds to the words.
            listing = []
        days = days_of(listing, labels)
        self.release_days.setdefault(package, days)
        return days
