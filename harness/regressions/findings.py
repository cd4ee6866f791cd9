"""A finding: a failure, its cause, and the evidence for that."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.checks.suite import function_of
from harness.plan.versions import Change
from harness.probing.rates import Rates
from harness.regressions.compare import Lost
from harness.results.format import FaultSource, Interval, SideAtFault, Suspect, WayOut
from harness.search.fixes import LaterReleases
from harness.search.lines import Boundary
from harness.search.releases import AxisSearch


@dataclass(frozen=True)
class Together:
    """Going back across any one of the boundaries is enough."""

    boundaries: tuple[Boundary, ...]


@dataclass(frozen=True)
class Suspected:
    """A job was stopped before it had confirmed these boundaries."""

    boundaries: tuple[Boundary, ...]


@dataclass(frozen=True)
class Unconfirmed:
    """The sides of these boundaries could not be executed often enough to rule out chance."""

    boundaries: tuple[Boundary, ...]


@dataclass(frozen=True)
class Ambiguous:
    suspects: tuple[Change, ...]
    """The changes that were not told apart."""
    unstated: frozenset[str] = frozenset()
    """Those of their packages that the user did not pin."""


@dataclass(frozen=True)
class Flaky:
    is_excused: bool = False
    """Whether the bad side is taken to be no worse than the good one."""


@dataclass(frozen=True)
class NeverWorked:
    simplifier: str | None = None
    """The package without which the model is OK."""
    last_ok_on: str | None = None
    """The last night on which it did work."""


Cause = Boundary | Together | Suspected | Unconfirmed | Ambiguous | Flaky | NeverWorked
Counts = Mapping[str, dict[str, int]]
"""For each side, how many separate executions ended in which way."""


@dataclass(frozen=True)
class Worsening:
    """How much worse a metric is on the bad side."""

    metric: str
    value: float
    interval: Interval | None
    against: str | None


@dataclass(eq=False)
class SearchLog:
    """What one search between two cells has tried."""

    lost: Lost
    named: str | None = None
    """The package that the user asked about. What cannot be installed apart from it counts as its own."""
    lines: list[AxisSearch] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)


@dataclass(frozen=True)
class Evidence:
    pairs: tuple[Pair, ...] = ()
    """One for each model. A finding that was read from a file has none."""
    counts: Counts = field(default_factory=dict)
    rates: Rates | None = None
    """For a check that fails only at times."""
    ratio: Worsening | None = None
    at_fault: tuple[str, ...] = ()
    """Where the package does several stages: those in which its bad release does the damage."""
    searches: tuple[SearchLog, ...] = ()
    line: AxisSearch | None = None
    """The releases among which the boundary was found, where the search for a fix goes on."""
    searched_on: str | None = None
    """The model whose releases were searched. The others were only tried at its boundary."""
    night: str | None = None
    """The earlier night whose search this is."""


@dataclass(frozen=True)
class OtherPackages:
    """What was measured of the packages that are not blamed."""

    cleared: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    only_with: Mapping[str, list[str]] = field(default_factory=dict)
    side: SideAtFault | None = None
    brought: Mapping[str, str] = field(default_factory=dict)
    """Those that the bad release installs and the good one does not."""
    measured_with: Mapping[str, str] = field(default_factory=dict)
    """Those that both sides of the boundary have in another version than the user's good side."""
    no_cures: Mapping[str, str] = field(default_factory=dict)
    """The upgrades under which the failure stayed."""
    dropped_by: tuple[Change, ...] = ()
    """For a package that the bad side lacks: the upgrades of those that used to need it."""


@dataclass(frozen=True)
class Finding:
    failure: Failure
    cause: Cause
    models: tuple[str, ...]
    cells: tuple[str, ...]
    """The ids of the NG cells that it accounts for."""
    tests: tuple[str, ...] = ()
    differences: tuple[str, ...] = ()
    """For a changed output: the further differences that have the same cause."""
    lost: tuple[Lost, ...] = ()
    """What it answers, with the check that was searched first. Empty if a search only met it on its way."""
    evidence: Evidence = Evidence()
    others: OtherPackages = OtherPackages()
    later: LaterReleases | None = None
    ways_out: tuple[WayOut, ...] = ()
    source: FaultSource | None = None

    @classmethod
    def of(cls, pair: Pair, cause: Cause) -> "Finding":
        return cls(
            pair.failure, cause, (pair.bad.model,), (pair.bad.id,), pair.tests, evidence=Evidence((pair,))
        )

    @classmethod
    def ambiguous(cls, pair: Pair) -> "Finding":
        unstated = {change.name for change in pair.changes} - {*pair.good.result.pins, *pair.bad.result.pins}
        return cls.of(pair, Ambiguous(tuple(pair.changes), frozenset(unstated)))

    @property
    def pair(self) -> Pair:
        return self.evidence.pairs[0]

    @property
    def boundaries(self) -> tuple[Boundary, ...]:
        match self.cause:
            case Boundary():
                return (self.cause,)
            case Together(boundaries) | Suspected(boundaries) | Unconfirmed(boundaries):
                return boundaries
        return ()

    @property
    def is_blame(self) -> bool:
        return isinstance(self.cause, Boundary | Together)

    @property
    def is_fix(self) -> bool:
        return isinstance(self.cause, Boundary) and self.cause.is_fix

    @property
    def is_excused(self) -> bool:
        return isinstance(self.cause, Flaky) and self.cause.is_excused

    @property
    def is_steady(self) -> bool:
        """Whether one execution is enough to tell its two sides apart."""
        return not self.evidence.rates and not isinstance(self.cause, Flaky)

    @property
    def named(self) -> set[str]:
        """The packages that it blames or suspects."""
        match self.cause:
            case Ambiguous(suspects):
                return {change.name for change in suspects}
            case NeverWorked(simplifier=str(name)):
                return {name}
        return {boundary.package for boundary in self.boundaries}

    def is_about(self, failure: Failure) -> bool:
        """Whether it speaks of this failure, as its first one or as a further test or difference."""
        if self.tests and failure.case:
            is_first = function_of(failure.case) == function_of(self.tests[0]) and failure.same_as(
                self.failure
            )
            return is_first or failure.case in self.tests[1:]
        return failure.same_as(self.failure) or (bool(self.differences) and failure.kind == self.failure.kind)

    def without_blame(self, cause: Flaky | Unconfirmed, counts: Counts) -> "Finding":
        evidence = Evidence(self.evidence.pairs, counts, searches=self.evidence.searches)
        return replace(self, cause=cause, evidence=evidence, others=OtherPackages(), later=None)

    def as_suspected(self) -> "Finding":
        """What a stopped job says of it."""
        return replace(self, cause=Suspected(self.boundaries))
