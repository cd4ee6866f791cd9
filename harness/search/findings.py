"""Turn a confirmed claim into the finding that is stored."""

from collections.abc import Sequence
from typing import Any

from harness.plan.versions import Change
from harness.results.format import CHANGED_OUTPUT, Finding
from harness.search.claims import Claim

MOST_DIFFERENCES = 20
_OF_COMPARISON = {"metric", "ratio", "interval", "against"}


def as_finding(claim: Claim) -> Finding:
    """The finding without its words, which `wording` adds."""
    return Finding(
        kind=claim.kind,
        models=list(claim.models),
        signature=claim.failure.signature,
        stage=claim.failure.stage,
        message=claim.failure.message,
        cleared=list(claim.cleared),
        unused=list(claim.unused),
        only_with=dict(claim.only_with),
        side=claim.side,
        counts=dict(claim.counts),
        unconfirmed=claim.unconfirmed,
        newest=claim.newest,
        at_fault=list(claim.at_fault),
        cures=list(claim.cures),
        line=next((x.line for x in claim.bad.result.stages if x.line and x.case == claim.failure.case), ""),
        no_cures=dict(claim.no_cures),
        at_import=claim.failure.at_import,
        tests=list(claim.tests),
        differences=_differences(claim),
        unsteady=bool(claim.rates),
        excused=claim.excused,
        measured_with=dict(claim.measured_with),
        searched_on=claim.searched_on,
        pairs=[(pair.good.id, pair.bad.id) for pair in claim.pairs],
        cells=list(claim.cells),
        **_blame(claim),
        **(claim.comparison.model_dump(include=_OF_COMPARISON) if claim.comparison else {}),
    )


def _differences(claim: Claim) -> list[str]:
    messages = (x.failure.message for x in claim.answers[1:] if x.failure.kind == CHANGED_OUTPUT)
    return [x for x in dict.fromkeys(messages) if x != claim.failure.message][:MOST_DIFFERENCES]


def _blame(claim: Claim) -> dict[str, Any]:
    if len(claim.edges) > 1:
        return {
            "packages": {edge.package: edge.bad for edge in claim.edges},
            "untested": [f"{edge.package} {label}" for edge in claim.edges for label in edge.untested],
        }
    if not claim.edges:
        suspects = _by_package(claim.suspects)
        stated = {name for pair in claim.pairs[:1] for x in (pair.good, pair.bad) for name in x.result.pins}
        return {
            "package": claim.simplifier,
            "packages": {name: bad for name, (_, bad) in suspects.items()},
            "moved": {name: move for name, move in suspects.items() if name not in stated},
        }
    (edge,) = claim.edges
    good, bad = ("first_good", "last_bad") if edge.is_fix else ("last_good", "first_bad")
    return {
        "package": edge.package,
        good: edge.commits[edge.good].hash if edge.commits else edge.good,
        bad: edge.commits[edge.bad].hash if edge.commits else edge.bad,
        "subject": edge.commits[edge.good if edge.is_fix else edge.bad].subject if edge.commits else "",
        "window": edge.window,
        "untested": list(edge.untested),
        "masked": list(edge.masked),
        "dates": dict(edge.dates),
        "moved": _by_package(claim.moved),
        "brings": {} if edge.is_fix else _brought(claim),
    }


def _brought(claim: Claim) -> dict[str, str]:
    pair, package = claim.pairs[0], claim.edges[0].package
    ours, theirs = pair.good.versions.stages, pair.bad.versions.stages
    stages = [x for change in pair.changes for x in change.stages if x in ours and x in theirs]
    added = (
        (x, label)
        for stage in stages
        for x, label in theirs[stage].labels.items()
        if x not in ours[stage].labels
    )
    return {name: label for name, label in added if name != package}


def _by_package(changes: Sequence[Change]) -> dict[str, tuple[str, str]]:
    """Each package's two versions. Where the stages have different ones, the stages are named."""
    found = {}
    for name in dict.fromkeys(change.name for change in changes):
        own = [change for change in changes if change.name == name]
        places = [f" in {' and '.join(x.stages)}" if len(own) > 1 else "" for x in own]
        found[name] = (
            " / ".join(x.good + place for x, place in zip(own, places, strict=True)),
            " / ".join(x.bad + place for x, place in zip(own, places, strict=True)),
        )
    return found
