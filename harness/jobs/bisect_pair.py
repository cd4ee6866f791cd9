"""From a good cell and a bad one to the package and the release between them."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.analysis import drift, lines
from harness.analysis.lines import Boundary
from harness.analysis.reach import MODEL
from harness.analysis.signatures import headline
from harness.jobs import holds
from harness.jobs.bench import Bench, Measured
from harness.jobs.confirmation import Confirmer
from harness.jobs.culprits import Cause, find_culprits
from harness.jobs.fix_search import look_for_fix
from harness.jobs.mixes import TOOL, Mixer
from harness.jobs.release_search import Line
from harness.plan.cells import Cell
from harness.results.format import Bisection, Finding, ReleasePoint
from harness.spec.pins import SKIP, Pin


@dataclass(frozen=True)
class Scope:
    every_release: bool = False
    horizon: datetime.date | None = None
    """Releases after this day do not exist."""
    images: Mapping[str, Sequence[Pin]] = field(default_factory=dict)
    """For an axis with images on it, all its values in order."""


@dataclass
class Answer:
    findings: list[Finding] = field(default_factory=list)
    bisections: list[Bisection] = field(default_factory=list)
    refusal: str = ""
    """Why no search was made."""


def bisect_pair(bench: Bench, good: Cell, bad: Cell, scope: Scope) -> Answer:
    bench.engine.say("testing both ends")
    ends = bench.measure_all([good, bad])
    if [end.result.status for end in ends] != ["OK", "NG"]:
        seen = "; ".join(
            f"the {name} end is {_seen(end)}" for name, end in zip(("good", "bad"), ends, strict=True)
        )
        return Answer(refusal=f"The ends are not as stated, so nothing was searched: {seen}.")
    return _Bisector(bench, Mixer(bench, *ends), scope).run()


def _seen(end: Measured) -> str:
    result = end.result
    return (
        "OK" if result.status == "OK" else f"{result.status} at {result.stage} ({headline(result.message)})"
    )


class _Bisector:
    def __init__(self, bench: Bench, mixer: Mixer, scope: Scope) -> None:
        self._bench, self._mixer, self._scope = bench, mixer, scope
        self._confirmer = Confirmer(bench)
        self._lines: list[Line] = []
        self._signature = mixer.bad.result.signature

    def run(self) -> Answer:
        mixer = self._mixer
        culprits = find_culprits(self._bench, mixer)
        found = [finding for cause in culprits.causes for finding in self._follow(cause)] or [
            self._ambiguous(list(mixer.changes))
        ]
        others = {"cleared": culprits.cleared, "unused": [change.package for change in mixer.unused]}
        found = [
            x.model_copy(update=others) if x.signature == self._signature and x.kind != "flaky" else x
            for x in found
        ]
        pictures: list[tuple[str | None, list[ReleasePoint]]] = [
            (line.package, line.picture(self._signature)) for line in self._lines
        ]
        bisections = [
            Bisection(
                model=mixer.bad.result.model,
                package=package,
                signature=self._signature,
                releases=points,
                suspects=[] if number else culprits.suspects,
            )
            for number, (package, points) in enumerate(pictures or [(None, [])])
        ]
        return Answer(sorted(found, key=lambda finding: finding.signature != self._signature), bisections)

    def _repeated(self, finding: Finding, good: Measured, bad: Measured) -> Finding:
        return self._confirmer.repeated(finding, {"the good side": good, "the bad side": bad})

    def _ambiguous(self, names: list[str]) -> Finding:
        mixer = self._mixer
        packages = {name: mixer.changes[name].shown[1] for name in names}
        return self._repeated(
            lines.about(mixer.bad.result, "ambiguous", mixer.good.result, packages=packages),
            mixer.good,
            mixer.bad,
        )

    def _follow(self, cause: Cause) -> list[Finding]:
        if not cause.needed or TOOL in cause.needed:
            return [self._ambiguous(cause.changes)]
        if len(cause.needed) > 1:
            return [self._together(cause)]
        if cause.needed == [MODEL]:
            return [self._model_changed(cause)]
        return self._alone(cause.needed[0], cause)

    def _pair_without(self, name: str, cause: Cause) -> tuple[Measured, Measured]:
        good, bad = self._bench.measure_all(
            [self._mixer.cell(x) for x in (set(cause.changes) - {name}, cause.changes)]
        )
        return good, bad

    def _model_changed(self, cause: Cause) -> Finding:
        change, (good, bad) = self._mixer.changes[MODEL], self._pair_without(MODEL, cause)
        finding = lines.about(
            bad.result, "introduced", good.result, package=MODEL, last_good=change.good, first_bad=change.bad
        )
        moved = drift.moved(good.result, bad.result, self._bench.engine.environments, [])
        return self._repeated(finding.model_copy(update={"moved": moved}), good, bad)

    def _search(self, name: str, cause: Cause, at: dict[str, Pin]) -> Line | None:
        """The line of one package, narrowed; None if its ends cannot be had or do not behave."""
        mixer, change = self._mixer, self._mixer.changes[name]
        named = [
            *self._scope.images.get(name, ()),
            *(pin for pin in mixer.pins if pin.package == name and pin.image),
        ]
        ends = [
            holds.as_pin(name, label, named + mixer.pins)
            for label in (change.good, change.bad)
            if label != SKIP
        ]
        if not all(ends):
            return None
        pins = list(dict.fromkeys([*named, *filter(None, ends)]))
        line = Line.of(
            self._bench,
            name,
            pins,
            lambda pin: mixer.cell(cause.changes, at | {name: pin}),
            self._scope.horizon,
        )
        good, bad = (pin.label for pin in (ends[0], ends[-1]) if pin)
        if change.good == SKIP:  # The good side did not simplify: see whether any release ever worked.
            older = [label for label in line.labels[: line.labels.index(bad)] if line.installable(label)][
                ::-1
            ]
            steps_back = [older[2**n - 1] for n in range(len(older).bit_length())] + older[-1:]
            good = next((label for label in steps_back if line.measure([label])[0].status == "OK"), bad)
        statuses = [(result.status, result.signature) for result in line.measure([good, bad])]
        self._lines.append(line)
        if statuses != [("OK", None), ("NG", self._signature)]:
            return None
        if self._scope.every_release:
            line.measure([label for label in line.labels if line.installable(label)])
        line.ends = good, bad
        line.narrow(good, bad)
        return line

    def _alone(self, name: str, cause: Cause) -> list[Finding]:
        change, line = self._mixer.changes[name], self._search(name, cause, {})
        if not line and change.good == SKIP:
            good, bad = self._pair_without(name, cause)
            return [
                self._repeated(lines.about(bad.result, "never_worked", good.result, package=name), good, bad)
            ]
        if not line:
            return [self._ambiguous(cause.changes)]
        bad_label = line.ends[1]
        upwards = line.labels.index(line.ends[0]) < line.labels.index(bad_label)
        newest = look_for_fix(line, bad_label) if upwards else None
        found = []
        for boundary in line.boundaries():
            if self._scope.every_release or _surrounds(line, boundary, bad_label):
                finding = self._confirmer.finding(boundary, name, line.releases, self._mixer.stated == [name])
                about_newest = (
                    finding.kind == "introduced"
                    and finding.package == name
                    and any(x == bad_label for x, _ in boundary.run)
                )
                found.append(finding.model_copy(update={"newest": newest if about_newest else None}))
        return sorted(found, key=lambda finding: (finding.kind == "fixed") == upwards)

    def _together(self, cause: Cause) -> Finding:
        """Each package's first bad release, with those before it held at theirs, so that the set was
        measured.
        """
        at: dict[str, Pin] = {}
        packages, untested = {}, []
        good, bad = self._pair_without(cause.needed[0], cause)
        for name in cause.needed:
            packages[name] = self._mixer.changes[name].bad
            line = self._search(name, cause, dict(at)) if name != MODEL else None
            nearest = (
                [x for x in line.boundaries() if any(label == packages[name] for label, _ in x.run)]
                if line
                else []
            )
            if line and nearest:
                packages[name], at[name] = nearest[0].bad[0], line.pins[nearest[0].bad[0]]
                untested += lines.untested_of({name: nearest[0]}, {name: line.releases})
                good, bad = line.measured[nearest[0].good[0]], line.measured[nearest[0].bad[0]]
        return self._repeated(
            lines.about(bad.result, "together", good.result, packages=packages, untested=untested), good, bad
        )


def _surrounds(line: Line, boundary: Boundary, label: str) -> bool:
    """Whether the boundary is one of the run of NG releases that `label` lies in."""
    first, at, last = map(line.labels.index, (boundary.window.first_bad, label, boundary.window.last_bad))
    return first <= at <= last
