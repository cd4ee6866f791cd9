"""Where a model fails on inputs that we chose and nothing else runs on them, look for better ones."""

import contextlib
import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from harness.engine.cell_run import CellRun
from harness.engine.control_runs import ControlRuns, ReferenceTooCostly
from harness.engine.pipeline.cases import of_guess
from harness.engine.store import Artefact
from harness.engine.trace import Case
from harness.words import headline, shapes_in_words


@dataclass(frozen=True)
class Revision:
    cases: list[Case]
    notes: list[str]


def first_case(controls: ControlRuns, case: Case) -> Revision | None:
    """Cases in place of all the usual ones. None if no guess runs anywhere."""
    found = _first_that_runs(controls, case, None)
    if not found:
        return None
    guess, first = found
    what = "other values" if first.shapes == case.shapes else shapes_in_words(first.shapes)
    note = f"nothing runs {controls.run.cell.model.name} on the usual made-up inputs, so it was given {what}"
    return Revision(of_guess(controls.run, guess, True, None), [note])


def other_sizes(controls: ControlRuns, cases: list[Case], failed: Collection[int]) -> Revision:
    """Replace each case that doubles an axis and runs nowhere. It stays if no other size runs either."""
    revised, notes = list(cases), []
    example = None if cases[0].made_up else cases[0].inputs
    for number in failed:
        case = cases[number]
        if not case.varies or controls.runs_anywhere(case.inputs):
            continue
        start = f"no runtime that was tried runs this model on the input {shapes_in_words(case.shapes)}"
        if found := _first_that_runs(controls, case, example):
            revised[number] = found[1]
            notes.append(f"{start}, so it was given {shapes_in_words(found[1].shapes)} instead")
        else:
            sizes = sorted({guess["sizes"][case.varies] for guess in case.instead})
            notes.append(
                f"{start}, nor with the dimension {case.varies} set to any of {', '.join(map(str, sizes))}"
            )
    unique = {case.inputs.digest: case for case in revised}
    return Revision(list(unique.values()), notes)


def _first_that_runs(
    controls: ControlRuns, case: Case, example: Artefact | None
) -> tuple[dict[str, Any], Case] | None:
    def search() -> tuple[dict[str, Any], Case] | None:
        tried = {case.inputs.digest}
        with contextlib.suppress(ReferenceTooCostly):
            controls.runs_under_a_few(case.inputs)
            for guess in case.instead:
                for made in of_guess(controls.run, guess, False, example):
                    if made.inputs.digest not in tried and controls.runs_under_a_few(made.inputs):
                        return guess, replace(made, made_up=True)
                    tried.add(made.inputs.digest)
        return None

    return controls.once(("search", case.inputs.digest), search)


def nothing_runs(case: Case, declared: dict[str, Any], error: str) -> str:
    """Why the cell is N/A, with the lines that the model's entry needs."""
    tried = shapes_in_words(case.shapes) + (", and other guesses" if case.instead else "")
    cure = f"`inputs: FILE.npz`, with an array for each of {', '.join(case.shapes)}"
    if any(isinstance(dim, str) for dims in declared.values() for dim in dims):
        cure = f"`shapes: [{json.dumps(case.shapes)}]` with sizes that it takes, or {cure}"
    return (
        f"nothing runs the model on made-up inputs ({tried}); add to its entry {cure}. "
        f"The error: {headline(error)}"
    )


def calibration(run: CellRun) -> dict[str, Artefact]:
    """The inputs that the user or the recipe gave, or else made-up ones that the model can take."""
    cases, controls = run.trace.cases, ControlRuns(run, asks_peers=False)
    chosen = [case for case in cases if not case.guessed] or cases[:1]
    if chosen and chosen[0].guessed and not controls.runs_anywhere(cases[0].inputs):
        chosen = revision.cases[:1] if (revision := first_case(controls, cases[0])) else []
    return {f"calibration{at}": case.inputs for at, case in enumerate(chosen)}
