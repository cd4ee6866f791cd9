"""The record of what a job has measured. Every probe and every repeat is asked for here."""

import contextlib
import datetime
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from harness.axes.releases import ReleaseDays, days_of
from harness.checks.check import Check
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.errors import MachineError
from harness.plan.cells import Cell
from harness.plan.probes import with_versions
from harness.probing.budget import Budget
from harness.probing.prober import Prober
from harness.spec.pins import Pin, label_order

T = TypeVar("T")

LEAST_PAIRS = 6
"""How often each side is executed before a blame. `regressions/confirm.py` gives the reason."""


class _ExecutedAgain(Exception):
    """Some cells have new outcomes, so all that was concluded from the old ones is void."""


class _TimeIsUp(Exception):
    """A search has asked for a new cell after the end of the budget."""


class Measurements:
    """The cells that a job has measured, in their order. Each is measured once."""

    def __init__(self, prober: Prober, named_builds: Iterable[Pin] = ()) -> None:
        self.prober = prober
        self.named_builds = list(named_builds)
        """The wheels, commits, images and local builds that the job has met, which a probe may ask for."""
        self.release_days: dict[str, ReleaseDays] = {}
        """The lists of releases that the job has looked at."""
        self._measured: dict[Hashable, Measured] = {}
        self._aside: set[Hashable] = set()
        self._repeats: dict[Hashable, list[Hashable]] = {}
        self._refreshed: set[Hashable] = set()
        self._lost: dict[str, dict[Check, set[str]]] = {}
        self._may_go_on: Callable[[], bool] = lambda: True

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
        if new and not self._may_go_on():
            raise _TimeIsUp

        def note(measured: Measured) -> None:
            finished[measured.cell.key] = measured
            done(measured)

        try:
            if new:
                self.prober.measure(list(new.values()), done=note)
        finally:  # Ctrl-C must not lose what has ended.
            for key in filter(finished.__contains__, new):
                self._measured[key] = finished[key]
                self.name_builds(new[key].named_builds)
                if aside:
                    self._aside.add(key)
                if first := new[key].first:
                    self._repeats.setdefault(first.key, []).append(key)
        return [self._measured[cell.key] for cell in cells]

    @contextlib.contextmanager
    def within(self, budget: Budget, search: str) -> Iterator[None]:
        """The block is left as soon as it asks for a new cell after the end of the budget."""
        outer, self._may_go_on = self._may_go_on, lambda: budget.allows(search)
        try:
            with contextlib.suppress(_TimeIsUp):
                yield
        finally:
            self._may_go_on = outer

    def one(self, cell: Cell, aside: bool = False) -> Measured:
        return self.measure([cell], aside)[0]

    def name_builds(self, pins: Iterable[Pin]) -> None:
        self.named_builds += [pin for pin in dict.fromkeys(pins) if pin not in self.named_builds]

    def moved(
        self, measured: Measured, labels: Mapping[str, str | None], stages: Collection[str] | None = None
    ) -> Cell:
        """A probe that has the cell's versions, with these packages moved."""
        return with_versions(measured.cell, measured.versions, labels, self.named_builds, stages)

    def repeats(self, pair: Pair, sides: Sequence[Cell], numbers: Iterable[int]) -> list[list[Measured]]:
        """For each side, these executions of the stages that tell the pair apart. Number 0 is the first.

        One side comes after the other. Strict turns would put a failure that comes every second time on
        one side.
        """
        numbers = list(numbers)
        asked = [[pair.repeat(cell, number) for number in numbers] for cell in sides]
        self.measure([cell for side in asked for cell in side])
        return [self.measure(side) for side in asked]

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

    def need_same_variables(self, groups: Iterable[Sequence[Measured]]) -> None:
        """Execute each group again under the present variables, once, and have `settled` begin anew."""
        stale = [group for group in groups if any(x.cell.key not in self._refreshed for x in group)]
        if not stale:
            return
        self.prober.say("running again what was stored under other environment variables")
        for group in stale:
            self._refreshed.update(x.cell.key for x in group)
            self.prober.measure([x.cell for x in group], fresh=True)
        # Other cells may share the steps that were executed.
        self._measured = {x.cell.key: x for x in self.prober.measure([x.cell for x in self])}
        raise _ExecutedAgain

    def settled(self, work: Callable[[], T]) -> T:
        """The result of `work`, which begins anew whenever cells had to be executed again."""
        while True:
            with contextlib.suppress(_ExecutedAgain):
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
        days = days_of(listing, labels)
        self.release_days.setdefault(package, days)
        return days
