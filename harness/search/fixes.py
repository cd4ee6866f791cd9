"""Find out whether the newest release is fixed, and from which release on."""

from harness.checks.check import OK, Verdict
from harness.results.format import Newest, Status
from harness.search.releases import Line

_TRIES = 4


def look_for_fix(line: Line, bad: str) -> Newest | None:
    released = {label for label, build in line.builds.items() if build.pythons is not None}
    if not released:
        return None
    later = [x for x in line.labels[line.labels.index(bad) :] if x in released or x == bad]
    newest = _newest_testable(line, later) or bad
    which = "release" if newest == later[-1] else f"that can be tested under Python {line.python}"
    here, status = f"{line.package} {newest}, the newest {which}", _status(line.verdict(newest))
    if status == OK:
        line.narrow(newest, bad, aside=True)
        words = (
            f"It is fixed: {here}, is OK, and the first good release after {bad} is {_first_good(line, bad)}."
        )
    else:
        words = f"It is still in {here}." if line.fails(newest) else f"{here}, fails in another way."
    if status == OK or line.installable(later[-1]):
        return Newest(
            version=newest, status=status, python=line.python, fixed_in=_first_good(line, bad), words=words
        )
    return _under_another_python(line, later, newest, words)


def _status(verdict: Verdict) -> Status:
    return OK if verdict == OK else "NG" if verdict else "N/A"


def _newest_testable(line: Line, labels: list[str]) -> str | None:
    candidates = [label for label in reversed(labels) if line.installable(label)][:_TRIES]
    return next((label for label in candidates if line.measure([label], aside=True)[0]), None)


def _first_good(line: Line, bad: str) -> str | None:
    after = line.labels[line.labels.index(bad) :]
    return next((label for label in after if label in line.measured and line.verdict(label) == OK), None)


def _under_another_python(line: Line, later: list[str], tested: str, so_far: str) -> Newest:
    """`tested` is the newest release that has a wheel for the line's own Python, and it fails."""
    last = later[-1]
    pythons = sorted(line.builds[last].pythons or (), key=lambda python: int(python[2:]))
    python = next(filter(line.mixer.measurements.prober.has_python, pythons), None)
    if not python:
        need = f"needs Python {pythons[0]}, which is not installed" if pythons else "has no wheel"
        return Newest(
            version=tested,
            status="NG",
            python=line.python,
            words=f"{so_far} {last} {need}, and was not tested.",
        )

    for keep_versions in (True, False):
        other = line.under_python(python, keep_versions)
        status = _status(other.measure([last], aside=True)[0])
        if status == OK or other.fails(last):
            break
    line.remarks[last] = f"{status} under Python {python}"
    needs = f"{last} needs Python {pythons[0]}{' or later' * (len(pythons) > 1)}, and under {python} it"
    fixed_in = None
    if status != OK:
        how = "fails too" if other.fails(last) else "fails in another way"
        words = f"{needs} {'cannot be tested' if status == 'N/A' else how}."
    # The release is the cure only if an older one fails under this Python too.
    elif (control := _newest_testable(other, later[: later.index(tested) + 1])) and other.fails(control):
        other.narrow(last, control, aside=True)
        fixed_in = _first_good(other, control)
        words = f"It is gone in {fixed_in}: {needs} is OK while {control} fails."
    else:
        words = f"{needs} is OK; but so may older releases be, as none was seen to fail there."
    return Newest(version=last, status=status, python=python, fixed_in=fixed_in, words=f"{so_far} {words}")
