"""A finding in plain words, saying no more than was measured."""

from collections.abc import Iterable, Sequence

from harness.results.format import CellResult, Finding, Results
from harness.spec.pins import label_order

_SEARCHED = "All this was measured on {}; on the other models, the two sides of the boundary."


def listed(items: Iterable[str], most: int = 8) -> str:
    items = list(items)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def shapes_in_words(shapes: dict[str, list[int]]) -> str:
    return ", ".join(f"{name} {'×'.join(map(str, shape)) or 'scalar'}" for name, shape in shapes.items())


def describe(finding: Finding, results: Results, by_id: dict[str, CellResult]) -> Finding:
    cells = [by_id[x] for x in finding.cells if x in by_id]
    details = [
        *_ends(finding, by_id.values()),
        *_evidence(finding),
        *(_never_worked(finding, cells, results) if finding.kind == "never_worked" else ()),
        *about_reference(cells),
        *([finding.newest.words] if finding.newest else []),
        *([_SEARCHED.format(finding.searched_on)] if finding.searched_on and len(finding.models) > 1 else []),
        *([f"This was searched on the night {x}, and not since."] if (x := finding.bisected_on) else []),
        f"{counted(len(finding.models), 'model')} affected: {listed(finding.models)}.",
    ]
    if finding.kind == "never_worked" and not results.whole:
        details.insert(0, "Only a part of the matrix was run, and other cells may be OK.")
    known = bool(cells) and all(cell.known for cell in cells)
    return finding.model_copy(update={"summary": _summary(finding), "details": details, "known": known})


def _summary(finding: Finding) -> str:
    failure = "a change in the output" if finding.stage == "compare" else f"a failure at {finding.stage}"
    suspects = listed(f"{name} {label}" for name, label in finding.packages.items())
    # Without this, a reader would take the releases just before the first bad one for usable.
    masked = f" Between them, failing in another way: {listed(finding.masked, 6)}." if finding.masked else ""
    if finding.kind == "introduced":
        ends = f"last good {finding.last_good}, first bad {finding.first_bad}"
        return f"{finding.package} introduced {failure}: {ends}.{masked}"
    if finding.kind == "fixed":
        ends = f"last bad {finding.last_bad}, first good {finding.first_good}"
        return f"{finding.package} fixed {failure}: {ends}.{masked}"
    if finding.kind == "together":
        return f"It takes {suspects} together to cause {failure}."
    if finding.kind == "flaky":
        return (
            f"The result at {finding.stage} is flaky: the same versions gave different results. No "
            "release is blamed."
        )
    if finding.kind == "ambiguous" and len(finding.packages) == 1:
        return f"{failure.capitalize()} comes with {suspects}; no boundary between its releases was found."
    if finding.kind == "ambiguous":
        which = (
            f"no measured pair separates {suspects}"
            if suspects
            else "the environments have the same versions"
        )
        return f"The cause of {failure} is ambiguous: {which}."
    if finding.package:
        ours = "no release of it that was tried is OK, and the model is OK without it"
        return f"It never worked with {finding.package}, which gives {failure}: {ours}."
    if finding.last_ok_on:
        return (
            f"It was OK on the night {finding.last_ok_on}, and is under none of the versions tried "
            f"tonight: {failure}. No release is blamed."
        )
    return (
        f"It never worked under the versions tried: {failure}. With no OK to compare, no release is blamed."
    )


def _ends(finding: Finding, measured: Iterable[CellResult]) -> list[str]:
    words = []
    if finding.untested:
        words.append(f"{listed(finding.untested, 12)} untested: the boundary may lie there.")
    window = finding.window
    if window and {window.first_bad, window.last_bad} != {finding.first_bad or finding.last_bad}:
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
            f"{count} measured from {window.first_bad} to {window.last_bad} are NG, whatever their messages."
        )
    if finding.dates:
        words.append(
            "Released: " + ", ".join(f"{label} on {day}" for label, day in finding.dates.items()) + "."
        )
    return words


def _evidence(finding: Finding) -> list[str]:
    words = []
    if finding.side == "producer":
        words.append(
            "The producer is at fault: the result follows what exported the model, not what loads it."
        )
    elif finding.side == "consumer":
        words.append(
            "The consumer is at fault: the result follows what loads the model, not what exported it."
        )
    if finding.cleared:
        them = "them" if len(finding.cleared) > 1 else "it"
        words.append(
            f"{listed(finding.cleared)} cleared: among the versions tried, the failure does not depend "
            f"on {them}."
        )
    if finding.unused:
        words.append(f"{listed(finding.unused)} not used: no stage installs it, so nothing is known of it.")
    words += [f"Seen only with {axis} {listed(values)}." for axis, values in finding.only_with.items()]
    if finding.moved:
        moves = listed(f"{name} {good} → {bad}" for name, (good, bad) in finding.moved.items())
        words.append(f"Moved as well: {moves}.")
    for label, counts in finding.counts.items() if finding.kind == "flaky" else ():
        words.append(
            f"{label}: " + ", ".join(f"{status} {counted(n, 'time')}" for status, n in counts.items()) + "."
        )
    if finding.counts and finding.kind != "flaky":
        words.append("Both sides were run again past the cache, with the same results.")
    return words


def about_reference(cells: Sequence[CellResult]) -> list[str]:
    cell = next((x for x in cells if x.stage == "compare" and x.reference), None)
    if not cell:
        return []
    doubt = (
        " That shows that the output changed, not which side is right." if cell.reference_environment else ""
    )
    return [f"The reference is {cell.reference}.{doubt}"]


def _never_worked(finding: Finding, cells: Sequence[CellResult], results: Results) -> list[str]:
    words = list(dict.fromkeys(sentence for cell in cells for sentence in _frozen_axes(cell)))
    runtimes = {cell.runtime for cell in cells}
    if not finding.package:
        working = {
            x.runtime for x in results.cells if x.model in finding.models and x.status == "OK" and x.runtime
        }
        if others := sorted(filter(None, working - runtimes)):
            words.append(
                f"That holds for {listed(sorted(filter(None, runtimes)))}; under {listed(others)} it is OK."
            )
    shapes = [shape for cell in cells for shape in cell.shapes]
    if finding.stage == "run" and shapes and all(shape.made_up and shape.status != "OK" for shape in shapes):
        words.append("The inputs were made up. If the model cannot take them, give it `inputs` or `shapes`.")
    untried = [
        x for x in results.cells if x.model in finding.models and x.runtime in runtimes and x.status == "N/A"
    ]
    if untried:
        words.append(f"{counted(len(untried), 'cell')} could not be tested, and may be OK.")
    return words


def _frozen_axes(cell: CellResult) -> list[str]:
    """Dynamic axes at whose one size every shape ran that did, while every other size failed."""
    ran = [shape for shape in cell.shapes if shape.status == "OK" or shape.stage == "compare"]
    failed = [shape for shape in cell.shapes if shape.status == "NG" and shape.stage == "run"]
    words: dict[str, str] = {}
    for name, dims in cell.declared.items():
        for axis, symbol in enumerate(dims):
            good, bad = ({x.shapes[name][axis] for x in group if name in x.shapes} for group in (ran, failed))
            if isinstance(symbol, str) and len(good) == 1 and bad and not good & bad:
                traced = "export" in cell.environments and any(not shape.made_up for shape in ran)
                size = (
                    f"the traced size, {min(good)}"
                    if traced
                    else f"{min(good)}, which may be the traced size"
                )
                title = (
                    f"Axis {axis} of {name}" if symbol.startswith("axis ") else f"The {symbol} axis of {name}"
                )
                doubt = " If it is not meant to take such sizes, list the right ones under `shapes`."
                words.setdefault(
                    symbol,
                    f"{title} is declared dynamic but runs only at {size}, among the sizes tried: it fails "
                    f"at {listed(map(str, sorted(bad)))}.{'' if traced else doubt}",
                )
    return list(words.values())
