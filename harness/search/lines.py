"""The boundaries between OK and NG along one package's releases."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.axes.releases import ReleaseDays, rank
from harness.checks import signatures
from harness.checks.check import OK, Check
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.plan.versions import Change

MeasuredRelease = tuple[str, Measured]


@dataclass(frozen=True)
class Boundary:
    """Where one package goes from good to bad."""

    package: str
    good: str
    bad: str
    pairs: tuple[Pair, ...] = ()
    """The pairs of cells that have these two versions."""
    is_fix: bool = False
    """Whether the good release is the later one."""
    untested: tuple[str, ...] = ()
    masked: tuple[str, ...] = ()
    """The releases between the two that fail in another way."""
    window: tuple[str, ...] = ()
    """The releases around the bad one that were measured NG, with none between them that was OK."""
    dates: Mapping[str, str] = field(default_factory=dict)
    hashes: tuple[str, str] | None = None
    """Between two git pins: the good and the bad commit."""
    subject: str = ""
    """The subject of the later of those commits."""
    moved: tuple[Change, ...] = ()
    """The other packages' changes that could not be installed apart from this one."""

    @property
    def change(self) -> Change:
        return Change(self.package, self.good, self.bad)

    @property
    def names(self) -> list[str]:
        return [f"{self.package} {label}".strip() for label in (self.good, self.bad)]

    @property
    def ends(self) -> tuple[str, str]:
        """The good and the bad end, as a report names them."""
        return self.hashes or (self.good, self.bad)

    def is_about(self, change: Change) -> bool:
        return (change.name, change.good, change.bad) == (self.package, self.good, self.bad)


@dataclass(frozen=True)
class Transition:
    """An OK and an NG cell on one line. Other packages may have moved between them too."""

    is_fix: bool
    good: str
    bad: str
    """Of the releases that have this failure, the nearest to `good`."""
    pair: Pair
    masked: tuple[str, ...] = ()
    untestable: tuple[str, ...] = ()
    window: tuple[str, ...] = ()
    run: tuple[MeasuredRelease, ...] = ()
    """All the releases in the window that have this failure."""

    def as_boundary(self, package: str, days: ReleaseDays) -> Boundary:
        ranks = {label: rank(label, days) for label in (*days, *self.untestable, self.good, self.bad)}
        low, high = sorted((ranks[self.good], ranks[self.bad]))
        between = (label for label, at in ranks.items() if low < at < high and label not in self.masked)
        return Boundary(
            package,
            self.good,
            self.bad,
            (self.pair,),
            self.is_fix,
            untested=tuple(sorted(between, key=ranks.__getitem__)),
            masked=self.masked,
            window=self.window or (self.bad,),
            dates={label: day for label in (self.good, self.bad) if (day := days.get(label))},
        )


def transitions(points: Sequence[MeasuredRelease], check: Check) -> list[Transition]:
    """`points` are in the releases' order. An untested cell neither ends a run nor bounds it."""
    verdicts = [measured.verdict(check) for _, measured in points]
    tested = [at for at, verdict in enumerate(verdicts) if verdict]
    runs = [list(run) for _, run in itertools.groupby(tested, key=lambda at: verdicts[at] == OK)]
    found: list[Transition] = []
    for number, run in enumerate(runs):
        if verdicts[run[0]] != OK:
            goods = [*([runs[number - 1][-1]] if number else []), *(x[0] for x in runs[number + 1 :][:1])]
            found += _of_run(points, check, run, goods)
    return found


def _of_run(
    points: Sequence[MeasuredRelease], check: Check, run: list[int], goods: list[int]
) -> Iterator[Transition]:
    """For a run of NG points and the OK points beside it: a transition for each bug, on each side."""
    failures = {at: x for at in run if isinstance(x := points[at][1].verdict(check), Failure)}
    kinds = signatures.kinds(failures.values())
    for kind in dict.fromkeys(kinds[failure.signature] for failure in failures.values()):
        same = [at for at in run if kinds[failures[at].signature] == kind]
        for good in goods:
            bad = same[0] if good < run[0] else same[-1]
            between = range(min(good, bad) + 1, max(good, bad))
            yield Transition(
                is_fix=good > bad,
                good=points[good][0],
                bad=points[bad][0],
                pair=Pair(points[good][1], points[bad][1], check),
                masked=tuple(points[at][0] for at in between if at in failures),
                untestable=tuple(points[at][0] for at in between if at not in failures),
                window=tuple(points[at][0] for at in run),
                run=tuple(points[at] for at in same),
            )
