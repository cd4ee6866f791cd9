"""The set of versions that a cell runs under, and what one stage asks for."""

import datetime
from dataclasses import dataclass

from harness.spec.pins import Pin


@dataclass(frozen=True)
class Hold:
    """A package kept at one version in one stage, as searches need it."""

    stage: str
    pin: Pin
    firm: bool = False
    """A hold that is not firm gives way where the environment cannot be had with it."""


@dataclass(frozen=True)
class Setup:
    python: str
    pins: tuple[Pin, ...] = ()
    """From axes, an environment's `packages`, and the command line."""
    frozen: tuple[Pin, ...] = ()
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
    holds: tuple[Hold, ...] = ()

    def pin(self, package: str) -> Pin | None:
        return next((pin for pin in (*self.pins, *self.frozen) if pin.package == package), None)


@dataclass(frozen=True)
class Request:
    """An environment that a stage needs. A pin counts only if the resolution holds its package."""

    python: str
    requirements: tuple[str, ...]
    pins: tuple[Pin, ...] = ()
    yielding: tuple[Pin, ...] = ()
    """A freeze file's pins, where the requirements win over them."""
    held: tuple[Pin, ...] = ()
    """Kept where possible; unlike the others, they have no say in the date."""
    constraints: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    as_of: datetime.date | None = None
    interpreter: str = ""
    image: Pin | None = None
    gpu: bool = False
