"""Bisect what broke tonight against the night on which it last worked."""

import datetime
from dataclasses import replace

from harness.analysis import reach
from harness.analysis.drift import Environments
from harness.analysis.nights import GoodNight, Watch
from harness.engine.session import Engine
from harness.engine.store import MODEL
from harness.jobs import holds
from harness.jobs.bisect_pair import Scope
from harness.jobs.bisect_run import Narrower
from harness.jobs.matrix_run import MatrixRun
from harness.plan.cells import Cell
from harness.results.format import CellResult, Finding
from harness.spec import recipes
from harness.spec.matrix import Model
from harness.spec.setup import Setup


def bisect_broken(
    job: MatrixRun, narrower: Narrower, broken: list[CellResult], watch: Watch
) -> list[Finding]:
    """One search serves all the cells that crossed the boundary that it found; any other gets its own."""
    environments = watch.environments | job.engine.environments
    scope = Scope(horizon=job.plan.matrix.as_of)
    answers: list[list[Finding]] = []
    for cell in sorted(broken, key=narrower.cost):
        if not (night := watch.good_night(cell)):
            continue
        leads = [found for found in answers if any(_crossed(x, night, cell, environments) for x in found)]
        if not any(cell.model in found[0].models for found in leads):
            tonight = job.specs[cell.id]
            then = _as_on(job.engine, tonight, cell, night, watch)
            answers.append(narrower.narrow_pair(then, tonight, leads, scope))
    return [finding for found in answers for finding in found]


def _crossed(finding: Finding, night: GoodNight, cell: CellResult, environments: Environments) -> bool:
    """Whether the cell has gone from the finding's good side to its bad side since that night."""
    then, now = (reach.on_bad_side(finding, x, environments) for x in (night.cell, cell))
    return finding.signature == cell.signature and (finding.kind == "flaky" or (now and not then))


def _as_on(engine: Engine, cell: Cell, result: CellResult, night: GoodNight, watch: Watch) -> Cell:
    """Tonight's cell with the versions and the model of an earlier night."""

    def back(setup: Setup, labels: dict[str, str]) -> Setup:
        pins = (holds.as_pin(pin.package, labels.get(pin.package, ""), [pin]) for pin in setup.pins)
        as_of = datetime.date.fromisoformat(night.as_of) if night.as_of else None
        return replace(
            setup,
            python=labels["python"],
            pins=tuple(filter(None, pins)),
            frozen=(),
            constraints=(),
            as_of=as_of,
            interpreter="",
        )

    earlier = night.cell
    model = (
        _earlier_model(engine, cell.model, earlier.source) if earlier.source != result.source else cell.model
    )
    then = replace(
        cell,
        model=model,
        setup=back(cell.setup, earlier.pins),
        loader=cell.loader and back(cell.loader, earlier.loading_pins),
    )
    if earlier.pins.get(cell.setup.simplifier or "") == "skip":
        then = then.with_setup(simplifier=None)
    return holds.held_like(then, earlier, watch.environments)


def _earlier_model(engine: Engine, model: Model, digest: str | None) -> Model:
    store = engine.steps.store
    if not digest or not store.holds(digest):
        return model
    kept = store.folder(digest)
    if model.recipe and (recipe := recipes.read_copy(kept / model.recipe.sources[0].name, model.recipe.name)):
        return replace(model, recipe=recipe, variant=digest)
    return (
        replace(model, path=kept / MODEL, variant=digest) if model.path and (kept / MODEL).exists() else model
    )
