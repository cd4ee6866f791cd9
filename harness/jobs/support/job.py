"""The job `support`."""

import datetime
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet

from harness.assembly import interruption, measured, session
from harness.checks.measured import Measured
from harness.engine.engine import Engine
from harness.errors import InputError
from harness.jobs.support import bounds, scan
from harness.plan.cells import Cell
from harness.plan.versions import PYTHON
from harness.probing.measurements import Measurements
from harness.regressions import compare
from harness.regressions.effort import WITHIN_GRID
from harness.regressions.findings import Finding, Flaky
from harness.regressions.investigate import Investigation
from harness.regressions.recommend import recommend
from harness.report import conclusions
from harness.report.support import verdict
from harness.request import requests, states, subjects
from harness.request.subjects import Subject
from harness.results.format import Results, Status, Supported
from harness.spec import pins
from harness.spec.pins import as_version
from harness.spec.releases import OWN_PYTHON, Release, by_number
from harness.spec.states import State, read_day
from harness.stages.onnxruntime import ONNXRUNTIME
from harness.words import headline, listed, shortened


@dataclass
class Line:
    """One model, or the test, along one package's releases."""

    package: str
    releases: list[str]
    cell: Callable[[str, Sequence[str]], Cell]
    """Gives a release its cell, under further constraints."""
    declared: SpecifierSet | None = None
    doubtful: Sequence[str] = ()
    """The releases that may not install, and are therefore never assumed to work."""
    cells: dict[str, Measured] = field(default_factory=dict)
    held: list[str] = field(default_factory=list)
    """Constraints on other packages, whose releases were found to make an edge."""

    @property
    def statuses(self) -> dict[str, Status]:
        return {x: self.cells[x].result.status for x in self.releases if x in self.cells}


def support(request: requests.SupportRequest) -> Results:
    runtimes = [request.model_copy(update={"runtime": (name,)}) for name in request.runtime] or [request]
    asked = [subject for each in runtimes for subject in subjects.read_subjects(each)[0]]
    with session.opened(request, session.out_folder(request, "support")) as job:
        lines = list(_lines(job.engine, request, states.one_for_each_model(job.engine, asked)))
        results = along(job.engine, lines, request.all)
        if request.since:
            results.notes.append(f"the releases before {request.since} were not tried, and may work too")
        return job.save(results, results.exit_code)


def along(engine: Engine, lines: Sequence[Line], every_release: bool) -> Results:
    newest = [line.cell(line.releases[-1], ()) for line in lines]
    engine.check_files(newest)
    engine.use_references(newest)  # An old release's own faults must not make the later ones look wrong.
    investigation = Investigation(measurements := Measurements(engine))

    def results(findings: Sequence[Finding]) -> Results:
        found = measured.of_search(engine, measurements, "support", "support", {x.package for x in lines})
        found.support = list(_records(lines, findings))
        found.notes += [
            f"{x.package} was tried with {listed(x.held)} where another release of that fails"
            for x in lines
            if x.held
        ]
        found.verdict = verdict(found.support) if found.support else ""
        return conclusions.conclude(found, recommend(measurements, findings, None, WITHIN_GRID)).results

    def work() -> list[Finding]:
        wanted = [
            x.releases if every_release else scan.first_choice(x.releases, {*_lowest(x), *x.doubtful})
            for x in lines
        ]
        while True:
            _measure(measurements, lines, wanted)
            edges = (pair for line in lines for pair in _edges(line))
            lost = [check for pair in edges for check in compare.compare(measurements, *pair)[:1]]
            findings = investigation.investigate(lost, WITHIN_GRID)
            if not any(wanted := [_without_other_culprits(line, findings) for line in lines]):
                return findings

    with interruption.keeping(lambda: results(investigation.so_far)):
        found = results(investigation.conclude(work))
    is_untested = all(cell.status == "N/A" for cell in found.cells)
    found.exit_code = 3 if is_untested else int(not all(record.specifier for record in found.support))
    return found


def _measure(measurements: Measurements, lines: Sequence[Line], wanted: Sequence[Sequence[str]]) -> None:
    """Measure each line's wanted releases, and then narrow its edges."""
    while any(wanted):
        asked = [(line, release) for line, own in zip(lines, wanted, strict=True) for release in own]
        cells = measurements.measure([line.cell(release, line.held) for line, release in asked])
        for (line, release), cell in zip(asked, cells, strict=True):
            line.cells[release] = cell
        wanted = [scan.next_choice(line.releases, line.statuses) for line in lines]


def _without_other_culprits(line: Line, findings: Sequence[Finding]) -> list[str]:
    """Hold back each dependency that made one of the line's edges. It gives the releases to try again.

    A release has the dependencies of its day, so one of those may have broken on that day.
    """
    before, own = len(line.held), list(line.cells.values())
    for finding in (x for x in findings if x.is_blame and line.package not in x.named):
        boundary = finding.boundaries[0]
        good, bad = as_version(boundary.good), as_version(boundary.bad)
        if good and bad and boundary.package != PYTHON and any(x.pair.bad in own for x in finding.lost):
            line.held.append(f"{boundary.package}{'<=' if good < bad else '>='}{good}")
    line.held[:] = dict.fromkeys(line.held)
    return [x for x, status in line.statuses.items() if status == "NG"] if line.held[before:] else []


def _lowest(line: Line) -> list[str]:
    return [x for x in line.releases if x in line.declared][:1] if line.declared else []


def _edges(line: Line) -> Iterator[tuple[Measured, Measured]]:
    """Each OK cell with the NG cell next to it."""
    tested = [line.cells[x] for x, status in line.statuses.items() if status != "N/A"]
    for older, newer in itertools.pairwise(tested):
        if older.result.status != newer.result.status:
            yield (older, newer) if older.result.status == "OK" else (newer, older)


def _records(lines: Sequence[Line], findings: Sequence[Finding]) -> Iterator[Supported]:
    by_package: dict[str, list[tuple[Line, list[str]]]] = {}
    for line in (x for x in lines if x.cells):
        statuses, model = line.statuses, next(iter(line.cells.values())).model
        works = scan.working(line.releases, statuses)
        by_package.setdefault(line.package, []).append((line, works))
        yield Supported(
            model=model,
            package=line.package,
            specifier=scan.specifier(line.releases, works),
            measured=statuses,
            assumed=[release for release in works if release not in statuses],
            edges=list(_reasons(line, findings)),
            bounds=[]
            if line.declared is None
            else list(bounds.faults(line.declared, line.releases, works, statuses)),
        )
    for package, own in ((package, own) for package, own in by_package.items() if own[1:]):
        releases = own[0][0].releases
        shared = [release for release in releases if all(release in works for _, works in own)]
        yield Supported(model="*", package=package, specifier=scan.specifier(releases, shared))


def _reasons(line: Line, findings: Sequence[Finding]) -> Iterator[str]:
    flaky = {x.pair.bad for finding in findings if isinstance(finding.cause, Flaky) for x in finding.lost}
    runs = [
        (status, [x for x, _ in run])
        for status, run in itertools.groupby(line.statuses.items(), lambda x: x[1])
    ]
    for at, (status, releases) in enumerate(runs):
        if status != "OK":
            # The reason is that of the release beside the working ones.
            cell = line.cells[releases[0] if at and runs[at - 1][0] == "OK" else releases[-1]]
            how = "could not be tested" if status == "N/A" else f"NG at {cell.result.stage}"
            span = " to ".join(dict.fromkeys((releases[0], releases[-1])))
            yield (
                f"{span}: {how}{', at times' if cell in flaky else ''}: "
                f"{shortened(headline(cell.result.message), 300)}"
            )


def _lines(engine: Engine, request: requests.SupportRequest, asked: Sequence[Subject]) -> Iterator[Line]:
    since = read_day(request.since, "--since") if request.since else datetime.date.min
    for given in asked:
        subject, declared = _with_project(engine, given)
        runtimes = [x.packages[0] for x in subject.matrix.runtimes or [ONNXRUNTIME]]
        packages = [pins.package_name(x, "--of") for x in request.of_]
        if not (packages := packages or (list(declared) if subject.model.is_only_a_test else runtimes)):
            raise InputError("--of is missing", "name a package, or give your project with --with .")
        for package in packages:
            as_of = subject.matrix.as_of
            listing = (
                x for x in by_number(engine.releases(package, as_of)) if x.regular and x.existed(as_of)
            )
            if not (releases := {x.version: x for x in listing if (x.day or since) >= since}):
                raise InputError(f"the index has no release of {package} to try")
            others = tuple(
                (f"{name}{allowed}", "--with") for name, allowed in declared.items() if name != package
            )
            own = replace(
                subject,
                matrix=replace(
                    subject.matrix, constraints=(*subject.matrix.constraints, *others), as_of=None
                ),
            )
            cells = _Cells(engine, own, package, releases)
            yield Line(package, list(releases), cells, declared.get(package), cells.doubtful)


def _with_project(engine: Engine, subject: Subject) -> tuple[Subject, dict[str, SpecifierSet]]:
    """The project's own ranges are what is in question, so they do not bind its wheel."""
    test, found = subject.model.test, dict[str, SpecifierSet]()
    for project in subject.matrix.projects if test else ():
        assert test is not None
        pin = engine.build_project(project.folder(test.folder), project.where, {})
        found |= bounds.declared(pin.location, subject.python or OWN_PYTHON)
    return replace(subject, matrix=replace(subject.matrix, admitted=dict.fromkeys(found, ""))), found


@dataclass(frozen=True)
class _Cells:
    """Gives a release its cell, with an interpreter and the dependencies of its day."""

    engine: Engine
    subject: Subject
    package: str
    releases: dict[str, Release]

    def __call__(self, version: str, held: Sequence[str]) -> Cell:
        python = self.subject.python or self._python(self.releases[version])
        state = State({self.package: pins.ReleasePin(self.package, version, where="--of")}, python=python)
        cell, _ = states.single_cell(self.engine, self.subject.between(state, state), state)
        if not any(self.engine.resolve(cell).labels_of(self.package)) and self.engine.resolve(cell).stages:
            raise InputError(
                f"--of {self.package}: no stage installs it", "give a test that uses it, after --"
            )
        return cell.with_setup(constraints=(*cell.setup.constraints, *held), environment=" ".join(held))

    @property
    def doubtful(self) -> list[str]:
        is_pure = not any(release.compiled for release in self.releases.values())
        pythons = {x: self.subject.python or self._python(release) for x, release in self.releases.items()}
        return [
            version
            for version, release in self.releases.items()
            if not release.runs_on(pythons[version])
            and not (is_pure and release.needs_build(pythons[version]))
        ]

    def _python(self, release: Release) -> str:
        """An installed one that was out by the release's day, if there is one."""

        def merit(python: str) -> tuple[bool, bool, int]:
            minor = int(python.partition(".")[2])
            # A Python comes out each autumn, as 3.8 did in 2019, and packages have wheels for it by spring.
            was_out = (release.day or datetime.date.max) >= datetime.date(2012 + minor, 3, 1)
            return (
                self.engine.has_python(python),
                was_out,
                -abs(minor - int(OWN_PYTHON.partition(".")[2])) if was_out else -minor,
            )

        return max(release.wheels or release.from_source, key=merit, default=OWN_PYTHON)
