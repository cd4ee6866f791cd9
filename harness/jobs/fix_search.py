"""Whether the newest release is fixed, and from which one."""

import functools
from dataclasses import replace

from harness.jobs.release_search import Line
from harness.plan.cells import Cell
from harness.results.format import Newest
from harness.spec.pins import Pin
from harness.spec.setup import Hold

_TRIES = 4


def look_for_fix(line: Line, bad: str) -> Newest | None:
    later = [
        label for label in line.labels[line.labels.index(bad) :] if label in line.listing or label == bad
    ]
    if not line.listing:
        return None
    newest = _newest_testable(line, later) or bad
    result, signature = line.measured[newest].result, line.measured[bad].result.signature
    here = f"{line.package} {newest}, the newest " + (
        "release" if newest == later[-1] else f"that can be tested under Python {line.python}"
    )
    if result.status == "OK":
        line.narrow(newest, bad, aside=True)
    fixed_in = _first_good(line, bad)
    if result.status == "OK":
        words = f"It is fixed: {here}, is OK, and the first good release after {bad} is {fixed_in}."
    else:
        words = (
            f"It is still in {here}." if result.signature == signature else f"{here}, fails in another way."
        )
    found = Newest(version=newest, status=result.status, python=line.python, fixed_in=fixed_in, words=words)
    if result.status == "OK" or line.installable(later[-1]):
        return found
    return _under_another_python(line, later, found, signature)


def _newest_testable(line: Line, labels: list[str]) -> str | None:
    candidates = [label for label in reversed(labels) if line.installable(label)][:_TRIES]
    return next((label for label in candidates if line.measure([label], aside=True)[0].status != "N/A"), None)


def _first_good(line: Line, bad: str) -> str | None:
    after = line.labels[line.labels.index(bad) :]
    return next((x for x in after if x in line.measured and line.measured[x].result.status == "OK"), None)


def _under_another_python(line: Line, later: list[str], found: Newest, signature: str | None) -> Newest:
    last = later[-1]
    pythons = sorted(line.listing[last].wheels, key=lambda python: int(python[2:]))
    python = next((x for x in pythons if line.bench.engine.provider.interpreters.installed(x)), None)
    if not python:
        need = f"needs Python {pythons[0]}, which is not installed" if pythons else "has no wheel"
        return found.model_copy(update={"words": f"{found.words} {last} {need}, and was not tested."})

    for keep_others in (True, False):
        other = line.under(python, functools.partial(_loosened, line, python, keep_others))
        result = other.measure([last], aside=True)[0]
        if result.status == "OK" or result.signature == signature:
            break
    line.remarks[last] = f"{result.status} under Python {python}"
    needs = f"{last} needs Python {pythons[0]}" + (" or later" if len(pythons) > 1 else "")
    fixed_in = None
    if result.status != "OK":
        how = (
            "cannot be tested"
            if result.status == "N/A"
            else "fails too"
            if result.signature == signature
            else "fails in another way"
        )
        words = f"{needs}, and under {python} it {how}."
    else:
        # Only if the failure shows under this Python too is it the release that cures it.
        control = _newest_testable(other, later[: later.index(found.version) + 1])
        if control and other.measured[control].result.signature == signature:
            other.narrow(last, control, aside=True)
            fixed_in = _first_good(other, control)
            words = f"It is gone in {fixed_in}: {needs}, and under {python} it is OK while {control} fails."
        else:
            words = (
                f"{needs}, and under {python} it is OK; but so may older releases be, as none was "
                "seen to fail there."
            )
    return Newest(
        version=last, status=result.status, python=python, fixed_in=fixed_in, words=f"{found.words} {words}"
    )


def _loosened(line: Line, python: str, keep_others: bool, moving: Pin) -> Cell:
    """Under another Python, the other pins may have no wheel, so they give way."""
    cell = line.cell_at(moving)
    setup = cell.setup
    stages = {hold.stage for hold in setup.holds}
    others = [Hold(stage, pin) for pin in setup.pins if pin != moving for stage in sorted(stages)]
    kept = [x for x in (*setup.holds, *others) if keep_others or x.firm]
    loose = replace(
        setup, python=python, pins=tuple(x for x in setup.pins if x == moving), holds=tuple(kept), as_of=None
    )
    return replace(cell, setup=loose, loader=None)
