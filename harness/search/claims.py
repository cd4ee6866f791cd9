"""What a search takes for the cause of a failure. A claim becomes a finding once it is confirmed."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.plan.versions import Change
from harness.results.format import Comparison, Cure, Kind, Newest, Window
from harness.spec.pins import label_order
from harness.spec.releases import Commit
from harness.stages.benchmark import BENCHMARK

T = TypeVar("T")


@dataclass(frozen=True)
class Edge:
    """Where one package goes from good to bad."""

    package: str
    good: str
    bad: str
    pairs: tuple[Pair, ...]
    """The evidence: pairs of cells that have these two versions."""
    is_fix: bool = False
    """Whether the good release is the later one."""
    untested: tuple[str, ...] = ()
    masked: tuple[str, ...] = ()
    window: Window | None = None
    dates: Mapping[str, str] = field(default_factory=dict)
    commits: Mapping[str, Commit] = field(default_factory=dict)
    """Between two git pins: by label, the commits on the two sides."""

    @property
    def names(self) -> list[str]:
        return [f"{self.package} {label}".strip() for label in (self.good, self.bad)]

    def is_about(self, change: Change) -> bool:
        return (change.name, change.good, change.bad) == (self.package, self.good, self.bad)


@dataclass(frozen=True)
class Claim:
    kind: Kind
    bad: Measured
    failure: Failure
    models: tuple[str, ...]
    cells: tuple[str, ...]
    """The ids of the NG cells that it accounts for."""
    pairs: tuple[Pair, ...] = ()
    """One for each model, to be shown."""
    edges: tuple[Edge, ...] = ()
    """One for `introduced` and `fixed`, and several for `together`."""
    simplifier: str | None = None
    """For `never_worked`: the package without which the model is OK."""
    suspects: tuple[Change, ...] = ()
    """For `ambiguous`: the changes that were not told apart."""
    moved: tuple[Change, ...] = ()
    cleared: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    only_with: Mapping[str, list[str]] = field(default_factory=dict)
    side: Literal["producer", "consumer"] | None = None
    counts: Mapping[str, dict[str, int]] = field(default_factory=dict)
    unconfirmed: bool = False
    newest: Newest | None = None
    searched_on: str | None = None
    asked_about: Measured | None = None
    """The bad end of the bisection, if the claim is about that cell's failure."""
    at_fault: tuple[str, ...] = ()
    cures: tuple[Cure, ...] = ()
    no_cures: Mapping[str, str] = field(default_factory=dict)
    comparison: Comparison | None = None
    """For a confirmed claim at the stage benchmark: its bad side set against its good side."""
    tests: tuple[str, ...] = ()
    """The ids of pytest's tests that it accounts for."""
    answers: tuple[Pair, ...] = ()
    """The lost checks between the two ends that it accounts for, with the one that was searched first."""
    as_suspected: "Claim | None" = None
    """For a blame that could not be confirmed: that blame."""
    rates: tuple[float, float] | None = None
    """For an unsteady check: how often it fails at the good end, and at the bad."""
    excused: bool = False
    """For `flaky`: the bad side is not taken to be worse than the good one."""
    measured_with: Mapping[str, str] = field(default_factory=dict)

    @property
    def sides(self) -> Sequence[Edge]:
        """The edges, or for a claim without any, one between its good and its bad cell."""
        return self.edges or ([Edge("", "the good side", "the bad side", self.pairs)] if self.pairs else [])

    @property
    def is_blame(self) -> bool:
        return self.kind in ("introduced", "fixed", "together")

    @property
    def blamed(self) -> set[str]:
        names = (*(edge.package for edge in self.edges), *(x.name for x in self.suspects), self.simplifier)
        return set(filter(None, names))

    @property
    def identity(self) -> Hashable:
        edges = tuple((x.package, x.good, x.bad, x.untested, x.masked) for x in self.edges)
        suspects = frozenset((x.name, x.bad) for x in self.suspects)
        # Each model has its own ratio to its baseline, and its own rates of failing.
        models = self.models if self.rates or self.failure.stage == BENCHMARK.name else ()
        about = self.failure.signature, self.tests, models
        return self.kind, about, edges, suspects, self.simplifier, self.side, self.excused


def about(pair: Pair, kind: Kind) -> Claim:
    return Claim(kind, pair.bad, pair.failure, (pair.bad.model,), (pair.bad.id,), (pair,), tests=pair.tests)


def of_edges(edges: Sequence[Edge], pair: Pair) -> Claim:
    kind: Kind = "together" if len(edges) > 1 else "fixed" if edges[0].is_fix else "introduced"
    return replace(about(pair, kind), edges=tuple(edges))


def ambiguous(pair: Pair) -> Claim:
    return replace(about(pair, "ambiguous"), suspects=tuple(pair.changes))


def without_blame(claim: Claim, kind: Kind, **fields: Any) -> Claim:
    """The claim as one that names no release."""
    plain = Claim(kind, claim.bad, claim.failure, claim.models, claim.cells, claim.pairs, tests=claim.tests)
    return replace(plain, asked_about=claim.asked_about, answers=claim.answers, **fields)


def unconfirmed(claim: Claim, counts: Mapping[str, dict[str, int]]) -> Claim:
    suspects = [Change(x.package, x.good, x.bad) for x in claim.edges] or claim.pairs[0].changes
    doubt = without_blame(claim, "ambiguous", suspects=tuple(suspects), counts=counts, unconfirmed=True)
    return replace(
        doubt, as_suspected=replace(claim, kind="suspected") if claim.kind == "introduced" else None
    )


def merge(claims: Iterable[Claim]) -> list[Claim]:
    """One claim for all the models on which the same was seen."""
    merged: dict[Hashable, Claim] = {}
    for new in claims:
        old = merged.get(new.identity)
        merged[new.identity] = _joined(old, new) if old else new
    return list(merged.values())


def _joined(old: Claim, new: Claim) -> Claim:
    """It keeps only what is true of both."""
    edges = (
        replace(ours, pairs=_union(ours.pairs, theirs.pairs), window=_overlap(ours.window, theirs.window))
        for ours, theirs in zip(old.edges, new.edges, strict=True)
    )
    return replace(
        old,
        models=_union(old.models, new.models),
        cells=_union(old.cells, new.cells),
        pairs=_union(old.pairs, new.pairs),
        answers=_union(old.answers, new.answers),
        edges=tuple(edges),
        cleared=tuple(name for name in old.cleared if name in new.cleared),
        only_with={
            axis: values for axis, values in old.only_with.items() if new.only_with.get(axis) == values
        },
    )


def _union(ours: tuple[T, ...], theirs: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys((*ours, *theirs)))


def _overlap(ours: Window | None, theirs: Window | None) -> Window | None:
    if not ours or not theirs or ours == theirs:
        return ours
    labels = ours.first_bad, theirs.first_bad, ours.last_bad, theirs.last_bad
    if not all(map(label_order, labels)):  # Without an order, only an end that both have is certain.
        end = ours.first_bad if ours.first_bad == theirs.first_bad else ours.last_bad
        return Window(first_bad=end, last_bad=end)
    return Window(
        first_bad=max(labels[:2], key=lambda x: label_order(x) or ()),
        last_bad=min(labels[2:], key=lambda x: label_order(x) or ()),
    )
