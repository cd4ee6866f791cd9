"""Find out whether the newest release is fixed, and from which release on."""

from harness.checks.check import OK, Verdict
from harness.results.format import Newest, Status
from harness.search import halving
from harness.search.releases import AxisSearch

_TRIES = 4


def look_for_fix(line: AxisSearch, bad: str) -> Newest | None:
    released = {label for label, build in line.builds.items() if build.pythons is not None}
    if not released:
        return None
    later = [x for x in line.labels[line.labels.index(bad) :] if x in released or x == bad]
    usable = [x for x in later if line.installable(x) or x == bad]
    newest, telling = usable[-1], _newest_telling(line, usable)
    which = "release" if newest == later[-1] else f"that installs under Python {line.python}"
    here, status = f"{line.package} {newest}, the newest {which}", _status(line.verdict(newest))
    if line.verdict(telling) == OK:
        line.narrow(telling, bad, aside=True)
    fixed_in = _first_good(line, bad)
    if telling == newest:
        words = f"It is fixed in {fixed_in}, and {here}, is OK." if fixed_in else f"It is still in {here}."
    else:
        start = f"It is fixed in {fixed_in}" if fixed_in else f"It is still in {telling}"
        how = "cannot be tested" if status == "N/A" else "fails in another way"
        words = f"{start}. {here}, {how} beside the other packages of the good side."
    if fixed_in or line.installable(later[-1]):
        return Newest(version=newest, status=status, python=line.python, fixed_in=fixed_in, words=words)
    return _under_another_python(line, later, telling, words)


def _status(verdict: Verdict) -> Status:
    return OK if verdict == OK else "NG" if verdict else "N/A"


def _newest_telling(line: AxisSearch, labels: list[str]) -> str:
    """A late release that is OK, or else the last that was seen to fail as the first of them does."""
    later = labels[1:]
    ok, failing = halving.latest_telling(
        len(later), lambda x: line.measure([later[x]], aside=True) == [OK], lambda x: line.fails(later[x])
    )
    return labels[1 + (failing if ok is None else ok)]


def _newest_testable(line: AxisSearch, labels: list[str]) -> str | None:
    candidates = [label for label in reversed(labels) if line.installable(label)][:_TRIES]
    return next((label for label in candidates if line.measure([label], aside=True)[0]), None)


def _first_good(line: AxisSearch, bad: str) -> str | None:
    after = line.labels[line.labels.index(bad) :]
    return next((label for label in after if label in line.measured and line.verdict(label) == OK), None)


def _under_another_python(line: AxisSearch, later: list[str], tested: str, so_far: str) -> Newest:
    """`tested` is the last release that was seen to have the failure under the line's own Python."""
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
