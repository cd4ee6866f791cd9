"""Give both ends setuptools where the good one imports pkg_resources without declaring it.

Every virtual environment used to have setuptools, and `pip freeze` leaves it out.
"""

import datetime
import re
from collections.abc import Sequence

from harness.checks.measured import Measured
from harness.engine.engine import Engine
from harness.plan.baselines import as_bad_end
from harness.plan.cells import Cell
from harness.probing.measurements import Measurements
from harness.results.format import StageResult
from harness.spec.pins import required_name

_LACKING = re.compile(r"No module named 'pkg_resources'|imports pkg_resources without")
_FIRST_WITHOUT = 82


def lacking(end: Measured) -> list[StageResult]:
    """The stages that failed for want of pkg_resources, in an environment that we build."""
    return [x for x in end.result.stages if x.as_of and _LACKING.search(x.message)]


def added(engine: Engine, good: Measured, bad: Measured) -> tuple[Cell, Cell, str] | None:
    """Both ends with the setuptools of the good end's day, and a note. None where that could hide a break."""
    needing = lacking(good)
    passed = {x.stage for x in good.result.stages if x.status == "OK"}
    setup = good.cell.setup
    if not needing or setup.pin("setuptools") or "setuptools" in map(required_name, setup.install):
        return None
    if good.suite.passed or any(x.stage in passed for x in lacking(bad)):
        return None
    day = datetime.date.fromisoformat(needing[0].as_of or "")
    fitting = [
        x.number
        for x in engine.index.releases("setuptools", day)
        if x.regular and x.existed(day) and x.runs_on(setup.python)
        if int(x.number.partition(".")[0]) < _FIRST_WITHOUT
    ]
    if not fitting:
        return None

    def with_it(cell: Cell) -> Cell:
        return cell.with_setup(install=(*cell.setup.install, f"setuptools<={fitting[-1]}"))

    # A setuptools that only the bad end has may be the very change that breaks it.
    has_own = bad.versions.labels_of("setuptools") and not good.versions.labels_of("setuptools")
    sides = "the earlier side" if has_own else "both sides"
    note = f"setuptools {fitting[-1]} was added on {sides}, since the earlier one imports pkg_resources"
    return with_it(good.cell), bad.cell if has_own else with_it(bad.cell), note


def for_all(
    engine: Engine, measurements: Measurements, ends: Sequence[tuple[Cell, Cell]], notes: list[str]
) -> list[tuple[Cell, Cell]]:
    """The ends of every model. It adds to the notes."""
    mended = list(ends)
    for at, pair in enumerate(ends):
        is_lacking = lacking(measurements.one(pair[0]))
        if is_lacking and (found := added(engine, *measurements.measure(pair))):
            mended[at] = found[0], as_bad_end(found[1], found[0])
            notes.append(found[2])
    return mended
