"""Which cells a finding speaks of. Two causes can share a signature, so that alone does not tell."""

import operator
from collections.abc import Callable
from typing import Any

from harness.analysis.drift import Environments
from harness.results.format import CellResult, Finding
from harness.spec.pins import SKIP, label_order

MODEL = "the model file"
"""Stands in a finding where a package's name would. No package can have it."""


def model_label(cell: CellResult) -> str:
    return (cell.source or "")[:12]


def accounts_for(finding: Finding, cell: CellResult, environments: Environments) -> bool:
    same_failure = cell.signature == finding.signature and cell.model in finding.models
    return same_failure and on_bad_side(finding, cell, environments)


def on_bad_side(finding: Finding, cell: CellResult, environments: Environments) -> bool:
    """Whether the cell has the versions that the finding blames, however it ended."""

    def has(package: str, bad: str, beyond: Callable[[Any, Any], bool], good: str | None = None) -> bool:
        labels = _labels(cell, package, environments)
        if package == MODEL or not (edge := label_order(bad)):  # A hash or an image has no order.
            return good not in labels
        return any(beyond(order, edge) for order in map(label_order, labels) if order)

    if finding.package and finding.first_bad:
        return has(finding.package, finding.first_bad, operator.ge, finding.last_good)
    if finding.package and finding.last_bad:
        return has(finding.package, finding.last_bad, operator.le, finding.first_good)
    if finding.package:
        return bool(_labels(cell, finding.package, environments) - {SKIP})
    return all(has(package, label, operator.ge) for package, label in finding.packages.items())


def _labels(cell: CellResult, package: str, environments: Environments) -> set[str]:
    if package == MODEL:
        return {model_label(cell)}
    infos = [environments[key] for key in cell.environments.values() if key in environments]
    installed = {
        info.packages[package] for info in infos if package in info.packages and info.kind != "image"
    }
    return installed or {pins[package] for pins in (cell.pins, cell.loading_pins) if package in pins}
