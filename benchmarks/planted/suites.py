"""Worlds in which the user has a test suite or a script that prints, and a `Prober` that runs them."""

import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from benchmarks.planted.prober import FakeProber
from benchmarks.planted.world import Installed, Package, World, label
from harness.checks.measured import CommandOutput
from harness.checks.suite import holders
from harness.engine.pipeline.command import by_test
from harness.engine.store import Outcome
from harness.engine.trace import StageRun, Trace
from harness.plan.cells import Cell
from harness.results.format import NO_TESTS
from harness.stages import registry

Effect = Literal[
    "fails",
    "asserts",
    "skips",
    "vanishes",
    "crashes",
    "import",
    "conftest",
    "number",
    "word",
    "drifts",
    "logs",
]
_IN_A_SUITE: tuple[Effect, ...] = (
    "fails",
    "fails",
    "asserts",
    "skips",
    "vanishes",
    "crashes",
    "import",
    "conftest",
)
_Error = tuple[str, str]


@dataclass(frozen=True)
class Test:
    """A test of the suite, or a line of the script's output."""

    name: str
    failure_rate: float = 0
    """Whatever the versions. It is 1 for an old failure, and above 0 for a line that is noise."""
    has_version: bool = False
    """Whether its id, or its line, has the first package's version in it."""
    seconds: float = 0.1

    @property
    def file(self) -> str:
        return self.name.partition("::")[0]


@dataclass(frozen=True)
class Regression:
    effect: Effect
    test: Test
    when: Mapping[str, range]
    rate: float = 1
    needs_the_suite: bool = False
    """Whether it shows only when the whole suite runs."""

    def strikes(self, installed: Installed) -> bool:
        return all(installed[name] in span for name, span in self.when.items())


@dataclass(frozen=True)
class SuiteWorld:
    world: World
    tests: tuple[Test, ...]
    regressions: tuple[Regression, ...] = ()
    is_script: bool = False

    @property
    def ends(self) -> tuple[Installed, Installed]:
        packages = self.world.packages
        return dict.fromkeys(packages, 0), {name: x.releases - 1 for name, x in packages.items()}

    def breaking(self, installed: Installed) -> list[Regression]:
        """The regressions that must fail the gate under these versions."""
        return [x for x in self.regressions if x.strikes(installed)]


def generate(seed: int, flaky_rate: float = 0, fault_rate: float = 1) -> SuiteWorld:
    """With `flaky_rate`, one test fails so often under all versions. A regression shows at `fault_rate`."""
    draw = random.Random(f"suite {seed}")
    names, releases = [f"pkg{x}" for x in "abcdef"[: draw.randint(1, 6)]], draw.randint(2, 9)
    packages = {
        x: Package(
            releases, without_wheel=frozenset(y for y in range(1, releases - 1) if draw.random() < 0.07)
        )
        for x in names
    }
    is_script = not flaky_rate and fault_rate == 1 and draw.random() < 0.2
    ids = sorted(
        f"test_{draw.choice('xyz')}.py::test_{letter}" for letter in "abcdefghijkl"[: draw.randint(2, 12)]
    )
    tests = [Test(x, float(at > 0 and draw.random() < 0.15), draw.random() < 0.1) for at, x in enumerate(ids)]
    if flaky_rate:
        tests[-1] = Test(ids[-1], flaky_rate)

    def regression() -> Regression:
        def span() -> range:
            first = draw.randrange(1, releases)
            return range(first, draw.randint(first + 1, releases) if draw.random() < 0.25 else releases)

        effect: Effect = draw.choice(("number", "word", "drifts", "logs") if is_script else _IN_A_SUITE)
        when = {name: span() for name in draw.sample(names, min(draw.choice([1, 1, 1, 2]), len(names)))}
        test = draw.choice([x for x in tests if not x.failure_rate])
        return Regression(effect, test, when, fault_rate, effect == "fails" and draw.random() < 0.2)

    count = draw.choice([0, 0, 1, 1, 2, 3]) if fault_rate == 1 else 1
    return SuiteWorld(
        World(packages, tuple(names), seed=seed),
        tuple(tests),
        tuple(regression() for _ in range(count)),
        is_script,
    )


class SuiteProber(FakeProber):
    stage = registry.TEST

    def __init__(self, suite: SuiteWorld) -> None:
        super().__init__(suite.world)
        self.suite = suite
        self.runs: Counter[str] = Counter()
        """How often each test was run."""

    def related(self, *_: object) -> list[str]:
        return []

    def _trace(self, cell: Cell, fresh: bool) -> Trace:
        trace, installed = self._provided(cell)
        trace.source = None
        if installed is None:
            return replace(
                trace, stage_runs=[StageRun(self.stage, Outcome("N/A", "the pins cannot be installed"))]
            )
        assert cell.model.test is not None
        provided, only = trace.provided[self.stage.name], cell.model.test.only
        key = f"{provided.environment.id} {only} {cell.repeat.number if cell.repeat else 0}"
        if key not in self.executions:
            draw = random.Random(f"{self.world.seed} {key}")
            showing = [
                x
                for x in self.suite.regressions
                if x.strikes(installed) and draw.random() < x.rate and not (only and x.needs_the_suite)
            ]
            run = self._script if self.suite.is_script else self._pytest
            self.executions[key] = replace(run(installed, showing, only, draw), variables=self.variables)
        outcome = self.executions[key]
        trace.stage_runs = by_test(StageRun(self.stage, outcome, key, provided))
        trace.output = CommandOutput(
            outcome.details.get("printed"), logged=outcome.details.get("logged", ""), seconds=outcome.seconds
        )
        return trace

    def _script(
        self, installed: Installed, showing: list[Regression], only: tuple[str, ...], draw: random.Random
    ) -> Outcome:
        if any(regression.effect == "fails" for regression in showing):
            return Outcome("NG", "KeyError: 'always'", "KeyError")
        lines, logged = [], []
        for test in self.suite.tests:
            effects = [x.effect for x in showing if x.test == test]
            value = (
                draw.random() if test.failure_rate else 0.25 + effects.count("number") + draw.random() * 1e-7
            )
            version = f" with {label(installed[self.world.roots[0]])}" * test.has_version
            word = "gives" if "word" in effects else "is"
            lines.append(f"{test.name} {word} {value}{version} at {hex(draw.getrandbits(47))}")
            accuracy = 0.02 if "drifts" in effects else 0.9 + draw.random() / 50
            lines.append(f"{test.name} has the accuracy {accuracy}, after {draw.random() * 99:.1f} ms")
            logged.append(f"INFO:root:{test.name} scores {0.5 + effects.count('logs')}")
        if installed[self.world.roots[0]]:
            logged.append("check.py:3: DeprecationWarning: this goes in 2 releases")
        return Outcome("OK", seconds=1, details={"printed": "\n".join(lines), "logged": "\n".join(logged)})

    def _pytest(
        self, installed: Installed, showing: list[Regression], only: tuple[str, ...], draw: random.Random
    ) -> Outcome:
        if any(x.effect == "conftest" for x in showing):
            return Outcome("NG", "ImportError: in the conftest", "ImportError")
        passed: list[str] = []
        failed: dict[str, _Error] = {}
        left_out: dict[str, str] = {}
        seconds = 0.0
        for test in self.suite.tests:
            name = test.name + f"[{label(installed[self.world.roots[0]])}]" * test.has_version
            if only and set(only).isdisjoint(holders(name)):
                continue
            self.runs[test.name] += 1
            seconds += test.seconds
            effects = {x.effect for x in showing if x.test == test}
            if any(x.effect == "import" and x.test.file == test.file for x in showing):
                failed[test.file] = "ImportError", "ImportError: cannot import name 'gone'"
            elif "crashes" in effects:
                failed = dict.fromkeys(("", name), ("Crash", "process killed by SIGSEGV")) | failed
                break
            elif "skips" in effects:
                left_out[name] = "the test is skipped: it needs an older release"
            elif "asserts" in effects:
                failed[name] = "AssertionError", "AssertionError: assert 1 == 2"
            elif "fails" in effects or draw.random() < test.failure_rate:
                failed[name] = "KeyError", f"KeyError: '{'always' if effects else 'sometimes'}'"
            elif "vanishes" not in effects:
                passed.append(name)
        kind, message = next(iter(failed.values()), ("", ""))
        tests = {"failed": failed, "passed": passed, "left_out": left_out}
        if not failed and not passed:
            return Outcome("N/A", "pytest ran no test", NO_TESTS, tests=tests)
        return Outcome("NG" if failed else "OK", message, kind, seconds=seconds, tests=tests)
