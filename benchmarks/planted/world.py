"""A world: packages, their releases and dependencies, and the faults that are planted in them."""

import datetime
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.checks.clues import Clues

FIRST_DAY = datetime.date(2024, 1, 1)
Installed = Mapping[str, int]
"""By package, the number of its release."""


def label(release: int) -> str:
    return f"1.{release}"


def number(text: str) -> int:
    return int(text.removeprefix("1."))


def day(release: int) -> datetime.date:
    """Every package has its release n in the same week, so that dependencies move along with a pin."""
    return FIRST_DAY + datetime.timedelta(weeks=release)


@dataclass(frozen=True)
class Package:
    releases: int
    needs: Mapping[str, Sequence[range | None]] = field(default_factory=dict)
    """By dependency and for each release: the releases that it accepts, or None if it does not need it."""
    without_wheel: frozenset[int] = frozenset()
    unimportable: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Fault:
    message: str
    stage: str
    when: Mapping[str, range | None]
    """It strikes if each of these packages is at one of these releases, or is missing where it says None."""
    models: frozenset[str] | None = None
    """None stands for all models."""

    def strikes(self, model: str, installed: Installed) -> bool:
        fits = (
            x not in installed if span is None else installed.get(x) in span for x, span in self.when.items()
        )
        return model in (self.models or (model,)) and all(fits)


@dataclass(frozen=True)
class World:
    packages: Mapping[str, Package]
    roots: tuple[str, ...]
    """The packages that the user asks for. The others are installed as dependencies."""
    faults: tuple[Fault, ...] = ()
    models: tuple[str, ...] = ("model",)
    flakiness: float = 0
    """The chance that an execution fails, whatever the versions."""
    seed: int = 0
    clues: Clues = field(default_factory=Clues)
    """What every failure points to, rightly or not."""

    def failure(self, model: str, installed: Installed) -> Fault | None:
        """The fault that shows: the one in the earliest stage."""
        striking = [fault for fault in self.faults if fault.strikes(model, installed)]
        return min(striking, key=lambda fault: fault.stage != "load", default=None)


def generate(seed: int, flaky: bool) -> World:
    draw = random.Random(seed)
    names = [f"pkg{letter}" for letter in "abcdefgh"[: draw.randint(2, 8)]]
    roots = names[: draw.randint(1, min(len(names), 4))]
    releases = draw.randint(3, 12)
    needs: dict[str, dict[str, list[range | None]]] = {name: {} for name in names}
    for at, name in enumerate(names):
        if name not in roots or (at and draw.random() < 0.15):
            needs[draw.choice(names[:at])][name] = _requirement(draw, releases)
    packages = {
        name: Package(releases, needs[name], _some(draw, releases), _some(draw, releases)) for name in names
    }
    models = tuple(f"model{n}" for n in range(draw.choice([1, 1, 2, 3])))
    count = draw.choice([0, 0, 1]) if flaky else draw.choice([1, 1, 1, 2, 3])
    faults = tuple(
        _fault(draw, word, names, roots, releases, models) for word in ("red", "green", "blue")[:count]
    )
    flakiness = draw.uniform(0.05, 0.95) if flaky else 0
    clues = Clues(tuple(draw.sample(names, draw.randint(0, 2))), draw.choice([None, draw.sample(names, 1)]))
    return World(packages, tuple(roots), faults, models, flakiness, seed, clues)


def _some(draw: random.Random, releases: int) -> frozenset[int]:
    """A few releases, but neither the first nor the last."""
    return frozenset(x for x in range(1, releases - 1) if draw.random() < 0.07)


def _requirement(draw: random.Random, releases: int) -> list[range | None]:
    kind = draw.choice(["any", "any", "any", "lower bound", "upper bound", "in step", "added later"])
    since = draw.randrange(1, releases)
    spans: dict[str, list[range | None]] = {
        "any": [range(releases)] * releases,
        "lower bound": [range(since if x >= since else 0, releases) for x in range(releases)],
        "upper bound": [range(releases if x >= since else since) for x in range(releases)],
        "in step": [range(since, releases) if x >= since else range(since) for x in range(releases)],
        "added later": [range(releases) if x >= since else None for x in range(releases)],
    }
    return spans[kind]


def _fault(
    draw: random.Random, word: str, names: list[str], roots: list[str], releases: int, models: tuple[str, ...]
) -> Fault:
    def span() -> range:
        first = draw.randrange(1, releases)
        return range(first, draw.randint(first + 1, releases) if draw.random() < 0.3 else releases)

    kind = draw.choice(["one", "one", "one", "two", "missing"])
    when: dict[str, range | None] = {name: span() for name in draw.sample(names, 2 if kind == "two" else 1)}
    if kind == "missing" and len(roots) > 1:
        when = {roots[-1]: None}
    affected = frozenset(draw.sample(models, draw.randint(1, len(models))))
    return Fault(f"ValueError: the {word} fault", draw.choice(["load", "run"]), when, affected)
