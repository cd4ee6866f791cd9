"""Turn a stage's needs into exact versions: choose the pins that apply, and the day to resolve as of."""

import datetime
import functools
import re
from dataclasses import dataclass, replace

from packaging.requirements import Requirement

from harness.envs import prereleases, undated, wheels
from harness.envs.compiler import Compiler, Query, Solution, Unsatisfiable
from harness.envs.interpreters import Interpreter
from harness.envs.sdists import Sdists
from harness.errors import Unavailable
from harness.index.catalogue import Index, today
from harness.once import Once
from harness.redaction import redact
from harness.spec import pins
from harness.spec.pins import InstalledPin, LocatedPin, ReleasePin, required_name
from harness.spec.releases import Release, minor, pythons_for
from harness.spec.setup import Needs
from harness.stages import tensorrt
from harness.words import listed

_AFTER_RELEASE = datetime.timedelta(days=2)
_SECOND_TRY = datetime.timedelta(days=120)


@dataclass(frozen=True)
class Resolution:
    packages: dict[str, str]
    """Each package's label."""
    lines: tuple[str, ...]
    as_of: str
    notes: tuple[str, ...]
    builds: tuple[str, ...]
    """The packages that are built from source."""


@dataclass(frozen=True)
class _Attempt:
    needs: Needs
    """With only the pins that are known to reach the environment."""
    interpreter: Interpreter
    private: frozenset[str]
    """The packages of the other pins that name a file, a commit or an index of their own."""


class Resolver:
    def __init__(self, index: Index, compiler: Compiler, wheel_store: wheels.Wheels) -> None:
        self._index = index
        self._compiler = compiler
        self._wheels = wheel_store
        self._resolved: Once[Resolution] = Once()

    def resolve(self, needs: Needs, interpreter: Interpreter) -> Resolution:
        """Only the pins that reach the environment go to uv, so cells that differ in others share it."""
        pinned = (*needs.pins, *needs.yielding, *needs.preferred)
        named = {*(pin.package for pin in pinned), *map(required_name, needs.constraints)}
        private = frozenset(
            pin.package for pin in pinned if isinstance(pin, LocatedPin) or pin.hashes or not pin.is_public
        )
        reached = {required_name(text) for text in needs.requirements}
        # A probe prefers a whole environment's versions, and to find out which it needs takes many rounds.
        reached |= {pin.package for pin in needs.preferred} - private - {pin.package for pin in needs.pins}
        while True:
            narrowed = replace(
                needs,
                pins=tuple(pin for pin in needs.pins if pin.package in reached),
                yielding=tuple(pin for pin in needs.yielding if pin.package in reached),
                preferred=tuple(pin for pin in needs.preferred if pin.package in reached),
                constraints=tuple(text for text in needs.constraints if required_name(text) in reached),
            )
            attempt = _Attempt(narrowed, interpreter, private - reached)
            try:
                resolution = self._resolved.get(attempt, functools.partial(self._resolve, attempt))
            except Unsatisfiable as refusal:  # The index may lack a dependency that one of the pins brings.
                if not (missing := attempt.private.intersection(re.findall(r"[\w.-]*\w", str(refusal)))):
                    raise
                reached |= missing
                continue
            if not (resolution.packages.keys() & named) - reached:
                return resolution
            reached |= resolution.packages.keys()

    def _resolve(self, attempt: _Attempt) -> Resolution:
        needs = attempt.needs
        firm = self._firm_pins(needs)
        soft = _soft_pins(needs, firm)
        days = self._days(needs, firm)
        day, solution = self._first_solution(attempt, firm, soft, days)
        lines = {name: line for name, line in solution.lines.items() if name not in needs.excludes}
        packages = self._labels(lines, [*soft, *firm])

        notes = self._notes_on_dates(needs, firm, day, set(solution.undated) - {x.package for x in soft})
        if day != days[0] and needs.as_of:
            notes.append(f"a pin is newer than {needs.as_of}, so its dependencies are as of {solution.day}")
        overruled = [p for p in needs.yielding if not pins.fulfils(packages.get(p.package, p.label), p.label)]
        if overruled:
            changes = (f"{pin.package} {packages[pin.package]} for {pin.label}" for pin in overruled)
            notes.append(
                "in export, the recipe's requirements win over the freeze file: " + ", ".join(changes)
            )
        # A wheel that is published again under its version makes another environment.
        hashed = (" --hash=".join([line, *solution.hashes.get(name, ())]) for name, line in lines.items())
        chosen = (
            ReleasePin(name, lines[name].partition("==")[2]) for name in solution.builds if name in lines
        )
        builds = tuple(x.package for x in chosen if not x.version or self._needs_build(x, needs.python))
        return Resolution(packages, tuple(sorted(hashed)), solution.day, tuple(notes), builds)

    def _notes_on_dates(
        self, needs: Needs, firm: list[InstalledPin], day: datetime.date | None, without_dates: set[str]
    ) -> list[str]:
        if not self._can_apply_dates():
            return ["the index gives no upload dates, so no date was applied: unpinned packages are today's"]
        if names := sorted(without_dates - {pin.package for pin in firm}):
            return [f"the index gives no upload dates for {listed(names)}, so today's releases were taken"]
        pinned = [x for x in _releases(firm) if not x.floating and not self._uploaded(x, needs.python)]
        if pinned and not day and not needs.as_of:
            names = sorted({pin.package for pin in pinned})
            return [f"the index gives no upload dates for {listed(names)}, so unpinned packages are today's"]
        return []

    def _firm_pins(self, needs: Needs) -> list[InstalledPin]:
        """The pins that must hold. Raises `Unavailable` with all of them that cannot be installed."""
        firm = list(needs.pins)
        for text in (*needs.requirements, *needs.constraints):
            parsed = Requirement(text)
            if not parsed.marker and (version := pins.exact_version(parsed)):
                firm.append(ReleasePin(required_name(text), version))
        # A freeze file's pin gives way to the recipe only, not to the lack of a wheel.
        asked = {required_name(text): Requirement(text).specifier for text in needs.requirements}
        kept = [x for x in needs.yielding if x.package in asked and x.version in asked[x.package]]
        reasons = {}
        for pin in (*firm, *kept):
            try:
                self._check_installable(pin, needs.python)
            except Unavailable as error:
                reasons[pin.package] = str(error)
        if reasons:
            title = [f"{listed(reasons, 20)} cannot be installed"] if len(reasons) > 1 else []
            raise Unavailable(". ".join([*title, *reasons.values()]))
        return firm

    def _first_solution(
        self,
        attempt: _Attempt,
        firm: list[InstalledPin],
        soft: list[InstalledPin],
        days: list[datetime.date | None],
    ) -> tuple[datetime.date | None, Solution]:
        refusal = Unsatisfiable()
        for day in days:
            try:
                return day, self._solve(attempt, firm, soft, day)
            except Unsatisfiable as error:
                refusal = error
        raise Unsatisfiable(f"the pins cannot be installed together; change one of them: {refusal}")

    def _labels(self, lines: dict[str, str], pinned: list[InstalledPin]) -> dict[str, str]:
        """Each installed package's label, from its line of the lock file."""
        packages = {name: line.partition("==")[2] for name, line in lines.items()}
        for pin in pinned:
            if isinstance(pin, LocatedPin) and not packages.get(pin.package, "absent"):
                packages[pin.package] = pin.label
            elif any(part.package in lines for part in self._stub_parts(pin)):
                packages[pin.package] = pin.version
        return {name: label or "from a URL" for name, label in sorted(packages.items())}

    def _check_installable(self, pin: InstalledPin, python: str) -> None:
        if isinstance(pin, LocatedPin):
            wheels.check_fits(pin, python)
            return
        release = self._index.release(pin.package, pin.version)
        is_same = release and release.has_any_of(pin.hashes)
        if not (is_same or pin.is_public or self._index.config.has(pin.index)):
            raise Unavailable(f"{pin} comes from another index; add it, as in UV_INDEX={redact(pin.index)}")
        if not release:
            raise Unavailable(f"the index has no {pin}; pin another release, or give its wheel")
        if pin.hashes and release.hashes and not is_same:
            raise Unavailable(
                f"the index's {pin} is another build than that of {pin.where}; give that build's wheel"
            )
        if tensorrt.has_stubs(pin.package):
            self._check_stub_parts(pin, release)
        if not release.runs_on(python):
            others = ", ".join(sorted(release.wheels, key=lambda x: int(x[2:]))[:8])
            cure = f"it has wheels for Python {others}" if others else "give a wheel's path"
            cure += "" if pin.package in self._index.config.build else f", or try --build {pin.package}"
            raise Unavailable(
                f"{pin.package} {pin.version} has no wheel for Python {minor(python)} on this platform; "
                + cure
            )

    def _check_stub_parts(self, pin: InstalledPin, release: Release) -> None:
        found = [self._index.release(part.package, part.version) for part in self._stub_parts(pin)]
        if not release.wheels or not all(part and part.wheels for part in found):
            raise Unavailable(
                f"the indexes lack the wheels of {pin.package} {pin.version} for this platform; from 8.6.1 "
                "they are on NVIDIA's package index, so add that to your extra indexes, or use an image"
            )

    def _has_dates(self, package: str) -> bool:
        return any(release.day for release in self._index.last_seen(package))

    def _can_apply_dates(self) -> bool:
        """Whether a date can apply to any package. Of several indexes, one may have dates."""
        return self._has_dates("numpy") or len(self._index.config.sources) > 1

    def _days(self, needs: Needs, firm: list[InstalledPin]) -> list[datetime.date | None]:
        """The days to resolve as of: the right one, then later ones for pins that need them."""
        if not self._can_apply_dates():
            return [None]
        dated = [*firm, *needs.yielding]
        released = [day + _AFTER_RELEASE for pin in dated if (day := self._uploaded(pin, needs.python))]
        floating = [
            x.floating if isinstance(x.floating, datetime.date) else today()
            for x in _releases(dated)
            if x.floating
        ]
        own = max(floating or released, default=today())
        days = [needs.as_of or own]
        if not needs.as_of or (released and own - _AFTER_RELEASE > needs.as_of):
            days += [own, own + _SECOND_TRY, today()]
        return list(dict.fromkeys(day if day < today() else None for day in days))

    def _uploaded(self, pin: InstalledPin, python: str) -> datetime.date | None:
        """A fork's wheel belongs to the time of the release that it is numbered after."""
        release = pin.version and self._index.release(pin.package, pin.version.partition("+")[0])
        return (release.wheels.get(minor(python)) or release.day) if release else None

    def _needs_build(self, pin: InstalledPin, python: str) -> bool:
        if isinstance(pin, LocatedPin):
            return pin.is_source
        release = self._index.release(pin.package, pin.version)
        return bool(release and release.needs_build(python))

    def _stub_parts(self, pin: InstalledPin) -> list[InstalledPin]:
        if isinstance(pin, LocatedPin) or not tensorrt.has_stubs(pin.package):
            return []
        release = self._index.release(pin.package, pin.version)
        return (
            [ReleasePin(part, release.parts_version or pin.version) for part in release.parts]
            if release
            else []
        )

    def _solve(
        self, attempt: _Attempt, firm: list[InstalledPin], soft: list[InstalledPin], day: datetime.date | None
    ) -> Solution:
        needs = attempt.needs

        def dated(query: Query) -> Solution:
            return undated.resolve(
                query, lambda x: self._compiler.ask(x, attempt.interpreter), self._has_dates
            )

        sdists = Sdists(self._index, needs.python, attempt.private, dated)

        def ask(pinned: list[InstalledPin], preferred: list[InstalledPin]) -> Solution:
            stubs = {pin.package: self._stub_parts(pin) for pin in pinned}
            wanted = [text for text in needs.requirements if not stubs.get(required_name(text))]
            parts = [part for group in stubs.values() for part in group]
            without_dates = {x for x in map(required_name, wanted) if day and not self._has_dates(x)}
            exempt = {pin.package for pin in (*pinned, *preferred, *parts)} | without_dates
            query = Query(
                tuple(sorted([*wanted, *map(str, parts)])),
                tuple(sorted({*needs.constraints, *map(self._line, pinned)})),
                day,
                tuple(sorted(exempt)) if day else (),
                tuple(sorted(map(str, _releases(preferred)))),
                tuple(
                    sorted({x.package for x in (*pinned, *preferred) if self._needs_build(x, needs.python)})
                ),
            )
            solution = prereleases.resolve(query, sdists.resolve)
            return replace(solution, undated=(*solution.undated, *(without_dates & solution.lines.keys())))

        try:
            return ask([*firm, *soft], [])
        except Unsatisfiable:
            if not soft:
                raise
        # uv keeps a preferred version wherever it can, which shows the pins that have to give way.
        lines = ask(firm, soft).lines
        return ask(
            [*firm, *(x for x in soft if pins.fulfils(lines.get(x.package, "").partition("==")[2], x.label))],
            [],
        )

    def _line(self, pin: InstalledPin) -> str:
        return f"{pin.package} @ {self._wheels.url(pin)}" if isinstance(pin, LocatedPin) else str(pin)


def _releases(pinned: list[InstalledPin]) -> list[ReleasePin]:
    return [pin for pin in pinned if isinstance(pin, ReleasePin)]


def _soft_pins(needs: Needs, firm: list[InstalledPin]) -> list[InstalledPin]:
    """The pins that hold only where they cause no conflict, without wheels that do not fit the Python."""
    taken = {pin.package for pin in firm}
    soft = {pin.package: pin for pin in (*needs.preferred, *needs.yielding) if pin.package not in taken}
    return [
        x
        for x in soft.values()
        if isinstance(x, ReleasePin) or x.is_source or minor(needs.python) in pythons_for(x.filename)
    ]
