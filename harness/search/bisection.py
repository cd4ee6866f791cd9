"""From a good and a bad cell to claims: find the changes that matter, then search their releases.

`run`, `bisect` and `nightly` all come through here. They differ in where their pairs come from, and in
their `Scope`.
"""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.checks.measured import OK, Measured, Pair
from harness.judges.speed import timing
from harness.plan.versions import INTERPRETER, MODEL, PYTHON, TOOL, Change
from harness.results.format import Bisection
from harness.search import claims, culprits
from harness.search.claims import Claim, Edge
from harness.search.culprits import Cause
from harness.search.fixes import look_for_fix
from harness.search.lines import Boundary
from harness.search.mixing import Mixer
from harness.search.prober import Measurements
from harness.search.releases import Line
from harness.spec.pins import SKIP, Pin, label_order

# A boundary may turn out to be another package's, whose releases are then searched too.
_MOST_LINES_IN_A_ROW = 3
_MOST_STEPS = 12


@dataclass(frozen=True)
class Scope:
    every_release: bool = False
    horizon: datetime.date | None = None
    """Releases after this day count as not yet published."""
    images: Sequence[Pin] = ()
    """All the values of the axes that have images on them, in order."""


@dataclass
class Answer:
    claims: list[Claim] = field(default_factory=list)
    bisections: list[Bisection] = field(default_factory=list)


def within_matrix(measurements: Measurements, pair: Pair, edge: Edge | None) -> Claim:
    """The claim for two cells of a matrix, trying no version that neither of them has.

    `edge` is the boundary of an axis that the two cells lie on. Only the packages that the matrix leaves
    unpinned are told apart from it: where the user states several differences, `bisect` separates them.
    """
    mixer = Mixer(measurements, pair)
    if len(mixer.stated) > 1 or INTERPRETER in mixer.stated:
        return claims.ambiguous(pair)
    return _Search(Scope(), None).at_boundary(mixer, edge, lines_left=0)[0]


def bisect(measurements: Measurements, pair: Pair, scope: Scope) -> Answer:
    return (_in_steps if pair.failure.is_timed else _bisect)(measurements, pair, scope)


def _in_steps(measurements: Measurements, first: Pair, scope: Scope) -> Answer:
    """After each slowdown, the search goes on with its first bad release as the baseline."""
    whole = Answer()
    pair: Pair | None = first
    for _ in range(_MOST_STEPS):
        if not pair:
            break
        answer = _bisect(measurements, pair, scope)
        undecided = _undecided(measurements, answer, pair)
        if undecided and (nearer := timing.worsening(measurements, replace(pair, good=undecided))):
            pair = nearer
            continue
        whole = Answer(claims.merge([*whole.claims, *answer.claims]), [*whole.bisections, *answer.bisections])
        step = next(
            (x for x in answer.claims if x.asked_about and x.kind in ("introduced", "together")), None
        )
        pair = timing.worsening(measurements, replace(pair, good=step.pairs[0].bad)) if step else None
    return whole if whole.claims else Answer([claims.ambiguous(first)])


def _undecided(measurements: Measurements, answer: Answer, pair: Pair) -> Measured | None:
    """The last release inside a boundary that was too near the limit to be OK or NG."""
    inside = {(x.package, label) for claim in answer.claims for x in claim.edges for label in x.untested}
    keys = {
        x.cell for line in answer.bisections for x in line.releases if (line.package, x.version) in inside
    }
    found = [x for x in measurements if x.id in keys and timing.is_undecided(x, pair.check)]
    order = [x.cell for line in answer.bisections for x in line.releases]
    return max(found, key=lambda x: order.index(x.id), default=None)


def _bisect(measurements: Measurements, pair: Pair, scope: Scope) -> Answer:
    mixer = Mixer(measurements, pair, scope.images)
    search = _Search(scope, mixer.stated[0] if len(mixer.stated) == 1 else None)
    found = culprits.all_causes(mixer)
    made = [x for cause in found.causes for x in search.follow(mixer, cause, None, _MOST_LINES_IN_A_ROW)]
    made = claims.merge(made or [claims.ambiguous(pair)])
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
    return Answer([*asked, *(x for x in made if not x.failure.same_as(pair.failure))], bisections)


def on_another_model(measurements: Measurements, found: Claim, pair: Pair, scope: Scope) -> Claim | None:
    """The same claim for the model of `pair`, if that behaves alike on both sides of each boundary."""
    mixer = Mixer(measurements, pair, scope.images)
    changes = {x.name: x for x in mixer.changes if x.name != MODEL}
    if not found.edges or not all(edge.package in changes for edge in found.edges):
        return None
    at_bad = [changes[edge.package].to(edge.bad) for edge in found.edges]
    at_good = [[x.to(edge.good) if x.name == edge.package else x for x in at_bad] for edge in found.edges]
    bad, *goods = measurements.measure([mixer.cell(x) for x in (at_bad, *at_good)])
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
        edges=tuple(edges),
    )


@dataclass
class _Search:
    scope: Scope
    named: str | None
    """The package that the user asked about. What cannot be installed apart from it counts as its own."""
    lines: list[Line] = field(default_factory=list)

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
        # The change could not be tried without these, and they may have a part in the failure.
        beside = {x.name: [x.bad] for x in cause.pair.changes if x != change}
        return [replace(x, only_with={k: v for k, v in beside.items() if k not in x.blamed}) for x in found]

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
        newest = look_for_fix(line, change.bad) if upwards else None
        found = []
        for boundary in sorted(line.boundaries(), key=lambda x: x.is_fix == upwards):
            if self.scope.every_release or line.in_window(boundary, change.bad):
                edge = boundary.as_edge(change.name, line.days)
                asked = not boundary.is_fix and change.bad in dict(boundary.run)
                for claim in self.at_boundary(mixer.of(boundary.pair), edge, lines_left - 1):
                    own = [x.package for x in claim.edges] == [change.name]
                    found.append(replace(claim, newest=newest) if asked and own else claim)
        return found

    def _narrowed(self, mixer: Mixer, change: Change) -> Line | None:
        line = Line.of(mixer, change, self.scope.horizon)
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
                return boundary.as_edge(change.name, line.days)
        return None


def _between(measurements: Measurements, change: Change, pair: Pair) -> Edge:
    """The edge between a change's two ends, with all the releases between them untested."""
    good, bad = label_order(change.good), label_order(change.bad)
    if change.name == MODEL or not good or not bad:
        return Edge(change.name, change.good, change.bad, (pair,))
    days = {} if change.name == PYTHON else measurements.days(change.name, [change.good, change.bad])
    return Boundary(good > bad, change.good, change.bad, pair).as_edge(change.name, days)
