"""The boundaries between OK and NG along one package's releases."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.axes.releases import ReleaseDays, rank
from harness.checks import signatures
from harness.checks.check import OK, Check
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.checks.signatures import Failure
from harness.results.format import Window
from harness.search.claims import Edge

MeasuredRelease = tuple[str, Measured]


@dataclass(frozen=True)
class Boundary:
    is_fix: bool
    good: str
    bad: str
    """Of the releases that have this failure, the nearest to `good`."""
    pair: Pair
    masked: tuple[str, ...] = ()
    untestable: tuple[str, ...] = ()
    window: Window | None = None
    run: tuple[MeasuredRelease, ...] = ()
    """All the releases in the window that have this failure."""

    def as_edge(self, package: str, days: ReleaseDays) -> Edge:
        ranks = {label: rank(label, days) for label in (*days, *self.untestable, self.good, self.bad)}
        low, high = sorted((ranks[self.good], ranks[self.bad]))
        between = (x for x, at in ranks.items() if low < at < high and x not in self.masked)
        return Edge(
            package,
            self.good,
            self.bad,
            (self.pair,),
            self.is_fix,
            untested=tuple(sorted(between, key=ranks.__getitem__)),
            masked=self.masked,
            window=self.window or Window(first_bad=self.bad, last_bad=self.bad),
            dates={label: day for label in (self.good, self.bad) if (day := days.get(label))},
        )


def boundaries(points: Sequence[MeasuredRelease], check: Check) -> list[Boundary]:
    """`points` are in the releases' order. An untested cell neither ends a run nor bounds it."""
    verdicts = [measured.verdict(check) for _, measured in points]
    tested = [at for at, verdict in enumerate(verdicts) if verdict]
    runs = [list(run) for _, run in itertools.groupby(tested, key=lambda at: verdicts[at] == OK)]
    found: list[Boundary] = []
    for number, run in enumerate(runs):
        if verdicts[run[0]] != OK:
            goods = [*([runs[number - 1][-1]] if number else []), *(x[0] for x in runs[number + 1 :][:1])]
            found += _of_run(points, check, run, goods)
    return found


def _of_run(
    points: Sequence[MeasuredRelease], check: Check, run: list[int], goods: list[int]
) -> Iterator[Boundary]:
    """For a run of NG points and the OK points beside it: a boundary for each bug, on each side."""
    failures = {at: x for at in run if isinstance(x := points[at][1].verdict(check), Failure)}
    kinds = signatures.kinds(failures.values())
    window = Window(first_bad=points[run[0]][0], last_bad=points[run[-1]][0])
    for kind in dict.fromkeys(kinds[failure.signature] for failure in failures.values()):
        same = [at for at in run if kinds[failures[at].signature] == kind]
        for good in goods:
            bad = same[0] if good < run[0] else same[-1]
            between = range(min(good, bad) + 1, max(good, bad))
            yield Boundary(
                is_fix=good > bad,
                good=points[good][0],
                bad=points[bad][0],
                pair=Pair(points[good][1], points[bad][1], check),
                masked=tuple(points[at][0] for at in between if at in failures),
                untestable=tuple(points[at][0] for at in between if at not in failures),
                window=window,
                run=tuple(points[at] for at in same),
            )
