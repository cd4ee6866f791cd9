"""Where one package does two stages, find out in which of them its bad release does the damage."""

from dataclasses import replace

from harness.checks.check import OK
from harness.search.claims import Claim
from harness.search.mixing import Mixer
from harness.search.prober import Measurements


def with_stage_at_fault(measurements: Measurements, claim: Claim) -> Claim:
    if len(claim.edges) != 1:
        return claim
    pair, package = claim.edges[0].pairs[0], claim.edges[0].package
    if sum(stage.tool == package for stage in pair.bad.versions.stages.values()) < 2:
        return claim
    own = [change for change in pair.changes if change.name == package]
    alone = {stage: replace(change, stages=(stage,)) for change in own for stage in change.stages}
    if len(alone) == 1:  # The other stage comes after the failure, or writes the same bytes under both.
        return replace(claim, at_fault=tuple(alone))
    mixer, others = Mixer(measurements, pair), [x for x in pair.changes if x not in own]
    cells = measurements.measure(
        [mixer.packages.cell([*others, change]) for change in alone.values()], aside=True
    )
    crossed = dict(zip(alone, cells, strict=True))
    failing = tuple(stage for stage, cell in crossed.items() if cell.fails_like(pair.failure, pair.check))
    is_settled = all(stage in failing or cell.verdict(pair.check) == OK for stage, cell in crossed.items())
    return replace(claim, at_fault=failing or tuple(alone)) if is_settled else claim
