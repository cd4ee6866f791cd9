"""The set of versions that a cell runs under, and what one stage asks for."""

import datetime
from dataclasses import dataclass

from harness.spec.overlay import Overlay
from harness.spec.pins import ImagePin, InstalledPin, Pin, is_plain_release


@dataclass(frozen=True)
class StagePins:
    """What a probe asks of one stage's environment."""

    stage: str
    required: tuple[InstalledPin, ...] = ()
    preferred: tuple[InstalledPin, ...] = ()
    """These give way where the environment cannot be installed with them."""
    extras: tuple[str, ...] = ()
    """Requirements to install beside the stage's own."""
    bounds: tuple[str, ...] = ()
    """Constraints on how far a package may give way. A probe that is made from this one does not keep
    them.
    """


@dataclass(frozen=True)
class Setup:
    python: str
    pins: tuple[Pin, ...] = ()
    """From axes, an environment's `packages`, and the command line."""
    frozen: tuple[InstalledPin, ...] = ()
    """From a freeze file; in export they give way to the recipe."""
    constraints: tuple[str, ...] = ()
    as_of: datetime.date | None = None
    simplifier: str | None = None
    runtime: str = "onnxruntime"
    skipped: tuple[str, ...] = ()
    """The matrix's simplifiers that this cell does not use."""
    environment: str = ""
    interpreter: str = ""
    isolated: bool = False
    install: tuple[str, ...] = ()
    for_test: tuple[str, ...] = ()
    """Requirements that only the test's environment gets, beside all the pinned packages."""
    only_constrained: tuple[str, ...] = ()
    """The packages of a freeze file that are installed only if another package needs them."""
    exact: tuple[StagePins, ...] = ()
    """Only a probe has these. They take the place of `frozen`, `install` and `for_test`."""
    overlay: Overlay | None = None

    def pin(self, package: str) -> Pin | None:
        return next((pin for pin in (*self.pins, *self.frozen) if pin.package == package), None)

    @property
    def searched(self) -> tuple[Pin, ...]:
        """The pins that a probe is about."""
        return tuple(pin for stage in self.exact for pin in stage.required)

    @property
    def named_builds(self) -> list[Pin]:
        """The pins whose labels do not say where they come from: wheels, commits, images and local builds."""
        exact = (pin for stage in self.exact for pin in (*stage.required, *stage.preferred))
        return [pin for pin in (*self.pins, *self.frozen, *exact) if not is_plain_release(pin)]


@dataclass(frozen=True)
class Needs:
    """An environment that a stage needs. A pin applies only if the environment installs its package."""

    python: str
    requirements: tuple[str, ...]
    pins: tuple[InstalledPin, ...] = ()
    yielding: tuple[InstalledPin, ...] = ()
    """A freeze file's pins in export, where the recipe's requirements win over them."""
    preferred: tuple[InstalledPin, ...] = ()
    """Pins that are dropped if they conflict with any other. They do not set the date."""
    constraints: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    as_of: datetime.date | None = None
    interpreter: str = ""
    image: ImagePin | None = None
    gpu: bool = False
    overlay: Overlay | None = None
