"""The recommended pins, as a constraints file."""

import textwrap

from harness.results.format import Results
from harness.spec.pins import SKIP, as_version

MARK = "# Written by onnx-matrix."


def as_constraints(results: Results) -> str | None:
    if not results.recommendation or not results.recommendation.sets:
        return None
    sets = results.recommendation.sets
    chosen = next((x for x in sets if x.workaround), sets[0])
    cell = results.by_id().get(chosen.cell)
    # Beside the pins, what they were measured with, wherever the stages agree. A recipe pins export.
    seen: dict[str, set[str]] = {}
    for stage, key in cell.environments.items() if cell else ():
        if stage != "export" and results.environments[key].kind != "image":
            for name, label in results.environments[key].packages.items():
                seen.setdefault(name, set()).add(label)
    others = {
        name: min(labels) for name, labels in seen.items() if len(labels) == 1 and name not in chosen.pins
    }

    def line(name: str, label: str) -> str:
        if name in ("python", "interpreter") or not as_version(label):
            return f"# {name}: " + ("left out" if label == SKIP else " ".join(label.split()))
        return f"{name}=={label}"

    comments = textwrap.wrap(results.recommendation.words, 98)
    comments += textwrap.wrap(f"Needs: {chosen.workaround.python}", 200) if chosen.workaround else []
    lines = [MARK, *(f"# {words}" for words in comments), *(line(*pin) for pin in chosen.pins.items())]
    return (
        "\n".join(
            [
                *lines,
                *(["", "# What they were measured with:"] if others else []),
                *(line(*pin) for pin in others.items()),
            ]
        )
        + "\n"
    )
