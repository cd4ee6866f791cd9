"""What `run`, `bisect` and `nightly` conclude in a planted world, through their own deciding code."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.planted.prober import PYTHON, FakeProber
from benchmarks.planted.world import World, day, label
from harness.checks.measured import Measured
from harness.jobs.bisect import matrix as bisect_matrix
from harness.jobs.bisect import states
from harness.jobs.nightly import baseline, changes, search
from harness.jobs.nightly.past import Past
from harness.jobs.shared import narrowing
from harness.jobs.shared.matrix_run import MatrixRun
from harness.judges.investigation import Investigation
from harness.plan import grid
from harness.results.format import Finding, Results
from harness.results.nights import NightState
from harness.search.bisection import Scope
from harness.search.findings import as_finding
from harness.search.prober import Measurements
from harness.spec.freeze import Freeze, FreezeEntry
from harness.spec.matrix import Matrix, Model, NamedEnvironment
from harness.spec.pins import AxisValue, Choice, Pin
from harness.stages import registry


@dataclass(frozen=True)
class Conclusion:
    findings: list[Finding]
    asked: list[Measured]
    """The cells that the user named."""
    measurements: Measurements


def matrix_of(world: World, axes: Mapping[str, Sequence[int | str]], without: Sequence[str] = ()) -> Matrix:
    def value(name: str, given: int | str) -> AxisValue:
        return Pin(name, label(given)) if isinstance(given, int) else Choice(name, given)

    return Matrix(
        name="planted",
        source="planted",
        models=tuple(Model(name, "", name, Path(name)) for name in world.models),
        pythons=(PYTHON,),
        axes={name: tuple(value(name, x) for x in values) for name, values in axes.items()},
        install=tuple((name, "") for name in world.roots if name not in without),
        stages=registry.chain([registry.RUN]),
    )


def job_of(prober: FakeProber, matrix: Matrix, float_newest: bool = False) -> MatrixRun:
    return MatrixRun(Measurements(prober), grid.expand(matrix, prober, lambda _: (PYTHON, {}), float_newest))


def run(prober: FakeProber, matrix: Matrix) -> Conclusion:
    job = job_of(prober, matrix)
    return Conclusion(
        list(map(as_finding, job.measurements.settled(job.claims))), job.measure(), job.measurements
    )


def bisect(prober: FakeProber, matrix: Matrix) -> Conclusion:
    job = job_of(prober, matrix)
    claims = bisect_matrix.narrow_all(job, narrowing.investigation_of(job)).claims
    return Conclusion(list(map(as_finding, claims)), job.measure(), job.measurements)


def bisect_freezes(prober: FakeProber, good: Mapping[str, int], bad: Mapping[str, int]) -> Conclusion:
    """The first model between two freeze files, all of whose packages are installed."""
    freezes = (
        Freeze([FreezeEntry(x, Pin(x, label(release))) for x, release in side.items()])
        for side in (good, bad)
    )
    environments = tuple(
        NamedEnvironment(name, freeze=x) for name, x in zip(("good", "bad"), freezes, strict=True)
    )
    job = job_of(
        prober, replace(matrix_of(prober.world, {}), environments=environments, install=(("freeze", ""),))
    )
    answer = states.between(Investigation(job.measurements, Scope()), job.cells[0], job.cells[1])
    return Conclusion(
        list(map(as_finding, answer.claims)), job.measurements.measure(job.cells[:2]), job.measurements
    )


def nights(prober: FakeProber, first: Matrix, second: Matrix, between: Callable[[], None]) -> Conclusion:
    """What the second of two nights concludes. The cells of both count as asked for."""
    before = job_of(prober, first, float_newest=True)
    stored, start = before.stored(before.measure()), Past()
    watch = NightState(
        tool=baseline.tool_digest(),
        memories=changes.compare(stored, start).memories,
        last_good=changes.last_good("first", None, stored, start),
        environments=prober.environments,
    )
    between()
    job = job_of(prober, second, float_newest=True)
    found = search.inquire(job, Past(watch, Results(cells=stored)), dict.fromkeys(prober.world.models, ""))
    return Conclusion(
        [*found.searched, *found.unsearched], [*before.measure(), *job.measure()], job.measurements
    )


def as_of(matrix: Matrix, release: int) -> Matrix:
    return replace(matrix, as_of=day(release))
