"""Turn a stage's request into exact versions: which pins reach it, as of which day, and what gives way."""

import datetime
from dataclasses import dataclass, replace

from packaging.requirements import Requirement

from harness.envs import undated, wheels
from harness.envs.compiler import Answer, Compiler, Question, Unsatisfiable
from harness.envs.interpreters import Interpreter
from harness.errors import Unavailable
from harness.index import listing
from harness.index.catalogue import Index, today
from harness.once import Once
from harness.spec import pins
from harness.spec.pins import Pin, required_name
from harness.spec.releases import Release, minor
from harness.spec.setup import Request
from harness.stages import tensorrt
from harness.words import listed

_SHORTLY = datetime.timedelta(days=2)
_A_SEASON = datetime.timedelta(days=120)


@dataclass(frozen=True)
class Resolution:
    packages: dict[str, str]
    """Each package's label."""
    lines: tuple[str, ...]
    as_of: str
    notes: tuple[str, ...]


class Resolver:
    def __init__(self, index: Index, compiler: Compiler, wheel_store: wheels.Wheels) -> None:
        self._index = index
        self._compiler = compiler
        self._wheels = wheel_store
        self._resolved: Once[Resolution] = Once()

    def resolve(self, request: Request, interpreter: Interpreter) -> Resolution:
        """Only the pins that reach the environment go to uv, so cells that differ in others share it."""
        named = {pin.package for pin in (*request.pins, *request.yielding, *request.preferred)}
        named |= {required_name(text) for text in request.constraints}
        reached = {required_name(text) for text in request.requirements}
        while True:
            narrowed = replace(
                request,
                pins=tuple(pin for pin in request.pins if pin.package in reached),
                yielding=tuple(pin for pin in request.yielding if pin.package in reached),
                preferred=tuple(pin for pin in request.preferred if pin.package in reached),
                constraints=tuple(text for text in request.constraints if required_name(text) in reached),
            )
            resolution = self._resolved.get(narrowed, lambda: self._resolve(narrowed, interpreter))  # noqa: B023
            if not (resolution.packages.keys() & named) - reached:
                return resolution
            reached |= resolution.packages.keys()

    def _resolve(self, request: Request, interpreter: Interpreter) -> Resolution:
        firm = self._firm_pins(request)
        soft = _soft_pins(request, firm)
        days = self._days(request, firm)
        day, answer = self._first_solution(request, interpreter, firm, soft, days)
        lines = {name: line for name, line in answer.lines.items() if name not in request.excludes}
        packages = self._labels(lines, [*soft, *firm])

        notes = self._notes_on_dates(request, firm, day, set(answer.undated) - {x.package for x in soft})
        if day != days[0] and request.as_of:
            notes.append(f"a pin is newer than {request.as_of}, so its dependencies are as of {answer.day}")
        beaten = [p for p in request.yielding if not pins.fulfils(packages.get(p.package, p.label), p.label)]
        if beaten:
            changes = (f"{pin.package} {packages[pin.package]} for {pin.label}" for pin in beaten)
            notes.append(
                "in export, the recipe's requirements win over the freeze file: " + ", ".join(changes)
            )
        # A wheel that is published again under its version makes another environment.
        hashed = (" --hash=".join([line, *answer.hashes.get(name, ())]) for name, line in lines.items())
        return Resolution(packages, tuple(sorted(hashed)), answer.day, tuple(notes))

    def _notes_on_dates(
        self, request: Request, firm: list[Pin], day: datetime.date | None, without_dates: set[str]
    ) -> list[str]:
        if not self._dated():
            return ["the index gives no upload dates, so no date was applied: unpinned packages are today's"]
        if names := sorted(without_dates - {pin.package for pin in firm}):
            return [f"the index gives no upload dates for {listed(names)}, so today's releases were taken"]
        pinned = [x for x in firm if not x.wheel and not x.floating and not self._uploaded(x, request.python)]
        if pinned and not day and not request.as_of:
            names = sorted({pin.package for pin in pinned})
            return [f"the index gives no upload dates for {listed(names)}, so unpinned packages are today's"]
        return []

    def _firm_pins(self, request: Request) -> list[Pin]:
        """The pins that cannot give way. Raises `Unavailable` if one of them has no wheel."""
        firm = list(request.pins)
        for text in (*request.requirements, *request.constraints):
            parsed = Requirement(text)
            if not parsed.marker and (version := pins.exact_version(parsed)):
                firm.append(Pin(required_name(text), version))
        # A freeze file's pin gives way to the recipe only, not to the lack of a wheel.
        asked = {required_name(text): Requirement(text).specifier for text in request.requirements}
        unopposed = [x for x in request.yielding if x.package in asked and x.version in asked[x.package]]
        for pin in (*firm, *unopposed):
            self._check_installable(pin, request.python)
        return firm

    def _first_solution(
        self,
        request: Request,
        interpreter: Interpreter,
        firm: list[Pin],
        soft: list[Pin],
        days: list[datetime.date | None],
    ) -> tuple[datetime.date | None, Answer]:
        refusal = Unsatisfiable()
        for day in days:
            try:
                return day, self._solve(request, interpreter, firm, soft, day)
            except Unsatisfiable as error:
                refusal = error
        raise Unavailable(f"the pins cannot be installed together; change one of them: {refusal}")

    def _labels(self, lines: dict[str, str], pinned: list[Pin]) -> dict[str, str]:
        """Each installed package's label, from its line of the lock file."""
        packages = {name: line.partition("==")[2] for name, line in lines.items()}
        for pin in pinned:
            if pin.wheel and not packages.get(pin.package, "absent"):
                packages[pin.package] = pin.label
            elif any(part.package in lines for part in self._parts(pin)):
                packages[pin.package] = pin.version
        return {name: label or "from a URL" for name, label in sorted(packages.items())}

    def _check_installable(self, pin: Pin, python: str) -> None:
        if pin.wheel:
            wheels.check_fits(pin, python)
            return
        release = self._index.release(pin.package, pin.version)
        if not release:
            raise Unavailable(f"the index has no {pin}; pin another release, or give its wheel")
        if tensorrt.has_stubs(pin.package):
            self._check_parts(pin, release)
        if not release.runs_on(python):
            others = ", ".join(sorted(release.wheels, key=lambda x: int(x[2:]))[:8])
            cure = f"it has wheels for Python {others}" if others else "build one, and give its path"
            raise Unavailable(
                f"{pin.package} {pin.version} has no wheel for Python {minor(python)} on this platform, "
                f"and nothing is built from source; {cure}"
            )

    def _check_parts(self, pin: Pin, release: Release) -> None:
        found = [self._index.release(part.package, part.version) for part in self._parts(pin)]
        if not release.wheels or not all(part and part.wheels for part in found):
            raise Unavailable(
                f"the indexes lack the wheels of {pin.package} {pin.version} for this platform; from 8.6.1 "
                "they are on NVIDIA's package index, so add that to your extra indexes, or use an image"
            )

    def _has_dates(self, package: str) -> bool:
        return any(release.day for release in self._index.last_seen(package))

    def _dated(self) -> bool:
        """Whether a date can apply to any package. Of several indexes, one may have dates."""
        return self._has_dates("numpy") or self._index.has_several_sources

    def _days(self, request: Request, firm: list[Pin]) -> list[datetime.date | None]:
        """The days to resolve as of: the right one, then later ones for pins that need them."""
        if not self._dated():
            return [None]
        dated = [*firm, *request.yielding]
        released = [day + _SHORTLY for pin in dated if (day := self._uploaded(pin, request.python))]
        own = today() if any(pin.floating for pin in dated) else max(released, default=today())
        days = [request.as_of or own]
        if not request.as_of or (released and own - _SHORTLY > request.as_of):
            days += [own, own + _A_SEASON, today()]
        return list(dict.fromkeys(day if day < today() else None for day in days))

    def _uploaded(self, pin: Pin, python: str) -> datetime.date | None:
        """A fork's wheel belongs to the time of the release that it is numbered after."""
        release = self._index.release(pin.package, pin.version.partition("+")[0])
        return (release.wheels.get(minor(python)) or release.day) if release else None

    def _parts(self, pin: Pin) -> list[Pin]:
        if pin.wheel or not tensorrt.has_stubs(pin.package):
            return []
        release = self._index.release(pin.package, pin.version)
        return [Pin(part, release.parts_version or pin.version) for part in release.parts] if release else []

    def _solve(
        self,
        request: Request,
        interpreter: Interpreter,
        firm: list[Pin],
        soft: list[Pin],
        day: datetime.date | None,
    ) -> Answer:
        def ask(pinned: list[Pin], preferred: list[Pin]) -> Answer:
            stubs = {pin.package: self._parts(pin) for pin in pinned}
            wanted = [text for text in request.requirements if not stubs.get(required_name(text))]
            parts = [part for group in stubs.values() for part in group]
            without_dates = {x for x in map(required_name, wanted) if day and not self._has_dates(x)}
            exempt = {pin.package for pin in (*pinned, *preferred, *parts)} | without_dates
            question = Question(
                tuple(sorted([*wanted, *map(str, parts)])),
                tuple(sorted({*request.constraints, *map(self._line, pinned)})),
                day,
                tuple(sorted(exempt)) if day else (),
                tuple(sorted(str(pin) for pin in preferred if not pin.wheel)),
            )
            answer = undated.resolve(question, lambda x: self._compiler.ask(x, interpreter), self._has_dates)
            return replace(answer, undated=(*answer.undated, *(without_dates & answer.lines.keys())))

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

    def _line(self, pin: Pin) -> str:
        return f"{pin.package} @ {self._wheels.path(pin).as_uri()}" if pin.wheel else str(pin)


def _soft_pins(request: Request, firm: list[Pin]) -> list[Pin]:
    """The pins that may give way, without wheels that do not fit the Python."""
    taken = {pin.package for pin in firm}
    soft = {pin.package: pin for pin in (*request.preferred, *request.yielding) if pin.package not in taken}
    return [
        x for x in soft.values() if not x.wheel or minor(request.python) in listing.pythons_for(x.filename)
    ]
