"""From a lost check to findings that are not yet confirmed: the changes that matter, then their releases."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from harness.checks.check import OK
from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.plan.versions import ABSENT, INTERPRETER, MODEL
from harness.probing.measurements import Measurements
from harness.regressions import merging
from harness.regressions.compare import Lost
from harness.regressions.effort import Effort
from harness.regressions.findings import Finding, SearchLog, Together
from harness.regressions.following import ReleaseSearch
from harness.search import timing
from harness.search.culprits import Culprits
from harness.search.fixes import look_for_fix
from harness.search.lines import Boundary
from harness.search.mixing import Mixer

# A boundary may turn out to be another package's, whose releases are then searched too.
_MOST_LINES_IN_A_ROW = 3
_MOST_SLOWDOWNS = 12

Tell = Callable[[Sequence[Finding]], None]
"""Gets each culprit's boundary as soon as it is found."""


def locate(
    measurements: Measurements, lost: Lost, effort: Effort, tell: Tell = lambda _: None
) -> list[Finding]:
    """At least one finding answers the lost check. Those that the search met on its way come last."""
    pair = effort.cheapest(measurements, lost.pair)
    found: list[Finding] = []
    if not effort.new_releases:
        found = _within_grid(measurements, lost, pair, effort)
    elif pair.failure.is_timing:
        found = _slowdowns(measurements, lost, effort)
    else:
        with measurements.within(effort.budget, "the release"):
            found = _bisect(measurements, SearchLog(lost), pair, effort, tell)
        found = found or [Finding.ambiguous(_nearest_measured(measurements, pair))]
    asked = [finding for finding in found if finding.failure.same_as(pair.failure)]
    met = [finding for finding in found if not finding.failure.same_as(pair.failure)]
    return [*(answering(finding, lost) for finding in asked or [Finding.ambiguous(pair)]), *met]


def with_suspects_left(measurements: Measurements, lost: Lost) -> Finding:
    """What can be said of a search that was stopped."""
    return answering(Finding.ambiguous(_nearest_measured(measurements, lost.pair)), lost)


def _nearest_measured(measurements: Measurements, pair: Pair) -> Pair:
    """Of the cells so far, an OK and a failing one that differ in the fewest packages."""
    own = [x for x in measurements if x.model == pair.bad.model and not x.cell.repeat and not x.cell.slot]
    goods = [pair.good, *(x for x in own if x.verdict(pair.check) == OK)]
    bads = [pair.bad, *(x for x in own if x.fails_like(pair.failure, pair.check))]
    pairs = [replace(pair, good=good, bad=bad) for good in goods for bad in bads]
    return min(pairs, key=lambda x: len(x.changes) or math.inf) if pairs[0].changes else pair


def answering(finding: Finding, lost: Lost) -> Finding:
    """The finding as the answer to the lost check, with what a grid shows of the other axes."""
    if not (grid := lost.grid):
        cells = finding.cells if finding.is_fix else merging.union(finding.cells, [lost.pair.bad.id])
        return replace(finding, lost=(lost,), cells=cells, tests=lost.pair.tests)
    joint = {x.package: list(x.window) for x in grid.boundaries if grid.boundaries[1:]}
    others = replace(
        finding.others,
        cleared=tuple(
            x for x in merging.union(grid.cleared, finding.others.cleared) if x not in finding.named
        ),
        only_with={x: labels for x, labels in {**grid.only_with, **joint}.items() if x not in finding.named},
        side=grid.side,
    )
    return replace(finding, lost=(lost,), cells=grid.cells, tests=lost.pair.tests, others=others)


def _within_grid(measurements: Measurements, lost: Lost, pair: Pair, effort: Effort) -> list[Finding]:
    """It tries no version that neither cell has, and tells only unpinned packages apart from an axis.

    Where the user states several differences, `bisect` separates them.
    """

    def at(pair: Pair, boundary: Boundary | None) -> Finding:
        mixer = Mixer(measurements, pair)
        if len(mixer.packages.stated) > 1 or INTERPRETER in mixer.packages.stated:
            return Finding.ambiguous(pair)
        finding = ReleaseSearch(SearchLog(lost), effort).at_boundary(mixer, boundary, lines_left=0)[0]
        if (
            boundary
            and boundary.pairs[0] is pair
            and boundary.pairs[1:]
            and isinstance(finding.cause, Boundary)
        ):
            return replace(finding, cause=replace(finding.cause, pairs=boundary.pairs))
        return finding

    boundaries = lost.grid.boundaries if lost.grid else ()
    if not boundaries:  # A slowdown that no two neighbours show is the sum of small ones.
        return [Finding.ambiguous(pair) if pair.failure.is_timing else at(pair, None)]
    found = [at(effort.cheapest(measurements, boundary.pairs[0]), boundary) for boundary in boundaries]
    own = [
        x.cause
        for x, y in zip(found, boundaries, strict=True)
        if isinstance(x.cause, Boundary) and x.named == {y.package}
    ]
    return [Finding.of(pair, Together(tuple(own)))] if len(own) == len(found) > 1 else found


def _bisect(
    measurements: Measurements, log: SearchLog, pair: Pair, effort: Effort, tell: Tell
) -> list[Finding]:
    mixer = Mixer(measurements, pair)
    log.named = mixer.packages.stated[0] if len(mixer.packages.stated) == 1 else None
    search, culprits, found = ReleaseSearch(log, effort), Culprits(mixer), list[Finding]()
    for cause in culprits.find():
        found += search.follow(mixer, cause, None, _MOST_LINES_IN_A_ROW)
        tell(found)
    found = [
        _of_search(measurements, finding, log)
        for finding in merging.across_models(found or [Finding.ambiguous(pair)])
    ]
    log.suspects = culprits.suspects([x.pair.bad for x in found if x.failure.same_as(pair.failure)])
    cleared = tuple(suspect.package for suspect in log.suspects if suspect.verdict == "cleared")
    unused = tuple(suspect.package for suspect in log.suspects if suspect.verdict == "not used")
    return [
        replace(x, others=replace(x.others, cleared=cleared, unused=unused))
        if x.failure.same_as(pair.failure)
        else x
        for x in found
    ]


def _of_search(measurements: Measurements, finding: Finding, log: SearchLog) -> Finding:
    ends, gone = log.lost.pair, [x.package for x in finding.boundaries if x.bad == ABSENT]
    needers = {name for package in gone for name in measurements.prober.dependents(ends.good, package)}
    dropped_by = tuple(change for change in ends.changes if change.name in needers)
    good, bad = finding.pair.good.versions, finding.pair.bad.versions
    beside = {
        change.name: change.bad
        for change in log.lost.pair.good.versions.diff(bad)
        if change.name not in finding.named and change.bad in good.labels_of(change.name)
    }
    return replace(
        finding,
        evidence=replace(finding.evidence, searches=(log,), searched_on=finding.pair.bad.model),
        others=replace(finding.others, measured_with=beside, dropped_by=dropped_by),
    )


def _slowdowns(measurements: Measurements, lost: Lost, effort: Effort) -> list[Finding]:
    """After each slowdown, the search goes on with its first bad release as the baseline."""
    whole: list[Finding] = []
    pair: Pair | None = lost.pair
    for _ in range(_MOST_SLOWDOWNS):
        if not pair:
            break
        log = SearchLog(lost)
        found = _bisect(measurements, log, pair, effort, lambda _: None)
        undecided = [x for x in _inside_boundaries(found, log) if timing.is_undecided(x, pair.check)]
        if undecided and (nearer := timing.worsening(measurements, replace(pair, good=undecided[-1]))):
            pair = nearer
            continue
        whole += found
        steps = [x.pair.bad for x in found if x.is_blame and not x.is_fix and x.failure.same_as(pair.failure)]
        pair = timing.worsening(measurements, replace(pair, good=steps[0])) if steps else None
    return whole


def _inside_boundaries(found: Sequence[Finding], log: SearchLog) -> Iterator[Measured]:
    """The releases that were measured, and were neither OK nor NG."""
    inside = {(x.package, label) for finding in found for x in finding.boundaries for label in x.untested}
    for line in log.lines:
        yield from (
            line.measured[x] for x in line.labels if (line.package, x) in inside and x in line.measured
        )


def with_later_releases(finding: Finding, effort: Effort) -> tuple[Finding, list[Finding]]:
    """Go on from a confirmed boundary to the newest release. It also gives the boundaries that lie there."""
    line, boundary = finding.evidence.line, finding.cause
    if not line or not isinstance(boundary, Boundary):
        return finding, []
    log = next(log for log in finding.evidence.searches if any(own is line for own in log.lines))
    search, seen = ReleaseSearch(log, effort), {(x.good, x.bad) for x in line.transitions()}
    later = look_for_fix(line)
    transitions = search.of_interest(line)
    window = next(x.window for x in transitions if (x.good, x.bad) == (boundary.good, boundary.bad))
    new = [x for x in transitions if (x.good, x.bad) not in seen]
    met = [
        _of_search(line.mixer.measurements, x, log)
        for x in search.at_transitions(line, new, _MOST_LINES_IN_A_ROW)
    ]
    return replace(finding, cause=replace(boundary, window=window), later=later), met


def on_another_model(measurements: Measurements, finding: Finding, pair: Pair) -> Finding | None:
    """The same finding for the model of `pair`, if that behaves alike at each of its boundaries."""
    mixer = Mixer(measurements, pair)
    changes = {change.name: change for change in mixer.items}
    if not finding.is_blame or MODEL in changes or not finding.named <= changes.keys():
        return None
    measurements.prober.say(f"trying the same two releases on {pair.bad.model}")
    at_bad = {x.package: changes[x.package].to(x.bad) for x in finding.boundaries}
    at_good = [at_bad | {x.package: changes[x.package].to(x.good)} for x in finding.boundaries]
    bad, *goods = measurements.measure([mixer.cell(list(x.values())) for x in (at_bad, *at_good)])
    boundaries = []
    for boundary, good in zip(finding.boundaries, goods, strict=True):
        shown, allowed = Pair(good, bad, pair.check), {boundary.package, *(x.name for x in boundary.moved)}
        if good.verdict(pair.check) != OK or not bad.fails_like(finding.failure, pair.check):
            return None
        if not {change.name for change in shown.changes} <= allowed:
            return None
        boundaries.append(replace(boundary, pairs=(shown,)))
    return replace(
        finding,
        cause=Together(tuple(boundaries)) if boundaries[1:] else boundaries[0],
        models=(bad.model,),
        cells=(bad.id,),
        lost=(),
        evidence=replace(finding.evidence, pairs=boundaries[-1].pairs),
        others=replace(finding.others, only_with={}),
    )
