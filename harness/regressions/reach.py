"""Which cells a finding speaks of. Two causes can share a signature, so the failure alone does not tell."""

from harness.checks.measured import Measured
from harness.checks.pair import Pair
from harness.plan.versions import ABSENT, MODEL, by_package
from harness.regressions.findings import Ambiguous, Finding, NeverWorked
from harness.spec.pins import label_order


def accounts_for(finding: Finding, cell: Measured) -> bool:
    return (
        cell.model in finding.models
        and any(map(finding.is_about, cell.faults))
        and on_bad_side(finding, cell)
    )


def is_crossed(finding: Finding, pair: Pair) -> bool:
    """Whether the pair has the finding's failure, and goes from its good side to its bad side."""
    is_alike = pair.failure.same_as(finding.failure) and pair.tests == finding.tests
    return is_alike and on_bad_side(finding, pair.bad) and not on_bad_side(finding, pair.good)


def on_bad_side(finding: Finding, cell: Measured) -> bool:
    """Whether the cell has the versions that the finding names, however it ended."""
    match finding.cause:
        case NeverWorked(simplifier=str(name)):
            return name in cell.result.tools.values()
        case Ambiguous(suspects):
            return all(_is_beyond(cell, name, *ends) for name, ends in by_package(suspects).items())
    return all(_is_beyond(cell, x.package, *x.ends, x.is_fix) for x in finding.boundaries)


def _is_beyond(cell: Measured, package: str, good: str, bad: str, is_fix: bool = False) -> bool:
    labels = cell.versions.labels_of(package)
    if bad == ABSENT:
        return not labels
    if package == MODEL or not (edge := label_order(bad)):  # A hash or an image has no order.
        return labels.isdisjoint({good, f"git@{good[:7]}"})
    other_end = label_order(good)
    # The bad side may be the older one without being a fix, as of Python.
    is_downwards = other_end > edge if other_end and other_end[0] != edge[0] else is_fix
    versions = (order[0] for order in map(label_order, labels - {good}) if order)
    return any(version <= edge[0] if is_downwards else version >= edge[0] for version in versions)
