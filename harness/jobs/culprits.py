"""Which of the changes between two environments turn good into bad."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.analysis import drift, subsets
from harness.analysis.wording import listed
from harness.jobs.bench import Bench
from harness.jobs.mixes import Mixer
from harness.results.format import CellResult, Suspect

_TRIED_ALONE = 3


@dataclass(frozen=True)
class Cause:
    """A smallest set of changes that gives the failure."""

    changes: list[str]
    needed: list[str]
    """Those without which the rest were measured OK. The others only make them installable."""


@dataclass
class Culprits:
    causes: list[Cause] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)

    @property
    def cleared(self) -> list[str]:
        return [suspect.package for suspect in self.suspects if suspect.verdict == "cleared"]


class _Search:
    def __init__(self, bench: Bench, mixer: Mixer) -> None:
        self._bench, self._mixer = bench, mixer

    def result(self, chosen: Sequence[str]) -> CellResult:
        if self._mixer.cell(chosen).id not in self._bench.measured:
            what = f"the bad side's {listed(chosen, 4)}" if chosen else "every package held"
            self._bench.engine.say(f"trying the good side with {what}")
        return self._bench.measure(self._mixer.cell(chosen), aside=not chosen).result

    def fails(self, chosen: Sequence[str]) -> bool:
        return self.result(chosen).signature == self._mixer.bad.result.signature

    def dragged(self, chosen: Sequence[str]) -> list[str]:
        """Other changes that had to be made for these to install."""
        moved = drift.moved(
            self._mixer.good.result, self.result(chosen), self._bench.engine.environments, chosen
        )
        return [name for name in self._mixer.changes if name in moved]

    def independent(self, among: list[str], of: list[str]) -> list[str]:
        """Those changes that can be made while the packages in `of` stay on the good side."""
        before = self._bench.versions(self._mixer.good)

        def drags(chosen: list[str]) -> bool:
            after = self._bench.engine.resolutions(self._mixer.cell(chosen))
            pairs = ((packages, after.get(stage, packages)) for stage, packages in before.items())
            return any(
                ours[x] != theirs[x] for ours, theirs in pairs for x in of if x in ours and x in theirs
            )

        while among and drags(among):
            dragging = subsets.smallest(among, drags)
            among = [name for name in among if name not in dragging]
        return among

    def cause(self, among: list[str]) -> Cause | None:
        likely = sorted(among, key=lambda name: name not in self._mixer.stated)[:_TRIED_ALONE]
        found = next(([name] for name in likely if self.fails([name])), None)
        if not found:
            if not among or not self.fails(among):
                return None
            found = subsets.smallest(among, self.fails)
        if (
            (others := self.dragged(found))
            and self.fails(others)
            and not set(found) <= set(self.dragged(others))
        ):
            found = subsets.smallest(others, self.fails)
        if len(found) == 1:
            return Cause(found, found)
        needed = [name for name in found if self.result([x for x in found if x != name]).status == "OK"]
        return Cause(found, needed)


def find_culprits(bench: Bench, mixer: Mixer) -> Culprits:
    search, culprits = _Search(bench, mixer), Culprits()
    # Where it fails with no change made, the cause is something that the mixes cannot vary.
    rest = [] if search.fails([]) else list(mixer.changes)
    evidence: dict[str, tuple[str, str, str | None]] = {}
    while cause := search.cause(rest):
        culprits.causes.append(cause)
        shown_by = search.result(cause.changes).id
        for name in cause.needed:
            others = [x for x in cause.changes if x != name]
            words = (
                f"Fails together with {listed(others)}, and is OK without it."
                if others
                else "This change alone gives the failure."
            )
            evidence[name] = "culprit", words, shown_by
        rest = [name for name in rest if name not in (cause.needed or cause.changes)]
        rest = search.independent(rest, [name for name in mixer.changes if name not in rest])
        if not rest or not search.fails(rest):
            break
    if culprits.causes and rest and (result := search.result(rest)).status == "OK":
        kept_back = listed(name for name in mixer.changes if name not in rest)
        evidence |= dict.fromkeys(rest, ("cleared", f"OK with every change made but {kept_back}.", result.id))
    undecided = "undecided", "No environment that isolates it was measured OK.", None
    for change in mixer.changes.values():
        verdict, words, cell = evidence.get(change.package, undecided)
        suspect = {"package": change.package, "good": change.shown[0], "bad": change.shown[1]}
        culprits.suspects.append(
            Suspect.model_validate(suspect | {"verdict": verdict, "evidence": words, "cell": cell})
        )
    culprits.suspects += [
        Suspect(
            package=x.package,
            good=x.good,
            bad=x.bad,
            verdict="not used",
            evidence="No stage up to the failure differs in it.",
        )
        for x in mixer.unused
    ]
    return culprits
