"""The recommended sets of versions, in words."""

from collections.abc import Mapping

from harness.regressions.recommend import Advice
from harness.results.format import PinSet, Recommendation
from harness.spec.pins import SKIP
from harness.words import listed, night_in_words


def recommendation(advice: Advice) -> Recommendation | None:
    return Recommendation(words=_words(advice), sets=advice.sets) if advice.sets else None


def _words(advice: Advice) -> str:
    first = advice.sets[0]
    is_ok = not first.breaks and not first.untested
    if advice.basis == "old state":
        return "No newer set was measured OK, so constraints.txt has the versions that worked before."
    if advice.basis == "new state":
        others = listed((f"{name} {label}" for name, label in first.differs.items()), 20)
        kept = f"has {others}, and the new versions of the rest" if others else "has all the new versions"
        return f"The set in constraints.txt was measured to lose nothing. It {kept}."
    if first.night:
        which = "under which every model was OK" if is_ok else "that had fewer failures"
        return (
            f"The last set {which}, measured on the night of {night_in_words(first.night)}: "
            f"{_in_words(first.pins)}."
        )
    if is_ok:
        return f"The newest measured set under which every model is OK: {_in_words(first.pins)}."
    best = "; ".join(f"{_in_words(pins.pins)} ({_cost(pins)})" for pins in advice.sets)
    words = f"No set that was measured has every model OK. The best: {best}."
    if first.workaround:
        words += (
            f" The first is OK for every model with a workaround that was tried: {first.workaround.words}."
        )
    return words


def _in_words(pins: Mapping[str, str]) -> str:
    return ", ".join(f"no {name}" if label == SKIP else f"{name} {label}" for name, label in pins.items())


def _cost(pins: PinSet) -> str:
    costs = ("breaks", pins.breaks), ("not tested on", pins.untested)
    return "; ".join(f"{verb} {listed(models)}" for verb, models in costs if models)
