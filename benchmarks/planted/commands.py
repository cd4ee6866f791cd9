"""Do whole jobs in a planted world, up to their results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.planted.prober import PYTHON, FakeProber
from benchmarks.planted.world import Installed, World, day, label
from harness.assembly.matrix_run import CellFilter, MatrixRun, plan_matrix
from harness.checks.measured import Measured
from harness.jobs.bisect.matrix import bisect_matrix
from harness.jobs.bisect.states import bisect_states
from harness.jobs.nightly.night import run_night
from harness.jobs.nightly.past import Past
from harness.jobs.run.job import run_matrix
from harness.jobs.upgrade import job as upgrading
from harness.plan.cells import Cell
from harness.probing.measurements import Measurements
from harness.regressions.effort import Effort
from harness.results.format import CellResult, Results, StoredFinding
from harness.spec.freeze import Freeze, FreezeEntry
from harness.spec.matrix import Matrix, Model, NamedEnvironment
from harness.spec.pins import AxisValue, Choice, ReleasePin
from harness.stages import registry


@dataclass(frozen=True)
class Conclusion:
    results: Results
    asked: list[Measured]
    """The cells that the user named."""

    @classmethod
    def of(cls, prober: FakeProber, results: Results, asked: Sequence[CellResult]) -> "Conclusion":
        return cls(results, [Measured.stored(cell, prober.environments) for cell in asked])

    @property
    def findings(self) -> list[StoredFinding]:
        return self.results.findings


def matrix_of(world: World, axes: Mapping[str, Sequence[int | str]], without: Sequence[str] = ()) -> Matrix:
    def value(name: str, given: int | str) -> AxisValue:
        return ReleasePin(name, label(given)) if isinstance(given, int) else Choice(name, given)

    return Matrix(
        name="planted",
        source="planted",
        models=tuple(Model(name, "", name, Path(name)) for name in world.models),
        pythons=(PYTHON,),
        axes={name: tuple(value(name, x) for x in values) for name, values in axes.items()},
        install=tuple((name, "") for name in world.roots if name not in without),
        stages=registry.chain([registry.RUN]),
    )


def job_of(prober: FakeProber, matrix: Matrix, selection: CellFilter | None = None) -> MatrixRun:
    return MatrixRun(Measurements(prober), plan_matrix(prober.as_engine, matrix), selection or CellFilter())


def run(prober: FakeProber, matrix: Matrix, selection: CellFilter | None = None) -> Conclusion:
    results = run_matrix(prober.as_engine, job_of(prober, matrix, selection))
    return Conclusion.of(prober, results, results.cells)


def bisect(prober: FakeProber, matrix: Matrix) -> Conclusion:
    results = bisect_matrix(prober.as_engine, job_of(prober, matrix), Effort(horizon=matrix.as_of)).results
    return Conclusion.of(prober, results, results.cells)


def frozen(prober: FakeProber, matrix: Matrix, ends: Mapping[str, Installed]) -> list[Cell]:
    """The first model's cell under each of these freeze files, all of whose packages are installed."""
    environments = tuple(
        NamedEnvironment(
            name, freeze=Freeze([FreezeEntry(x, ReleasePin(x, label(n))) for x, n in end.items()])
        )
        for name, end in ends.items()
    )
    matrix = replace(matrix, axes={}, environments=environments, install=(("freeze", ""),))
    return [replace(cell, slot="") for cell in job_of(prober, matrix).cells[: len(ends)]]


def between(prober: FakeProber, good: Cell, bad: Cell) -> Conclusion:
    results = bisect_states(prober.as_engine, [[good]], [bad], Effort(), []).results
    return Conclusion.of(prober, results, results.cells[:2])


def bisect_freezes(
    prober: FakeProber, good: Installed, bad: Installed, matrix: Matrix | None = None
) -> Conclusion:
    return between(prober, *frozen(prober, matrix or matrix_of(prober.world, {}), {"good": good, "bad": bad}))


def upgrade(prober: FakeProber, old: Installed, new: Installed, matrix: Matrix) -> Conclusion:
    before, after = frozen(prober, matrix, {"from": old, "to": new})
    results = upgrading.between(prober.as_engine, [(before, after)], matrix.known, Effort(), []).results
    return Conclusion.of(prober, results, results.cells[:2])


def nights(prober: FakeProber, first: Matrix, second: Matrix, between: Callable[[], None]) -> Conclusion:
    """What the second of two nights concludes. The cells of both count as asked for."""
    before = run_night(prober.as_engine, first, Past(), "first", 2, [])
    between()
    results = run_night(prober.as_engine, second, Past(before.watch, before.results), "second", 2, []).results
    return Conclusion.of(prober, results, [*before.results.cells, *results.cells])


def as_of(matrix: Matrix, release: int) -> Matrix:
    return replace(matrix, as_of=day(release))
