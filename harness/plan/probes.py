"""Turn `Versions` into a cell that asks for exactly them."""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from harness import files
from harness.plan.cells import Cell
from harness.plan.versions import ABSENT, MODEL, PYTHON, Change, StageVersions, Versions
from harness.spec.matrix import Model
from harness.spec.pins import SKIP, Pin, fulfils, lost_pin, pin_of
from harness.spec.setup import Setup, StagePins
from harness.stages import registry


@dataclass(frozen=True)
class Template:
    """What all the probes between some cells have in common: the stages, and the pins that all state."""

    cells: Sequence[Cell]
    """The last of them gives the stages, the options and the baselines."""
    models: dict[str, Model]
    """By the start of their hashes, the model files that a probe can have."""
    further_pins: Sequence[Pin] = ()
    """Wheels and images that none of the cells has."""

    @functools.cached_property
    def known_pins(self) -> list[Pin]:
        setups = [setup for cell in self.cells for setup in (cell.setup, cell.loader) if setup]
        stated = (pin for setup in setups for pin in _all_pins(setup))
        return [*self.further_pins, *(pin for pin in stated if pin.wheel or pin.image or "+" in pin.version)]

    def probe(self, versions: Versions, required: Iterable[Change] = ()) -> Cell:
        """The packages of the `required` changes must have their versions. The others may give way."""
        firm = {(stage, change.name) for change in required for stage in change.stages}
        like = self.cells[-1]
        making = {x: stage for x, stage in versions.stages.items() if registry.role_of(x).makes_model}
        taking = {x: stage for x, stage in versions.stages.items() if x not in making}
        setup = self._setup([x.setup for x in self.cells], making if like.loader else making | taking, firm)
        loader = like.loader and self._setup([x.loading for x in self.cells], taking, firm)
        asked = {
            x: [stage.tool, dict(stage.labels), sorted(stage.extras)] for x, stage in versions.stages.items()
        }
        origin = files.digest([like.model.name, versions.model, asked, sorted(firm)])[:16]
        model = self.models.get(versions.model, like.model)
        return Cell(model, setup, like.asked, loader, origin=origin).against(*like.baselines)

    def _setup(
        self, ends: list[Setup], stages: dict[str, StageVersions], firm: set[tuple[str, str]]
    ) -> Setup:
        running = {name: stage for name, stage in stages.items() if stage.tool != SKIP}
        exact = [self._stage_pins(name, stage, firm) for name, stage in running.items()]
        images = [pin for x in exact for pin in (*x.required, *x.preferred) if pin.image]
        return replace(
            _with_tools(_in_common(ends), list(running.values())),
            pins=tuple(dict.fromkeys([*_common_pins(ends, running.values()), *images])),
            exact=tuple(map(_without_images, exact)) or (StagePins(""),),
        )

    def _stage_pins(self, name: str, stage: StageVersions, firm: set[tuple[str, str]]) -> StagePins:
        labels = sorted(item for item in stage.labels.items() if item[0] not in (PYTHON, MODEL))
        pins = [
            pin
            for package, label in labels
            if (pin := pin_of(package, label, self.known_pins) or lost_pin(package, label))
        ]
        return StagePins(
            name,
            required=tuple(pin for pin in pins if (name, pin.package) in firm),
            preferred=tuple(pin for pin in pins if (name, pin.package) not in firm),
            extras=tuple(sorted(stage.extras.values())),
        )


def with_versions(
    cell: Cell, versions: Versions, labels: Mapping[str, str | None], stages: Collection[str] | None = None
) -> Cell:
    """A probe like `cell` under `versions`, with some packages moved. The others may give way to those.

    A package moves in each of `stages` that has it, and one that no stage has is added. A label of None
    keeps the package firmly at its version.
    """
    base = versions.filled_from(versions)
    changes = [
        Change(name, stage.labels.get(name, ABSENT), label or stage.labels[name], (x,))
        for x, stage in base.stages.items()
        for name, label in labels.items()
        if (stages is None or x in stages)
        and (name in stage.labels or (label not in (ABSENT, None) and not versions.labels_of(name)))
    ]
    return Template([cell], {}).probe(base.apply(changes), changes)


def _in_common(ends: list[Setup]) -> Setup:
    """The last end's tools, with the constraints that all the ends have and the latest of their dates."""
    like, dates = ends[-1], [end.as_of for end in ends if end.as_of]
    return replace(
        like,
        constraints=tuple(text for text in like.constraints if all(text in end.constraints for end in ends)),
        as_of=max(dates) if len(dates) == len(ends) else None,
        frozen=(),
        install=(),
        for_test=(),
        environment="",
        interpreter="",
    )


def _with_tools(setup: Setup, stages: list[StageVersions]) -> Setup:
    simplifier = next((x.tool for x in stages if x.tool in registry.SIMPLIFIERS), None)
    offered = dict.fromkeys((*setup.skipped, setup.simplifier))
    return replace(
        setup,
        python=next((x.labels[PYTHON] for x in stages if PYTHON in x.labels), setup.python),
        simplifier=simplifier,
        runtime=next((x.tool for x in reversed(stages) if x.tool in registry.ALL_RUNTIMES), setup.runtime),
        skipped=tuple(name for name in offered if name and name != simplifier),
    )


def _all_pins(setup: Setup) -> list[Pin]:
    return [*setup.pins, *setup.frozen, *(pin for x in setup.exact for pin in (*x.required, *x.preferred))]


def _common_pins(ends: list[Setup], stages: Iterable[StageVersions]) -> list[Pin]:
    """The pins that every end states stay firm, unless the probe asks for another version."""
    stated = [[replace(pin, floating=False) for pin in end.pins if not pin.image] for end in ends]
    wanted = [stage.labels for stage in stages]
    return [
        pin
        for pin in stated[-1]
        if all(pin in others for others in stated)
        and all(fulfils(labels[pin.package], pin.label) for labels in wanted if pin.package in labels)
    ]


def _without_images(pins: StagePins) -> StagePins:
    required, preferred = (
        tuple(x for x in group if not x.image) for group in (pins.required, pins.preferred)
    )
    return replace(pins, required=required, preferred=preferred)
