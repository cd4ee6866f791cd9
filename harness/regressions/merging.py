"""Join the findings that say the same."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from harness.regressions.findings import Ambiguous, Cause, Counts, Finding, Flaky, Together
from harness.results.format import CHANGED_OUTPUT
from harness.search.lines import Boundary

T = TypeVar("T")
MOST_DIFFERENCES = 20


def across_models(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for all the models on which the same was seen."""

    def identity(finding: Finding) -> Hashable:
        # Each model has its own ratio to its baseline, and its own rates of failing.
        is_own = finding.failure.is_timing or (finding.is_blame and not finding.is_steady)
        gaps = tuple((boundary.untested, boundary.masked) for boundary in finding.boundaries)
        return _cause_key(finding), gaps, finding.failure.signature, finding.tests, is_own and finding.models

    return _merged(findings, identity, _joined)


def for_report(findings: Iterable[Finding]) -> list[Finding]:
    """Of the tests or the lines of output that one release breaks, the first gives the message.

    A package that breaks something is not called innocent of anything else.
    """

    def identity(finding: Finding) -> Hashable:
        is_listed = finding.is_steady if finding.tests else finding.failure.kind == CHANGED_OUTPUT
        return (_cause_key(finding), finding.models, bool(finding.tests)) if is_listed else id(finding)

    found = _merged(across_models(findings), identity, _with_further_check)
    blamed = {name for finding in found if finding.is_blame for name in finding.named}
    return [
        replace(x, others=replace(x.others, cleared=tuple(y for y in x.others.cleared if y not in blamed)))
        for x in found
    ]


def _merged(
    findings: Iterable[Finding],
    identity: Callable[[Finding], Hashable],
    join: Callable[[Finding, Finding], Finding],
) -> list[Finding]:
    merged: dict[Hashable, Finding] = {}
    for finding in findings:
        key = identity(finding)
        merged[key] = join(merged[key], finding) if key in merged else finding
    return list(merged.values())


def _cause_key(finding: Finding) -> Hashable:
    cause, side = finding.cause, finding.others.side
    if isinstance(cause, Ambiguous):
        return frozenset((change.name, change.bad) for change in cause.suspects), side
    if finding.boundaries:
        return (
            type(cause).__name__,
            tuple((boundary.package, boundary.ends) for boundary in finding.boundaries),
            side,
        )
    return cause, side


def _joined(old: Finding, new: Finding) -> Finding:
    """It keeps only what is true of both."""
    ours, theirs = old.evidence, new.evidence
    evidence = replace(
        ours,
        pairs=union(ours.pairs, theirs.pairs),
        searches=union(ours.searches, theirs.searches),
        line=ours.line or theirs.line,
        counts=_sum(ours.counts, theirs.counts) if isinstance(old.cause, Flaky) else ours.counts,
    )
    others = replace(
        old.others,
        cleared=tuple(name for name in old.others.cleared if name in new.others.cleared),
        only_with={
            x: values for x, values in old.others.only_with.items() if new.others.only_with.get(x) == values
        },
    )
    return replace(
        old,
        cause=_joined_cause(old, new),
        models=union(old.models, new.models),
        cells=union(old.cells, new.cells),
        lost=union(old.lost, new.lost),
        evidence=evidence,
        others=others,
        later=old.later or new.later,
        ways_out=old.ways_out or new.ways_out,
    )


def _joined_cause(old: Finding, new: Finding) -> Cause:
    boundaries = tuple(
        replace(
            ours,
            pairs=union(ours.pairs, theirs.pairs),
            window=tuple(x for x in ours.window if x in theirs.window),
        )
        for ours, theirs in zip(old.boundaries, new.boundaries, strict=True)
    )
    if isinstance(old.cause, Boundary):
        return boundaries[0]
    return Together(boundaries) if isinstance(old.cause, Together) else old.cause


def _with_further_check(first: Finding, other: Finding) -> Finding:
    differences = () if first.tests else (other.failure.message, *other.differences)
    return replace(
        _joined(first, other),
        tests=union(first.tests, other.tests),
        differences=union(first.differences, differences)[:MOST_DIFFERENCES],
        evidence=replace(first.evidence, searches=union(first.evidence.searches, other.evidence.searches)),
        later=first.later if first.later == other.later else None,
        ways_out=tuple(x for x in first.ways_out if any(x.versions == y.versions for y in other.ways_out)),
    )


def union(ours: Sequence[T], theirs: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys((*ours, *theirs)))


def _sum(ours: Counts, theirs: Counts) -> Counts:
    return {side: dict(Counter(ours.get(side)) + Counter(theirs.get(side))) for side in {**ours, **theirs}}
