"""What else differed between two cells, beside the package that is about to be blamed."""

from collections.abc import Collection, Mapping

from harness.results.format import CellResult, EnvironmentInfo
from harness.spec import tools

Environments = Mapping[str, EnvironmentInfo]
Moved = dict[str, tuple[str, str]]

ABSENT = "not installed"

_BEHIND = {
    "export": ("export",),
    "simplify": ("export", "simplify"),
    "check": ("export", "simplify", "check"),
}


def stages_behind(bad: CellResult) -> tuple[str, ...]:
    """The stages whose environments can have a hand in the cell's failure."""
    return _BEHIND.get(bad.stage or "", ("export", "simplify", "load"))


def moved(good: CellResult, bad: CellResult, environments: Environments, blamed: Collection[str]) -> Moved:
    """Packages that both sides have, in other versions, or that `install` gave to one side only.

    One that a release adds is part of that release.
    """
    outputs = [{x.stage: x.output for x in cell.stages if x.output} for cell in (good, bad)]
    one_sided = set(good.install) ^ set(bad.install)
    found: dict[str, dict[str, tuple[str, str]]] = {}
    for stage in stages_behind(bad):
        ours, theirs = (environments.get(cell.environments.get(stage, "")) for cell in (good, bad))
        # An export also writes the reference, so for compare its model alone shows too little.
        same_output = stage in outputs[0] and outputs[0][stage] == outputs[1].get(stage)
        if same_output and (stage, bad.stage) != ("export", "compare"):
            continue
        if not ours or not theirs or "image" in (ours.kind, theirs.kind):  # An image is one whole.
            continue
        for name, pair in differences(ours.packages, theirs.packages, one_sided).items():
            if name not in blamed:
                found.setdefault(name, {})[stage] = pair
    return {name: over_stages(pairs) for name, pairs in found.items()}


def differences(ours: Mapping[str, str], theirs: Mapping[str, str], one_sided: Collection[str]) -> Moved:
    """Between one stage's two environments."""
    pairs = {name: (ours.get(name, ABSENT), theirs.get(name, ABSENT)) for name in {**ours, **theirs}}
    return {
        name: pair
        for name, pair in pairs.items()
        if pair[0] != pair[1] and (ABSENT not in pair or name in one_sided) and not tools.is_part(name)
    }


def over_stages(pairs: Mapping[str, tuple[str, str]]) -> tuple[str, str]:
    """One package's move. Where the stages made different ones, it is words and no release."""
    if len(set(pairs.values())) == 1:
        return next(iter(pairs.values()))
    good, bad = (" / ".join(f"{pair[side]} in {stage}" for stage, pair in pairs.items()) for side in (0, 1))
    return good, bad
