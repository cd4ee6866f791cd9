"""A way out in words, and the command that takes it."""

import shlex

from harness.plan.versions import ABSENT, PYTHON
from harness.results.format import WayOut
from harness.spec.pins import as_version
from harness.words import listed

_EVIDENCE = {
    "all": "is OK",
    "these tests": "passes the tests in question",
    "this check": "does not have this failure",
    "nearly": "leaves less than 1% of this change",
}


def action(way: WayOut) -> str:
    label = way.versions[way.package]
    words = f"use {way.package} {label}" if way.reason == "back" else f"upgrade {way.package} to {label}"
    others = {name: label for name, label in way.versions.items() if name != way.package}
    if python := others.pop(PYTHON, None):
        words += f" under Python {python}"
    moves = (f"no {name}" if label == ABSENT else f"{name} {label}" for name, label in others.items())
    return f"{words}, with {listed(moves)}" if others else words


def words(way: WayOut) -> str:
    """They start in lower case, so that "Or" can stand before them."""
    return f"{action(way)}, which was tried and {_EVIDENCE[way.passes]}."


def command(way: WayOut) -> str:
    """Empty if pip cannot make the change. The words name the Python that it is for."""
    pins = {name: label for name, label in way.versions.items() if name != PYTHON}
    if not pins or not all(map(as_version, pins.values())):
        return ""
    return shlex.join(["pip", "install", *(f"{name}=={label}" for name, label in pins.items())])
