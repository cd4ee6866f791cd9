"""The candidates for `--good auto`: the bad end's packages as they were on ever earlier days."""

import datetime
from collections.abc import Iterator

from harness.engine.engine import Engine
from harness.index.catalogue import today
from harness.plan.cells import Cell
from harness.request import states
from harness.request.subjects import Subject
from harness.spec.pins import ReleasePin, required_name

_DAYS_BACK = (14, 45, 120, 240, 365, 550, 730, 1095, 1460)


def earlier_cells(engine: Engine, subject: Subject, bad: Cell) -> Iterator[Cell]:
    """It counts back from the bad end's date, or from the newest release that it pins."""
    setup = bad.setup
    if not engine.resolve(bad).stages:  # It does not install, and its private names may be a stranger's.
        yield bad.with_setup(environment="good")
        return
    stated = [
        x
        for x in (*setup.pins, *setup.frozen)
        if x.package not in subject.common.values and isinstance(x, ReleasePin)
    ]
    releases = (engine.index.release(pin.package, pin.version) for pin in stated)
    start = setup.as_of or max((x.day for x in releases if x and x.day), default=today())
    asked_for = {required_name(text) for text in subject.common.unpinned}

    def existed(text: str, day: datetime.date) -> bool:
        releases = engine.releases(required_name(text), day)
        return any(x.regular and x.existed(day) and x.runs_on(setup.python) for x in releases)

    for days in _DAYS_BACK:
        day = start - datetime.timedelta(days=days)
        engine.say(f"looking for a good date: trying {day}")
        cell = states.unpinned(bad, subject, day)
        # A freeze file also lists what only later releases brought along.
        wanted = tuple(x for x in cell.setup.for_test if required_name(x) in asked_for or existed(x, day))
        yield cell.with_setup(for_test=wanted, environment=str(day))
