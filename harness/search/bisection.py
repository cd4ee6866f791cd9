"""From a good and a bad cell to claims: find the changes that matter, then search their releases.

`run`, `bisect` and `nightly` all come through here. They differ in where their pairs come from, and in
their `Scope`.
"""

import datetime
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from harness.checks.check import OK
from harness.checks.pair import Pair
from harness.plan.versions import ABSENT, INTERPRETER, MODEL, PYTHON, TOOL, Change
from harness.results.format import Bisection
from harness.search import claims, culprits
from harness.search.claims import Claim, Edge
from harness.search.culprits import Cause
from harness.search.fixes import look_for_fix
from harness.search.lines import Boundary
from harness.search.mixing import Mixer
from harness.search.prober import Measurements
from harness.search.releases import AxisSearch
from harness.spec.pins import SKIP, Pin, label_order

# A boundary may turn out to be another package's, whose releases are then searched too.
_MOST_LINES_IN_A_ROW = 3


@dataclass(frozen=True)
class Scope:
    every_release: bool = False
    horizon: datetime.date | None = None
    """Releases after this day count as not yet published."""
    images: Sequence[Pin] = ()
    """All the values of the axes that have images on them, in order."""
    fixes: bool = True
    """Whether to look among the later releases for one that is fixed."""
    early: Callable[[Sequence[Claim]], None] | None = None
    """Gets the first culprit's boundary, before the other packages are cleared."""


@dataclass
class SearchResult:
    claims: list[Claim] = field(default_factory=list)
    bisections: list[Bisection] = field(default_factory=list)

    def __add__(self, other: "SearchResult") -> "SearchResult":
        return SearchResult(
            claims.merge([*self.claims, *other.claims]), [*self.bisections, *other.bisections]
        )


def within_matrix(measurements: Measurements, pair: Pair, edge: Edge | None) -> Claim:
    """The claim for two cells of a matrix, trying no version that neither of them has.

    `edge` is the boundary of an axis that the two cells lie on. Only the packages that the matrix leaves
    unpinned are told apart from it: where the user states several differences, `bisect` separates them.
    """
    mixer = Mixer(measurements, pair)
    if len(mixer.packages.stated) > 1 or INTERPRETER in mixer.packages.stated:
        return claims.ambiguous(pair)
    return _Search(Scope(), None).at_boundary(mixer, edge, lines_left=0)[0]


def bisect(measurements: Measurements, pair: Pair, scope: Scope) -> SearchResult:
    mixer = Mixer(measurements, pair, scope.images)
    search = _Search(scope, mixer.packages.stated[0] if len(mixer.packages.stated) == 1 else None)
    if scope.early and (first := culprits.first_cause(mixer)):  # No cell is measured twice.
        scope.early(replace(search, lines=[]).follow(mixer, first, None, _MOST_LINES_IN_A_ROW))
    found = culprits.all_causes(mixer)
    made = [x for cause in found.causes for x in search.follow(mixer, cause, None, _MOST_LINES_IN_A_ROW)]
    made = claims.merge(made or [claims.ambiguous(pair)])
    made = [replace(x, measured_with={**x.measured_with, **_at_neither_end(x, pair)}) for x in made]
    failing = [x.bad for x in made if x.failure.same_as(pair.failure)]
    suspects = culprits.suspects(
        mixer, replace(found, cleared=culprits.not_made_in(mixer, found.cleared, failing))
    )
    cleared, unused = (
        tuple(x.package for x in suspects if x.verdict == word) for word in ("cleared", "not used")
    )
    asked = [
        replace(x, cleared=cleared, unused=unused, asked_about=pair.bad)
        for x in made
        if x.failure.same_as(pair.failure)
    ]
    bisections = [
        Bisection(
            model=pair.bad.model,
            package=line.package if line else None,
            signature=(asked or made)[0].failure.signature,
            releases=line.picture() if line else [],
            suspects=[] if number else suspects,
        )
        for number, line in enumerate(search.lines or [None])
    ]
    return SearchResult([*asked, *(x for x in made if not x.failure.same_as(pair.failure))], bisections)


def _at_neither_end(claim: Claim, ends: Pair) -> dict[str, str]:
    """The packages that the claim's bad cell has in a third version, as they had to give way."""
    moves = ends.good.versions.diff(claim.bad.versions)
    unasked = (
        x for x in moves if x.name not in claim.blamed and x.bad not in ends.bad.versions.labels_of(x.name)
    )
    return {x.name: x.bad for x in unasked if x.bad != ABSENT and x not in claim.moved}


def on_another_model(
    measurements: Measurements, found: Sequence[Claim], pair: Pair, scope: Scope
) -> list[Claim]:
    """The same claims for the model of `pair`. None unless that behaves alike at every boundary."""
    if pair.good.versions.model != pair.bad.versions.model:
        return []
    measurements.prober.say(f"trying the same two releases on {pair.bad.model}")
    same = list(itertools.takewhile(bool, (_on_model(measurements, x, pair, scope) for x in found)))
    return list(filter(None, same)) if len(same) == len(found) else []


def _on_model(measurements: Measurements, found: Claim, pair: Pair, scope: Scope) -> Claim | None:
    mixer = Mixer(measurements, pair, scope.images)
    changes = {x.name: x for x in mixer.changes if x.name != MODEL}
    if not found.edges or not all(edge.package in changes for edge in found.edges):
        return None
    at_bad = [changes[edge.package].to(edge.bad) for edge in found.edges]
    at_good = [[x.to(edge.good) if x.name == edge.package else x for x in at_bad] for edge in found.edges]
    bad, *goods = measurements.measure([mixer.packages.cell(x) for x in (at_bad, *at_good)])
    if not bad.fails_like(found.failure, pair.check):
        return None
    edges = [
        replace(x, pairs=(Pair(good, bad, pair.check),)) for x, good in zip(found.edges, goods, strict=True)
    ]
    for edge in edges:
        shown = edge.pairs[0]
        allowed = {edge.package, *(x.name for x in found.moved)}
        if shown.good.verdict(pair.check) != OK or not {x.name for x in shown.changes} <= allowed:
            return None
    return replace(
        found,
        asked_about=None,
        bad=bad,
        models=(bad.model,),
        cells=(bad.id,),
        pairs=edges[-1].pairs,
        tests=pair.tests,
        edges=tuple(edges),
    )


@dataclass
class _Search:
    scope: Scope
    named: str | None
    """The package that the user asked about. What cannot be installed apart from it counts as its own."""
    lines: list[AxisSearch] = field(default_factory=list)

    def at_boundary(self, mixer: Mixer, edge: Edge | None, lines_left: int) -> list[Claim]:
        """Other packages may have moved across a package's boundary too, and one of them may be the cause."""
        cause = culprits.first_cause(mixer)
        return self.follow(mixer, cause, edge, lines_left) if cause else [claims.ambiguous(mixer.pair)]

    def follow(self, mixer: Mixer, cause: Cause, known: Edge | None, lines_left: int) -> list[Claim]:
        """`known` is a boundary whose releases need no further search."""
        if any(change.name == TOOL for change in cause.needed):
            return [claims.ambiguous(cause.pair)]
        if len(cause.needed) > 1:
            return [self._together(mixer, cause, known, lines_left)]
        if not cause.needed:
            return self._inseparable(mixer.of(cause.pair), known, lines_left)
        ((change, pair),) = cause.needed.items()
        if known and known.is_about(change):
            return [claims.of_edges([replace(known, pairs=(pair,))], pair)]
        found = self._along(mixer.of(pair), change, lines_left)
        if not found and change.good == SKIP:
            found = [replace(claims.about(pair, "never_worked"), simplifier=change.name)]
        found = found or [claims.of_edges([_between(mixer.measurements, change, pair)], pair)]
        # The change could not be installed without these. Nothing shows whether the failure needs them.
        beside = {x.name: x.bad for x in cause.pair.changes if x != change}
        return [
            replace(x, measured_with={k: v for k, v in beside.items() if k not in x.blamed}) for x in found
        ]

    def _inseparable(self, mixer: Mixer, known: Edge | None, lines_left: int) -> list[Claim]:
        """The changes could only be installed together. Releases in between may come apart."""
        pair = mixer.pair
        named = [change for change in pair.changes if change.name == self.named]
        if known and any(map(known.is_about, named)):
            claim = claims.of_edges([replace(known, pairs=(pair,))], pair)
            return [replace(claim, moved=tuple(x for x in pair.changes if x not in named))]
        if edited := [change for change in pair.changes if change.name == MODEL]:  # A recipe states its pins.
            claim = claims.of_edges([_between(mixer.measurements, edited[0], pair)], pair)
            return [replace(claim, moved=tuple(x for x in pair.changes if x not in edited))]
        first = [] if known else (named or mixer.changes)[:1]
        return [x for change in first for x in self._along(mixer, change, lines_left)] or [
            claims.ambiguous(pair)
        ]

    def _along(self, mixer: Mixer, change: Change, lines_left: int) -> list[Claim]:
        """The claims at the boundaries of the change's releases; none if those cannot be searched."""
        line = self._narrowed(mixer, change) if lines_left else None
        if not line:
            return []
        upwards = change.good == SKIP or line.labels.index(change.good) < line.labels.index(change.bad)
        newest = look_for_fix(line, change.bad) if upwards and self.scope.fixes else None
        found = []
        for boundary in sorted(line.boundaries(), key=lambda x: x.is_fix == upwards):
            # A later release may fail only beside the old packages, which is not what the user asked about.
            is_beyond = upwards and line.labels.index(boundary.bad) > line.labels.index(change.bad)
            is_asked = not is_beyond or boundary.pair.failure.same_as(mixer.pair.failure)
            if self.scope.every_release or (is_asked and line.in_window(boundary, change.bad)):
                edge = line.edge_of(boundary)
                asked = not boundary.is_fix and change.bad in dict(boundary.run)
                for claim in self.at_boundary(mixer.of(boundary.pair), edge, lines_left - 1):
                    own = [x.package for x in claim.edges] == [change.name]
                    found.append(replace(claim, newest=newest) if asked and own else claim)
        return found

    def _narrowed(self, mixer: Mixer, change: Change) -> AxisSearch | None:
        line = AxisSearch.of(mixer, change, self.scope.horizon)
        if not line:
            return None
        self.lines.append(line)
        line.measure([label for label in (change.good, change.bad) if label != SKIP])
        good = line.older_good(change.bad) if change.good == SKIP else change.good
        if not good or line.verdict(good) != OK or not line.fails(change.bad):
            return None
        if self.scope.every_release:
            line.measure([label for label in line.labels if line.installable(label)])
        line.narrow(good, change.bad)
        return line

    def _together(self, mixer: Mixer, cause: Cause, known: Edge | None, lines_left: int) -> Claim:
        """Each package is searched with the earlier ones at their first bad releases."""
        edges: list[Edge] = []
        narrowed: list[Change] = []
        shown = cause.pair
        for change, pair in cause.needed.items():
            edge = replace(known, pairs=(pair,)) if known and known.is_about(change) else None
            if not edge and lines_left:
                others = [x for x in (*cause.pair.changes, *narrowed) if x != change]
                ends = mixer.pair_of(mixer.measure(others), mixer.measure([*others, change]))
                edge = self._first_bad(mixer, ends, change)
                shown = edge.pairs[0] if edge else shown
            edges.append(edge or _between(mixer.measurements, change, pair))
            narrowed.append(change.to(edges[-1].bad))
        return claims.of_edges(edges, shown)

    def _first_bad(self, mixer: Mixer, ends: Pair, change: Change) -> Edge | None:
        if ends.good.verdict(ends.check) != OK or not ends.bad.fails_like(mixer.pair.failure, ends.check):
            return None
        line = self._narrowed(mixer.of(ends), change)
        for boundary in line.boundaries() if line else ():
            if line and change.bad in dict(boundary.run) and len(boundary.pair.changes) == 1:
                return line.edge_of(boundary)
        return None


def _between(measurements: Measurements, change: Change, pair: Pair) -> Edge:
    """The edge between a change's two ends, with all the releases between them untested."""
    good, bad = label_order(change.good), label_order(change.bad)
    if change.name == MODEL or not good or not bad:
        return Edge(change.name, change.good, change.bad, (pair,))
    days = {} if change.name == PYTHON else measurements.days(change.name, [change.good, change.bad])
    return Boundary(good[0] > bad[0], change.good, change.bad, pair).as_edge(change.name, days)
