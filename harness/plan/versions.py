"""Everything that can differ between two cells of one model, as one value."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.results.format import CellResult, EnvironmentInfo
from harness.spec.pins import SKIP, required_name
from harness.stages import registry, tensorrt

Environments = Mapping[str, EnvironmentInfo]

ABSENT = "not installed"
"""Stands where a version would."""

# These stand where a package's name would. No package can have one of them.
PYTHON, INTERPRETER, MODEL, TOOL = "python", "interpreter", "the model file", "the choice of tools"
_LIKELY = ({MODEL, TOOL}, registry.SIMPLIFIERS, registry.RUNTIMES, {"onnx", "torch"})


@dataclass(frozen=True)
class Change:
    """One difference. A package that goes between other versions in another stage makes a second one."""

    name: str
    good: str
    bad: str
    stages: tuple[str, ...] = ()

    def to(self, label: str) -> "Change":
        return replace(self, bad=label)

    @property
    def in_stages(self) -> str:
        return f"{self.name} in {' and '.join(self.stages)}"

    @property
    def likelihood(self) -> int:
        """Changes are tried in this order, which only decides how long a search takes."""
        return next((number for number, group in enumerate(_LIKELY) if self.name in group), len(_LIKELY))

    @property
    def is_likely(self) -> bool:
        return self.likelihood < len(_LIKELY)

    def overlaps(self, other: "Change") -> bool:
        """Whether both move the same thing in some stage."""
        return self.name == other.name and (not self.stages or not set(self.stages).isdisjoint(other.stages))


@dataclass(frozen=True)
class StageVersions:
    tool: str
    """The package that does the stage's work, or `SKIP` if the stage is left out."""
    labels: Mapping[str, str]
    """By package, its version, wheel or image. The Python and a user's own interpreter are here too."""
    extras: Mapping[str, str] = field(default_factory=dict)
    """By package, the requirements that are installed although the stage itself does not need them."""

    def differences(self, bad: "StageVersions", watched: Collection[str]) -> Iterator[tuple[str, str, str]]:
        """A package that only one side has counts if it was asked for. Otherwise some release brings it."""
        if self.tool != bad.tool:
            yield TOOL, self.tool, bad.tool
        for name in {**self.labels, **bad.labels}:
            ours, theirs = self.labels.get(name, ABSENT), bad.labels.get(name, ABSENT)
            asked = name == INTERPRETER or any(name in names for names in (self.extras, bad.extras, watched))
            if ours != theirs and (asked or ABSENT not in (ours, theirs)) and not tensorrt.is_part(name):
                yield name, ours, theirs

    def with_change(self, change: Change, requirement: str | None) -> "StageVersions":
        if change.name == TOOL:
            return replace(self, tool=change.bad)
        labels, extras = {**self.labels, change.name: change.bad}, dict(self.extras)
        if change.bad == ABSENT:
            del labels[change.name]
            extras.pop(change.name, None)
        elif change.good == ABSENT:
            extras[change.name] = requirement or change.name
        return StageVersions(change.name if change.good == SKIP else self.tool, labels, extras)


@dataclass(frozen=True)
class Versions:
    """What a cell ran under, or what a probe is to run under.

    Dates, constraints and freeze files are not here, because they act only through the versions that
    they resolve to. Environment variables belong to each execution, and cannot be chosen.
    """

    model: str
    """The start of the hash of the model's file or recipe."""
    stages: Mapping[str, StageVersions]

    @classmethod
    def of(cls, result: CellResult, environments: Environments) -> "Versions":
        stages = {
            stage: _stage_versions(result, stage, key, environments[key])
            for stage, key in result.environments.items()
            if key in environments
        }
        return cls((result.source or "")[:12], stages)

    def labels_of(self, name: str) -> set[str]:
        """The versions that a package has in the stages that run."""
        if name == MODEL:
            return {self.model}
        return {x.labels[name] for x in self.stages.values() if name in x.labels and x.tool != SKIP}

    def diff(self, bad: "Versions", watched: Collection[str] = ()) -> list[Change]:
        """What turns these versions into `bad`. A `watched` package counts however it came or went."""
        found: dict[tuple[str, str, str], list[str]] = {}
        for stage in {**bad.stages, **self.stages}:
            for difference in _differences(stage, self.stages.get(stage), bad.stages.get(stage), watched):
                found.setdefault(difference, []).append(stage)
        changes = [Change(*difference, tuple(stages)) for difference, stages in found.items()]
        return [Change(MODEL, self.model, bad.model), *changes] if self.model != bad.model else changes

    def apply(self, changes: Iterable[Change], other: "Versions | None" = None) -> "Versions":
        """These versions with the changes made. `other` supplies the text of a requirement that is added."""
        model, stages = self.model, dict(self.stages)
        for change in changes:
            model = change.bad if change.name == MODEL else model
            for stage in (stage for stage in change.stages if stage in stages):
                theirs = other.stages.get(stage) if other else None
                stages[stage] = stages[stage].with_change(
                    change, theirs.extras.get(change.name) if theirs else None
                )
        return Versions(model, stages)

    def preferring(self, other: "Versions") -> "Versions":
        """With `other`'s versions of further packages, which are installed only if something needs them."""
        stages = {
            name: replace(ours, labels={**other.stages.get(name, ours).labels, **ours.labels})
            for name, ours in self.stages.items()
        }
        return Versions(self.model, stages)

    def filled_from(self, other: "Versions") -> "Versions":
        """These versions as a probe can have them, with `other`'s for whatever a change may bring in.

        A stage that only `other` has is there but left out. A user's own interpreter is never changed, so
        a probe has its packages in a new environment.
        """
        stages = {name: replace(theirs, tool=SKIP) for name, theirs in other.stages.items()}
        for name, ours in self.stages.items():
            theirs = other.stages.get(name, ours)
            brought = {x: label for x, label in theirs.labels.items() if x not in theirs.extras}
            shared = {x: text for x, text in theirs.extras.items() if x in ours.labels}
            stages[name] = StageVersions(ours.tool, {**brought, **ours.labels}, {**shared, **ours.extras})
        gone = Change(INTERPRETER, "", ABSENT, tuple(stages))
        return Versions(self.model, stages).apply([gone])


def _differences(
    stage: str, good: StageVersions | None, bad: StageVersions | None, watched: Collection[str]
) -> Iterable[tuple[str, str, str]]:
    good, bad = (side if side and side.tool != SKIP else None for side in (good, bad))
    if good and bad:
        return good.differences(bad, watched)
    if not registry.is_optional(stage):  # One side's environment could not be had.
        return []
    if bad:
        return [(bad.tool, SKIP, bad.labels.get(bad.tool, ""))]
    return [(TOOL, good.tool, SKIP)] if good else []


def _stage_versions(result: CellResult, stage: str, key: str, info: EnvironmentInfo) -> StageVersions:
    pins = result.pins if registry.role_of(stage).makes_model else result.loading_pins or result.pins
    tool = result.tools.get(stage, "")
    if info.kind == "image":  # An image is one whole.
        owners = [name for name, label in pins.items() if label == info.image] or [tool]
        return StageVersions(tool, {owners[0]: pins.get(owners[0], info.location)})
    labels = {PYTHON: pins.get(PYTHON, info.python), **info.packages}
    labels |= {INTERPRETER: f"{pins.get(INTERPRETER, '')} ({key[:7]})"} if info.kind == "interpreter" else {}
    extras = result.extras.get(stage, [])
    # A package may be named several times. The longest text is the one with its extras or its range.
    return StageVersions(tool, labels, {required_name(text): text for text in sorted(extras, key=len)})


def by_package(changes: Sequence[Change]) -> dict[str, tuple[str, str]]:
    """Each package's two versions. Where the stages have different ones, the stages are named."""
    found = {}
    for name in dict.fromkeys(change.name for change in changes):
        own = [change for change in changes if change.name == name]
        found[name] = (
            _by_stage((stage, change.good) for change in own for stage in change.stages or [""]),
            _by_stage((stage, change.bad) for change in own for stage in change.stages or [""]),
        )
    return found


def installed_in(cells: Iterable[Versions], with_export: bool) -> dict[str, str]:
    """Each package's version in these cells. Where the stages have different ones, the stages are named.

    A recipe pins its own packages, so those of export count only where no other stage has the package.
    """
    exporting: dict[str, list[tuple[str, str]]] = {}
    others: dict[str, list[tuple[str, str]]] = {}
    for name, stage in (item for versions in cells for item in versions.stages.items()):
        for package, label in stage.labels.items():
            (exporting if name == registry.EXPORT.name else others).setdefault(package, []).append(
                (name, label)
            )
    found = exporting | others if with_export else others
    return {package: _by_stage(found[package]) for package in sorted(found, key=lambda x: (x != PYTHON, x))}


def _by_stage(labels: Iterable[tuple[str, str]]) -> str:
    stages: dict[str, dict[str, None]] = {}
    for stage, label in labels:
        stages.setdefault(label, {})[stage] = None
    if len(stages) == 1:
        return next(iter(stages))
    return " / ".join(f"{label} in {' and '.join(names)}" for label, names in stages.items())
