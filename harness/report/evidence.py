"""The sentences under a finding's summary. Each is made from the part of the finding that it speaks of."""

from collections.abc import Iterator, Mapping, Sequence

from harness.checks.check import OK
from harness.plan.versions import by_package
from harness.regressions.findings import Ambiguous, Finding, NeverWorked
from harness.report.findings import is_about_values
from harness.results.format import CellResult, Results, ShapeResult, StageResult
from harness.search.fixes import LaterReleases
from harness.search.lines import Boundary
from harness.spec import user_test
from harness.stages import registry
from harness.stages.base import Role
from harness.stages.benchmark import METRICS
from harness.words import counted, headline, listed, night_in_words

_SIDES = {
    "producer": "The producer is at fault: the result follows what exported the model, not what loads it.",
    "consumer": "The consumer is at fault: the result follows what loads the model, not what exported it.",
}

_MOST_ERRORS = 5


def details(finding: Finding, cells: Sequence[CellResult], results: Results) -> Iterator[str]:
    """`cells` are those that the finding accounts for."""
    evidence = finding.evidence
    yield from finding.source.words if finding.source else ()
    if finding.failure.line:
        yield f"Your code fails at {finding.failure.line}"
    yield from (f"Also, {words}" for words in finding.differences)
    others = other_errors(finding.tests, finding.failure.signature, cells)
    for x in others[:_MOST_ERRORS]:
        yield f"{x.case} has another error, whose cause in the release may differ: {headline(x.message)}"
    yield from _boundaries(finding)
    yield from _good_side(finding)
    yield from _other_packages(finding)
    yield from _executions(finding)
    if isinstance(finding.cause, NeverWorked):
        yield from _never_worked(finding, cells, results)
    if is_about_values(finding.failure.stage):
        yield from about_reference(cells)
    if finding.later:
        yield about_later_releases(finding.boundaries[0].package, finding.later)
    if evidence.searched_on and finding.models[1:]:
        yield (
            f"The releases were searched on {evidence.searched_on}. "
            "The other models were tried only under the two named above."
        )
    if evidence.night:
        yield f"This was searched on the night of {night_in_words(evidence.night)}, and not since."
    if finding.others.no_cures:
        upgrades = listed(f"{name} to {label}" for name, label in finding.others.no_cures.items())
        yield f"These upgrades were tried, and did not help: {upgrades}."
    if finding.later and (finding.tests[1:] or finding.differences):
        first = finding.tests[0] if finding.tests else "the first of these differences"
        yield f"Later releases and other upgrades were tried only on {first}."
    if finding.tests:
        yield f"{counted(len(finding.tests), 'test')} affected: {listed(finding.tests)}."
    if finding.models != (user_test.NAME,) or any(cell.runtime for cell in cells):
        yield f"{counted(len(finding.models), 'model')} affected: {listed(finding.models)}."


def other_errors(
    tests: Sequence[str], signature: str | None, cells: Sequence[CellResult]
) -> list[StageResult]:
    """One test for each further error among those that a release breaks."""
    found, lost = dict[str | None, StageResult](), set(tests)
    for stage in (x for cell in cells for x in cell.stages if x.status == "NG" and x.case in lost):
        found.setdefault(stage.signature, stage)
    return [stage for key, stage in found.items() if key != signature] if tests[1:] else []


def _boundaries(finding: Finding) -> Iterator[str]:
    is_one = len(finding.boundaries) == 1
    untested = [
        x if is_one else f"{boundary.package} {x}"
        for boundary in finding.boundaries
        for x in boundary.untested
    ]
    if untested:
        yield f"{listed(untested, 12)} untested: the change may have come with one of them."
    if not isinstance(boundary := finding.cause, Boundary):
        return
    if boundary.subject:
        yield f"The commit's subject is: {boundary.subject}"
    if boundary.window[1:] and not finding.failure.at_import:
        yield f"These releases were measured NG, in this way or another: {listed(boundary.window, 12)}."
    if boundary.dates:
        yield "Released: " + ", ".join(f"{label} on {day}" for label, day in boundary.dates.items()) + "."


def _good_side(finding: Finding) -> Iterator[str]:
    good = finding.pair.good.result if finding.evidence.pairs else None
    if good and good.status == "NG" and finding.tests:
        yield "Other tests fail under the good versions too."
    elif good and good.status != "OK" and not finding.tests:
        yield (
            f"The counts are for this failure alone. The good versions have another problem, at {good.stage}."
        )


def _versions(labels: Mapping[str, str]) -> str:
    return listed(f"{name} {label}" for name, label in labels.items())


def _moves(moves: Mapping[str, tuple[str, str]]) -> str:
    return listed(f"{name} {good} → {bad}" for name, (good, bad) in moves.items())


def _other_packages(finding: Finding) -> Iterator[str]:
    others, cause = finding.others, finding.cause
    if others.side:
        yield _SIDES[others.side]
    if at_fault := finding.evidence.at_fault:
        yield f"{finding.boundaries[0].package} does several stages here. The fault is in {listed(at_fault)}."
    if others.cleared:
        verb, their = ("are", "their") if others.cleared[1:] else ("is", "its")
        yield (
            f"{listed(others.cleared)} {verb} not the cause: the result is the same under each of {their} "
            "versions that was tried."
        )
    if others.unused:
        yield f"No stage up to the failure uses {listed(others.unused)}."
    yield from (f"Seen only with {axis} {listed(values)}." for axis, values in others.only_with.items())
    if others.measured_with and finding.is_blame:
        beside = _versions(others.measured_with)
        yield f"Both sides of the boundary were measured with {beside}, unlike the good versions."
    if isinstance(cause, Boundary) and cause.moved:
        # A change of the blamed package's own files that decides the failure rules the others out.
        doubt = "" if finding.source and finding.source.files else ", and may be the cause"
        yield f"These could only be changed together with it{doubt}: {_moves(by_package(cause.moved))}."
    if isinstance(cause, Ambiguous) and cause.unstated:
        unstated = [change for change in cause.suspects if change.name in cause.unstated]
        yield f"These packages changed too: {_moves(by_package(unstated))}."
    if others.dropped_by:
        yield about_dropping(finding.boundaries[0].package, by_package(others.dropped_by))
    if others.brought:
        yield f"The bad release also installs {_versions(others.brought)}, which the good one does not."


def about_dropping(name: str, upgrades: Mapping[str, tuple[str, str]]) -> str:
    moves = _moves(upgrades)
    return (
        f"{name} used to come with another package, and went with this upgrade: {moves}. Declare it yourself."
    )


def _executions(finding: Finding) -> Iterator[str]:
    counts, ratio = finding.evidence.counts, finding.evidence.ratio
    sides = (
        f"{side} was " + " and ".join(f"{status} {counted(times, 'time')}" for status, times in ended.items())
        for side, ended in counts.items()
    )
    if counts:
        yield f"In separate executions, {'; '.join(sides)}."
    if ratio and ratio.interval and METRICS[ratio.metric].sampled:
        yield (
            f"Against {ratio.against}, the ratio is between {ratio.interval[0]:.2f} and "
            f"{ratio.interval[1]:.2f}. Both sides were timed in turn on one machine, "
            "and a separate timing agreed."
        )
    if ratio and isinstance(finding.cause, Ambiguous):
        yield "No single change was measured to cross the limit by itself. Small ones may add up."


def about_later_releases(package: str, later: LaterReleases) -> str:
    here = later.here
    which = "release" if here.label == later.last else f"that installs under Python {here.python}"
    newest = f"{package} {here.label}, the newest {which}" + (
        f" as of {later.horizon}" if later.horizon else ""
    )
    start = f"It is fixed in {here.fixed_in}" if here.fixed_in else f"It is still in {here.still_in}"
    if here.state == OK:
        words = f"{start}, and {newest}, is OK."
    elif here.state == "NG":
        words = f"{start}, but {newest}, has it again." if here.fixed_in else f"It is still in {newest}."
    else:
        how = "cannot be tested" if here.state == "untestable" else "fails in another way"
        words = f"{start}. {newest}, {how} beside the other packages of the good side."
    return words if here.fixed_in or here.label == later.last else f"{words} {_under_another_python(later)}"


def _under_another_python(later: LaterReleases) -> str:
    if not later.pythons:
        return f"{later.last} has no wheel, and was not tested."
    if not (there := later.elsewhere):
        return f"{later.last} needs Python {later.pythons[0]}, which is not installed, and was not tested."
    pythons = f"{later.pythons[0]} or later" if later.pythons[1:] else later.pythons[0]
    needs = f"{later.last} needs Python {pythons}, and under {there.python} it"
    if there.fixed_in:
        return f"It is gone in {there.fixed_in}: {needs} is OK while {there.still_in} fails."
    if there.state == OK:
        return f"{needs} is OK; but so may older releases be, as none was seen to fail there."
    how = {"NG": "fails too", "other": "fails in another way"}.get(there.state, "cannot be tested")
    return f"{needs} {how}."


def about_reference(cells: Sequence[CellResult]) -> list[str]:
    cell = next((x for x in cells if x.reference), None)
    if not cell:
        return []
    doubt = (
        " That shows that the output changed, not which side is right." if cell.reference_environment else ""
    )
    return [f"The reference is {cell.reference}.{doubt}"]


def _never_worked(finding: Finding, cells: Sequence[CellResult], results: Results) -> list[str]:
    words = list(dict.fromkeys(sentence for cell in cells for sentence in _frozen_axes(cell)))
    runtimes = {cell.runtime for cell in cells}
    same_models = [cell for cell in results.cells if cell.model in finding.models]
    working = {cell.runtime for cell in same_models if cell.status == "OK"} - runtimes
    if not finding.named and any(working):
        failing, others = (listed(sorted(filter(None, names))) for names in (runtimes, working))
        words.append(f"That is so under {failing}; under {others} it is OK.")
    if _only_made_up_inputs_ran(finding, cells):
        words.append("The inputs were made up. If the model cannot take them, give it `inputs` or `shapes`.")
    if untried := sum(cell.runtime in runtimes and cell.status == "N/A" for cell in same_models):
        words.append(f"{counted(untried, 'cell')} could not be tested, and may be OK.")
    if not results.whole:
        words.append("Only a part of the matrix was run, and other cells may be OK.")
    return words


def _only_made_up_inputs_ran(finding: Finding, cells: Sequence[CellResult]) -> bool:
    shapes = [shape for cell in cells for shape in cell.shapes]
    in_run = registry.role_of(finding.failure.stage) is Role.RUN
    return in_run and bool(shapes) and all(shape.made_up and shape.status != "OK" for shape in shapes)


def _frozen_axes(cell: CellResult) -> list[str]:
    """A sentence for each dynamic axis that ran at one size only, and failed at every other."""
    ran = [shape for shape in cell.shapes if shape.status == "OK" or is_about_values(shape.stage)]
    failed = [shape for shape in cell.shapes if shape.status == "NG" and shape not in ran]
    traced = registry.EXPORT.name in cell.environments and any(not shape.made_up for shape in ran)
    words: dict[str, str] = {}
    for name, dims in cell.declared.items():
        for axis, symbol in enumerate(dims):
            good, bad = _sizes(ran, name, axis), _sizes(failed, name, axis)
            if isinstance(symbol, str) and len(good) == 1 and bad and not good & bad:
                title = (
                    f"Axis {axis} of {name}" if symbol == f"axis {axis}" else f"The {symbol} axis of {name}"
                )
                words.setdefault(symbol, _frozen_axis(title, min(good), bad, traced))
    return list(words.values())


def _sizes(shapes: Sequence[ShapeResult], name: str, axis: int) -> set[int]:
    return {x.shapes[name][axis] for x in shapes if name in x.shapes}


def _frozen_axis(title: str, good: int, bad: set[int], traced: bool) -> str:
    size = f"the traced size, {good}" if traced else f"{good}, which may be the traced size"
    doubt = "" if traced else " If it is not meant to take such sizes, list the right ones under `shapes`."
    return (
        f"{title} is declared dynamic but runs only at {size}, among the sizes tried: it fails at "
        f"{listed(map(str, sorted(bad)))}.{doubt}"
    )
