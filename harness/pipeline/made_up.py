"""Where a model fails on inputs that we chose and nothing else runs on them, look for better ones."""

import contextlib
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from harness.engine.control_runs import ControlRuns, ReferenceTooCostly
from harness.engine.store import Artefact
from harness.engine.trace import Case
from harness.words import headline, shapes_in_words

Guess = dict[str, Any]
"""Sizes and a style of values, as the worker's `cases` takes them."""
Make = Callable[[Guess, bool, Artefact | None], list[Case]]
"""Makes a guess's cases: with those that vary each axis or without, and with values like an example's."""


@dataclass(frozen=True)
class Revision:
    cases: list[Case]
    notes: list[str]


@dataclass(frozen=True)
class Search:
    controls: ControlRuns
    make: Make

    @property
    def _model(self) -> str:
        return self.controls.cell.model.name

    def first_case(self, case: Case) -> Revision | None:
        """Cases in place of all the usual ones. None if no guess runs anywhere."""
        found = self._first_that_runs(case, None)
        if not found:
            return None
        guess, first = found
        what = "other values" if first.shapes == case.shapes else shapes_in_words(first.shapes)
        note = f"nothing runs {self._model} on the usual made-up inputs, so it was given {what}"
        return Revision(self.make(guess, True, None), [note])

    def other_sizes(self, cases: list[Case], failed: Collection[int]) -> Revision:
        """Replace each case that doubles an axis and runs nowhere. It stays if no other size runs either."""
        revised, notes = list(cases), []
        example = None if cases[0].made_up else cases[0].inputs
        for number in failed:
            case = cases[number]
            if not case.varies or self.controls.runs_anywhere(case.inputs):
                continue
            start = f"nothing runs {self._model} on {shapes_in_words(case.shapes)}"
            if found := self._first_that_runs(case, example):
                revised[number] = found[1]
                notes.append(f"{start}, so it was given {shapes_in_words(found[1].shapes)} instead")
            else:
                sizes = sorted({guess["sizes"][case.varies] for guess in case.instead})
                notes.append(f"{start}, nor with {case.varies} at any of {', '.join(map(str, sizes))}")
        unique = {case.inputs.digest: case for case in revised}
        return Revision(list(unique.values()), notes)

    def _first_that_runs(self, case: Case, example: Artefact | None) -> tuple[Guess, Case] | None:
        def search() -> tuple[Guess, Case] | None:
            tried = {case.inputs.digest}
            with contextlib.suppress(ReferenceTooCostly):
                self.controls.runs_under_a_few(case.inputs)
                for guess in case.instead:
                    for made in self.make(guess, False, example):
                        if made.inputs.digest not in tried and self.controls.runs_under_a_few(made.inputs):
                            return guess, replace(made, made_up=True)
                        tried.add(made.inputs.digest)
            return None

        return self.controls.once(("search", case.inputs.digest), search)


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
