"""Carry a change that cures the first bad release over to the later one that the user has."""

import difflib

from harness.checks.measured import Measured
from harness.diagnosis.source.narrowing import Narrowed
from harness.diagnosis.source.trials import Trials
from harness.parts.files import Contents, Wheel
from harness.parts.hunks import changed_functions, definitions_of, parsed
from harness.probing.measurements import LEAST_PAIRS

_CONTEXTS = (3, 1, 0)


def users_wheel(trials: Trials, users: Measured) -> Wheel | None:
    """None if the user has the first bad release itself."""
    package, pair = trials.bad.package, trials.pair
    for label in users.versions.labels_of(package) - {trials.bad.label}:
        subject = users.cell.for_search_of(pair.check.stage).with_only(pair.bad.result.only)
        return Wheel(package, label, trials.engine.files_of(users, package, label), subject)
    return None


def cure_for(trials: Trials, found: Narrowed, theirs: Wheel) -> Contents | None:
    """The same lines are tried first, and then the whole functions."""
    for port in (_by_lines, _by_functions):
        contents = {
            name: port(name, found.base.read(name) or b"", cured or b"", theirs.read(name) or b"")
            for name, cured in found.contents.items()
        }
        is_whole = all(
            x is not None and (not name.endswith(".py") or parsed(x)) for name, x in contents.items()
        )
        if is_whole and trials.is_good(cell := theirs.cell(contents)) and trials.is_steady(cell):
            return contents
    return None


def words(trials: Trials, theirs: Wheel, is_cured: bool) -> str:
    if is_cured:
        return f"The patch is for your {theirs.label}, which passed {LEAST_PAIRS} times with it."
    return f"The patch is for {trials.bad.label}. No patch was found that cures your {theirs.label}."


def _by_lines(name: str, bad: bytes, cured: bytes, theirs: bytes) -> bytes | None:
    """Each stretch has to occur once in their file, with as many of the lines around it as can be found."""
    old, new = bad.splitlines(keepends=True), cured.splitlines(keepends=True)
    for _, start, stop, *other in (
        x for x in difflib.SequenceMatcher(None, old, new).get_opcodes() if x[0] != "equal"
    ):
        for context in _CONTEXTS:
            before, after = (
                b"".join(old[max(start - context, 0) : start]),
                b"".join(old[stop : stop + context]),
            )
            if theirs.count(stretch := before + b"".join(old[start:stop]) + after) == 1:
                theirs = theirs.replace(stretch, before + b"".join(new[other[0] : other[1]]) + after)
                break
        else:
            return None
    return theirs


def _by_functions(name: str, bad: bytes, cured: bytes, theirs: bytes) -> bytes | None:
    guilty = changed_functions(name, bad, cured)
    lines, others = theirs.splitlines(keepends=True), cured.splitlines(keepends=True)
    hunks = [x for x in definitions_of(name, theirs, cured) if x.functions[0] in guilty]
    for ours, span in ((x.ours, x.theirs) for x in reversed(hunks) if x.ours):
        lines[ours.start : ours.stop] = others[span.start : span.stop]
    return b"".join(lines) if hunks else None
