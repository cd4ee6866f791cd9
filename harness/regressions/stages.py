"""Where one package does two stages, find out in which of them its bad release does the damage."""

from dataclasses import replace

from harness.checks.check import OK
from harness.probing.measurements import Measurements
from harness.regressions.findings import Finding
from harness.search.lines import Boundary
from harness.search.mixing import Mixer


def with_stage_at_fault(measurements: Measurements, finding: Finding) -> Finding:
    if not isinstance(finding.cause, Boundary):
        return finding
    return replace(
        finding, evidence=replace(finding.evidence, at_fault=_at_fault(measurements, finding.cause))
    )


def _at_fault(measurements: Measurements, boundary: Boundary) -> tuple[str, ...]:
    pair, package = boundary.pairs[0], boundary.package
    if sum(stage.tool == package for stage in pair.bad.versions.stages.values()) < 2:
        return ()
    own = [change for change in pair.changes if change.name == package]
    alone = {stage: replace(change, stages=(stage,)) for change in own for stage in change.stages}
    if len(alone) == 1:  # The other stage comes after the failure, or writes the same bytes under both.
        return tuple(alone)
    packages = Mixer(measurements, pair).packages
    cells = measurements.measure(
        [packages.cell([*boundary.moved, change]) for change in alone.values()], aside=True
    )
    crossed = dict(zip(alone, cells, strict=True))
    failing = tuple(stage for stage, cell in crossed.items() if cell.fails_like(pair.failure, pair.check))
    is_settled = all(stage in failing or cell.verdict(pair.check) == OK for stage, cell in crossed.items())
    return failing or tuple(alone) if is_settled else ()
