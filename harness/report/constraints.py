"""The recommended pins, as a constraints file."""

import textwrap

from harness.plan.versions import Environments, Versions, installed_in
from harness.results.format import CellResult, Results
from harness.spec.pins import SKIP, as_version

MARK = "# Written by onnx-matrix."


def as_constraints(results: Results) -> str | None:
    if not results.recommendation or not results.recommendation.sets:
        return None
    sets = results.recommendation.sets
    chosen = next((x for x in sets if x.workaround), sets[0])
    cell = None if chosen.night else results.by_id().get(chosen.cell)
    beside = measured_with(cell, results.environments) if cell else chosen.measured_with
    others = [_line(name, label) for name, label in beside.items() if name not in chosen.pins]

    comments = textwrap.wrap(results.recommendation.words, 98)
    comments += textwrap.wrap(f"Needs: {chosen.workaround.python}", 200) if chosen.workaround else []
    lines = [MARK, *(f"# {words}" for words in comments), *(_line(*pin) for pin in chosen.pins.items())]
    return "\n".join([*lines, *(["", "# What they were measured with:", *others] if others else []), ""])


def measured_with(cell: CellResult, environments: Environments) -> dict[str, str]:
    return installed_in([Versions.of(cell, environments)], with_export=False)


def _line(name: str, label: str) -> str:
    if name in ("python", "interpreter") or not as_version(label):
        return f"# {name}: " + ("left out" if label == SKIP else " ".join(label.split()))
    return f"{name}=={label}"
