"""Turn `Versions` into a cell that asks for exactly them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from harness import files
from harness.plan.cells import Cell
from harness.plan.versions import ABSENT, MODEL, PYTHON, Change, StageVersions, Versions
from harness.spec.matrix import Model
from harness.spec.pins import SKIP, ImagePin, Pin, ReleasePin, fulfils, installed_pins, lost_pin, pin_of
from harness.spec.setup import Setup, StagePins
from harness.stages import registry


@dataclass(frozen=True)
class Template:
    """What all the probes between some cells have in common: the stages, and the pins that all state."""

    cells: Sequence[Cell]
    """The last of them gives the stages, the options and the baselines."""
    models: dict[str, Model]
    """By the start of their hashes, the model files that a probe can have."""
    named_builds: Collection[Pin]
    """The wheels, commits, images and local builds that a label may stand for."""

    def probe(
        self, versions: Versions, required: Iterable[Change] = (), ends: Iterable[Versions] = ()
    ) -> Cell:
        """The packages of the `required` changes must have their versions. The others may give way.

        A package that `versions` lacks, and that another one brings in, gets its version at one of the
        `ends`.
        """
        firm = {
            (stage, change.name) for change in required for stage in change.stages if change.bad != ABSENT
        }
        for end in ends:
            versions = versions.preferring(end)
        like = self.cells[-1]
        making = {x: stage for x, stage in versions.stages.items() if registry.role_of(x).makes_model}
        taking = {x: stage for x, stage in versions.stages.items() if x not in making}
        setup = self._setup([x.setup for x in self.cells], making if like.loader else making | taking, firm)
        loader = like.loader and self._setup([x.loading for x in self.cells], taking, firm)
        asked = {
            x: [stage.tool, dict(stage.labels), sorted(stage.extras)] for x, stage in versions.stages.items()
        }
        origin = files.digest([like.model.name, versions.model, asked, sorted(firm), *like.only])[:16]
        model = self.models.get(versions.model, like.model)
        return Cell(model, setup, like.asked, loader, origin=origin).against(*like.baselines)

    def _setup(
        self, ends: list[Setup], stages: dict[str, StageVersions], firm: set[tuple[str, str]]
    ) -> Setup:
        running = {name: stage for name, stage in stages.items() if stage.tool != SKIP}
        pins = {name: self._pins(stage) for name, stage in running.items()}
        images = [pin for own in pins.values() for pin in own if isinstance(pin, ImagePin)]
        exact = tuple(
            StagePins(
                name,
                required=installed_pins(pin for pin in pins[name] if (name, pin.package) in firm),
                preferred=installed_pins(pin for pin in pins[name] if (name, pin.package) not in firm),
                extras=tuple(sorted(stage.extras.values())),
            )
            for name, stage in running.items()
        )
        return replace(
            _with_tools(_in_common(ends), running),
            pins=tuple(dict.fromkeys([*_common_pins(ends, running.values()), *images])),
            exact=exact or (StagePins(""),),
        )

    def _pins(self, stage: StageVersions) -> list[Pin]:
        labels = sorted(item for item in stage.labels.items() if item[0] not in (PYTHON, MODEL))
        pins = (pin_of(name, label, self.named_builds) or lost_pin(name, label) for name, label in labels)
        return list(filter(None, pins))


def with_versions(
    cell: Cell,
    versions: Versions,
    labels: Mapping[str, str | None],
    named_builds: Collection[Pin],
    stages: Collection[str] | None = None,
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
    return Template([cell], {}, named_builds).probe(base.apply(changes), changes)


def _in_common(ends: list[Setup]) -> Setup:
    """The last end's tools, with the constraints that all the ends have.

    A probe has the first end's versions but for its changes, so it has that end's date too.
    """
    like = ends[-1]
    return replace(
        like,
        constraints=tuple(text for text in like.constraints if all(text in end.constraints for end in ends)),
        as_of=ends[0].as_of,
        frozen=(),
        install=(),
        for_test=(),
        environment="",
        interpreter="",
    )


def _with_tools(setup: Setup, by_name: Mapping[str, StageVersions]) -> Setup:
    stages = list(by_name.values())
    simplifier = next((x.tool for name, x in by_name.items() if registry.is_optional(name)), None)
    offered = dict.fromkeys((*setup.skipped, setup.simplifier))
    return replace(
        setup,
        python=next((x.labels[PYTHON] for x in stages if PYTHON in x.labels), setup.python),
        simplifier=simplifier,
        runtime=next((x.tool for x in reversed(stages) if x.tool in registry.ALL_RUNTIMES), setup.runtime),
        skipped=tuple(name for name in offered if name and name != simplifier),
    )


def _common_pins(ends: list[Setup], stages: Iterable[StageVersions]) -> list[Pin]:
    """The pins that every end states stay firm, unless the probe asks for another version."""
    stated = [
        [
            replace(pin, floating=False) if isinstance(pin, ReleasePin) else pin
            for pin in installed_pins(end.pins)
        ]
        for end in ends
    ]
    wanted = [stage.labels for stage in stages]
    return [
        pin
        for pin in stated[-1]
        if all(pin in others for others in stated)
        and all(fulfils(labels[pin.package], pin.label) for labels in wanted if pin.package in labels)
    ]
