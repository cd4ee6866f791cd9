"""Which cells a finding speaks of. Two causes can share a signature, so the failure alone does not tell."""

import operator
from collections.abc import Callable
from typing import Any

from harness.checks.measured import Measured
from harness.checks.signatures import Failure
from harness.plan.versions import ABSENT, MODEL
from harness.results.format import Finding
from harness.spec.pins import label_order


def failure_in(finding: Finding) -> Failure:
    case = next(iter(finding.tests), "")
    return Failure(finding.stage or "", finding.signature or "", finding.message, case, finding.at_import)


def accounts_for(finding: Finding, cell: Measured) -> bool:
    return cell.model in finding.models and cell.has(failure_in(finding)) and on_bad_side(finding, cell)


def on_bad_side(finding: Finding, cell: Measured) -> bool:
    """Whether the cell has the versions that the finding blames, however it ended."""

    def has(package: str, bad: str, beyond: Callable[[Any, Any], bool], good: str | None = None) -> bool:
        labels = cell.versions.labels_of(package)
        if bad == ABSENT:
            return not labels
        if package == MODEL or not (edge := label_order(bad)):  # A hash or an image has no order.
            return labels.isdisjoint({good, f"git@{(good or '')[:7]}"})
        other_end = label_order(good or "")
        if other_end and other_end[0] != edge[0]:  # The bad side may be the older one, as of Python.
            beyond = operator.ge if other_end < edge else operator.le
        return any(beyond(order[0], edge[0]) for order in map(label_order, labels - {good or ""}) if order)

    if finding.package and finding.first_bad:
        return has(finding.package, finding.first_bad, operator.ge, finding.last_good)
    if finding.package and finding.last_bad:
        return has(finding.package, finding.last_bad, operator.le, finding.first_good)
    if finding.package:
        return finding.package in cell.result.tools.values()
    return all(has(package, label, operator.ge) for package, label in finding.packages.items())
