"""A finding in plain words, saying no more than was measured."""

from collections.abc import Iterable, Sequence

from harness.checks.measured import failure_of
from harness.checks.signatures import kind_in
from harness.plan.versions import ABSENT, MODEL
from harness.results.format import CHANGED_OUTPUT, LEFT_OUT, CellResult, Finding, Results, ShapeResult
from harness.search import reach
from harness.spec import user_test
from harness.spec.pins import label_order
from harness.stages import registry
from harness.stages.base import Role
from harness.stages.benchmark import METRICS
from harness.words import counted, listed

CURE = "Another way out, tried and OK:"
_SEARCHED = "The releases were searched on {}. The other models were tried only under the two named above."


def details(finding: Finding, results: Results, by_id: dict[str, CellResult]) -> list[str]:
    cells = [by_id[x] for x in finding.cells if x in by_id]
    never_worked = finding.kind == "never_worked"
    return [
        *(
            ["Only a part of the matrix was run, and other cells may be OK."]
            * (never_worked and not results.whole)
        ),
        *([f"The commit's subject is: {finding.subject}"] * bool(finding.subject)),
        *([f"Your code fails at {finding.line}"] * bool(finding.line)),
        *(f"Also, {words}" for words in finding.differences),
        *_ends(finding, by_id.values()),
        *_good_side(finding, by_id),
        *_other_packages(finding),
        *_executions(finding),
        *_timing(finding),
        *(_never_worked(finding, cells, results) if never_worked else ()),
        *(about_reference(cells) if _is_about_values(finding.stage) else ()),
        *([finding.newest.words] if finding.newest else []),
        *([_SEARCHED.format(finding.searched_on)] if finding.searched_on and len(finding.models) > 1 else []),
        *([f"This was searched on the night {x}, and not since."] if (x := finding.bisected_on) else []),
        *(f"{CURE} upgrade {_upgrades(cure.versions)}." for cure in finding.cures),
        *(
            [f"These upgrades were tried, and did not help: {_upgrades(finding.no_cures)}."]
            * bool(finding.no_cures)
        ),
        *_tried_on_the_first(finding),
        *(
            [f"{counted(len(finding.tests), 'test')} affected: {listed(finding.tests)}."]
            * bool(finding.tests)
        ),
        *(
            [f"{counted(len(finding.models), 'model')} affected: {listed(finding.models)}."]
            * (finding.models != [user_test.NAME] or not all(x.runtime is None for x in cells))
        ),
    ]


def _tried_on_the_first(finding: Finding) -> list[str]:
    first = finding.tests[0] if finding.tests else "the first of these differences"
    is_partial = (finding.newest or finding.cures) and (finding.tests[1:] or finding.differences)
    return [f"Later releases and other upgrades were tried only on {first}."] if is_partial else []


def _upgrades(versions: dict[str, str]) -> str:
    return listed(f"{name} to {label}" for name, label in versions.items())


def is_known(finding: Finding, by_id: dict[str, CellResult]) -> bool:
    """Whether `known` covers the finding's failure in all its cells, whatever else they fail in."""
    failure, cells = reach.failure_in(finding), [by_id[x] for x in finding.cells if x in by_id]
    stages = (
        x for cell in cells for x in cell.stages if x.status == "NG" and failure.same_as(failure_of(cell, x))
    )
    return bool(cells) and (all(cell.known for cell in cells) or {x.known for x in stages} == {True})


def _is_about_values(stage: str | None) -> bool:
    return registry.role_of(stage or "") is Role.COMPARE


def summary(finding: Finding) -> str:
    failure = "a change in the output" if _is_about_values(finding.stage) else f"a failure at {finding.stage}"
    failure = f"a failing import at {finding.stage}" if finding.at_import else failure
    if registry.role_of(finding.stage or "") is Role.BENCHMARK:
        failure = _rise(finding)
    if kind_in(finding.signature) == LEFT_OUT:
        failure = "the loss of a test that passed"
    elif kind_in(finding.signature) == CHANGED_OUTPUT:
        failure = "a change in the output"
    elif finding.unsteady:
        failure = f"an unsteady failure at {finding.stage}"
    if finding.kind == "suspected":
        named = listed(f"{name} {label}" for name, label in finding.packages.items())
        ends = named or f"{finding.package}, last good {finding.last_good}, first bad {finding.first_bad}"
        return f"Suspected of {failure}, but not yet confirmed: {ends}. No release is blamed."
    if finding.kind in ("introduced", "fixed"):
        return _boundary(finding, failure)
    suspects = listed(f"{name} {label}" for name, label in finding.packages.items())
    if finding.kind == "together":
        return f"It takes {suspects} together to cause {failure}."
    if finding.kind == "flaky":
        return _flaky(finding)
    if finding.kind == "ambiguous":
        return _ambiguous(finding, failure, suspects)
    return _no_good_cell(finding, failure)


def _flaky(finding: Finding) -> str:
    subject = listed(finding.tests, 3) or f"The result at {finding.stage}"
    words = f"{subject} is flaky: the same versions gave different results. No release is blamed."
    if finding.unsteady and not finding.excused:
        return f"{words} It counts as lost, since it was not shown to fail as often under the good versions."
    return words


def _rise(finding: Finding) -> str:
    if not finding.metric:
        return "a worse result at benchmark"
    return f"a {finding.ratio:.2f}-fold rise in the {METRICS[finding.metric].title}"


def _timing(finding: Finding) -> list[str]:
    words = []
    if finding.metric and finding.interval and METRICS[finding.metric].sampled:
        low, high = finding.interval
        words.append(
            f"Against {finding.against}, the ratio is between {low:.2f} and {high:.2f}. Both sides were "
            "timed in turn on one machine, and a separate timing agreed."
        )
    if finding.metric and finding.kind == "ambiguous":
        words.append("No single change was measured to cross the limit by itself. Small ones may add up.")
    return words


def _boundary(finding: Finding, failure: str) -> str:
    # Without this, a reader would take the releases just before the first bad one for usable.
    masked = f" Between them, failing in another way: {listed(finding.masked, 6)}." if finding.masked else ""
    if finding.kind == "fixed":
        ends = f"last bad {finding.last_bad}, first good {finding.first_good}"
        return f"{finding.package} fixed {failure}: {ends}.{masked}"
    if finding.first_bad == ABSENT:
        return f"The lack of {finding.package} causes {failure}: the good versions have {finding.last_good}."
    if finding.last_good == ABSENT:
        return (
            f"Installing {finding.package} {finding.first_bad} causes {failure}: the good versions lack it."
        )
    ends = f"last good {finding.last_good}, first bad {finding.first_bad}"
    subject = "A change of the model file" if finding.package == MODEL else finding.package
    if kind_in(finding.signature) == CHANGED_OUTPUT:
        return f"{subject} changed the output: {ends}.{masked}"
    return f"{subject} introduced {failure}: {ends}.{masked}"


def _ambiguous(finding: Finding, failure: str, suspects: str) -> str:
    if finding.unconfirmed:
        return (
            f"{failure.capitalize()} comes with {suspects}, but the good and the bad versions were not "
            "run often enough under the same conditions to rule out chance. No release is blamed."
        )
    if len(finding.packages) == 1:
        return f"{failure.capitalize()} comes with {suspects}, but no one release was found to bring it."
    which = (
        f"it may be any of {suspects}, since they were not tried apart"
        if suspects
        else "the environments have the same versions"
    )
    return f"The cause of {failure} is ambiguous: {which}."


def _no_good_cell(finding: Finding, failure: str) -> str:
    models = listed(finding.models, 3)
    have, are = ("have", "are") if len(finding.models) > 1 else ("has", "is")
    if finding.package:
        tried = f"under every {finding.package} that was tried"
        return f"{models} {have} {failure} {tried}, and {are} OK without it."
    if finding.last_ok_on:
        return (
            f"{models} last worked on the night {finding.last_ok_on}, and {have} {failure} under all the "
            "versions that were tried tonight. No release is blamed."
        )
    if finding.models == [user_test.NAME] and finding.stage == registry.TEST.name:
        subject = (
            f"{listed(finding.tests, 3)} {'fail' if finding.tests[1:] else 'fails'}"
            if finding.tests
            else "Your test fails"
        )
        return f"{subject} under every version that was tried. No release is blamed."
    return f"{models} {have} {failure}, and no versions that were tried are OK. No release is blamed."


def _ends(finding: Finding, measured: Iterable[CellResult]) -> list[str]:
    words = []
    if finding.untested:
        words.append(f"{listed(finding.untested, 12)} untested: the change may have come with one of them.")
    window = finding.window
    if (
        window
        and not finding.at_import
        and {window.first_bad, window.last_bad} != {finding.first_bad or finding.last_bad}
    ):
        ends = label_order(window.first_bad), label_order(window.last_bad)
        labels = {
            x.versions.get(finding.package or "", "")
            for x in measured
            if x.status == "NG" and x.model in finding.models
        }
        inside = [
            x for x in map(label_order, labels) if x and ends[0] and ends[1] and ends[0] <= x <= ends[1]
        ]
        count = f"All {len(inside)} releases" if len(inside) > 2 else "The releases"
        words.append(
            f"{count} measured from {window.first_bad} to {window.last_bad} are NG, in this way or another."
        )
    if finding.dates:
        words.append(
            "Released: " + ", ".join(f"{label} on {day}" for label, day in finding.dates.items()) + "."
        )
    return words


def _good_side(finding: Finding, by_id: dict[str, CellResult]) -> list[str]:
    good = next((by_id[key] for key, _ in finding.pairs if key in by_id), None)
    if not good or good.status == "OK":
        return []
    if finding.tests:
        return ["Other tests fail under the good versions too."] * (good.status == "NG")
    return [
        f"The counts are for this failure alone. The good versions have another problem, at {good.stage}."
    ]


def _other_packages(finding: Finding) -> list[str]:
    words = []
    if finding.side == "producer":
        words.append(
            "The producer is at fault: the result follows what exported the model, not what loads it."
        )
    elif finding.side == "consumer":
        words.append(
            "The consumer is at fault: the result follows what loads the model, not what exported it."
        )
    if finding.at_fault:
        words.append(
            f"{finding.package} does several stages here. The fault is in {listed(finding.at_fault)}."
        )
    if finding.cleared:
        verb, their = ("are", "their") if len(finding.cleared) > 1 else ("is", "its")
        words.append(
            f"{listed(finding.cleared)} {verb} not the cause: the result is the same under each of {their} "
            "versions that was tried."
        )
    if finding.unused:
        words.append(f"No stage up to the failure uses {listed(finding.unused)}.")
    words += [f"Seen only with {axis} {listed(values)}." for axis, values in finding.only_with.items()]
    if third := listed(f"{name} {label}" for name, label in finding.measured_with.items()):
        words.append(
            f"The bad release could only be installed with {third}. Whether that has a part was not tried."
        )
    moves = listed(f"{name} {good} → {bad}" for name, (good, bad) in finding.moved.items())
    if moves and finding.package:
        words.append(f"These could only be changed together with it, and may be the cause: {moves}.")
    elif moves:
        words.append(f"These packages changed too: {moves}.")
    if finding.brings:
        brought = listed(f"{name} {label}" for name, label in finding.brings.items())
        words.append(f"The bad release also installs {brought}, which the good one does not.")
    return words


def _executions(finding: Finding) -> list[str]:
    sides = (
        f"{label} was " + " and ".join(f"{status} {counted(n, 'time')}" for status, n in counts.items())
        for label, counts in finding.counts.items()
    )
    return [f"In separate executions, {'; '.join(sides)}."] if finding.counts else []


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
    if not finding.package and any(working):
        failing, others = (listed(sorted(filter(None, names))) for names in (runtimes, working))
        words.append(f"That is so under {failing}; under {others} it is OK.")
    if _only_made_up_inputs_ran(finding, cells):
        words.append("The inputs were made up. If the model cannot take them, give it `inputs` or `shapes`.")
    if untried := sum(cell.runtime in runtimes and cell.status == "N/A" for cell in same_models):
        words.append(f"{counted(untried, 'cell')} could not be tested, and may be OK.")
    return words


def _only_made_up_inputs_ran(finding: Finding, cells: Sequence[CellResult]) -> bool:
    shapes = [shape for cell in cells for shape in cell.shapes]
    in_run = registry.role_of(finding.stage or "") is Role.RUN
    return in_run and bool(shapes) and all(shape.made_up and shape.status != "OK" for shape in shapes)


def _frozen_axes(cell: CellResult) -> list[str]:
    """A sentence for each dynamic axis that ran at one size only, and failed at every other."""
    ran = [shape for shape in cell.shapes if shape.status == "OK" or _is_about_values(shape.stage)]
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
