"""What else differed between two cells, beside the package that is about to be blamed."""

from collections.abc import Collection, Mapping

from harness.results import CellResult, EnvironmentInfo
from harness.spec import tools

Environments = Mapping[str, EnvironmentInfo]
Moved = dict[str, tuple[str, str]]

_BEHIND = {
    "export": ("export",),
    "simplify": ("export", "simplify"),
    "check": ("export", "simplify", "check"),
}


def stages_behind(bad: CellResult) -> tuple[str, ...]:
    """The stages whose environments can have a hand in the cell's failure."""
    return _BEHIND.get(bad.stage or "", ("export", "simplify", "load"))


def moved(good: CellResult, bad: CellResult, environments: Environments, blamed: Collection[str]) -> Moved:
    """Packages that both sides have, in other versions. One that a release adds is part of that release."""
    outputs = [{x.stage: x.output for x in cell.stages if x.output} for cell in (good, bad)]
    found: Moved = {}
    for stage in stages_behind(bad):
        ours, theirs = (environments.get(cell.environments.get(stage, "")) for cell in (good, bad))
        # An export also writes the reference, so for compare its model alone shows too little.
        same_output = stage in outputs[0] and outputs[0][stage] == outputs[1].get(stage)
        if same_output and (stage, bad.stage) != ("export", "compare"):
            continue
        if not ours or not theirs or "image" in (ours.kind, theirs.kind):  # An image is one whole.
            continue
        for name, version in ours.packages.items():
            if (
                theirs.packages.get(name, version) != version
                and name not in blamed
                and not tools.is_part(name)
            ):
                found[name] = version, theirs.packages[name]
    return found
