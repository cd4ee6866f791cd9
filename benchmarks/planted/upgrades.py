"""Check `upgrade`, and `bisect` of a command, against the truth of planted suites."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.planted import commands
from benchmarks.planted.agreement import disagreements
from benchmarks.planted.suites import SuiteProber, SuiteWorld, generate
from benchmarks.planted.world import number
from harness.results.format import Results, StoredFinding
from harness.spec.matrix import Known, Matrix, Model
from harness.spec.user_test import Compared, UserTest
from harness.stages import registry


def of_the_test(matrix: Matrix, compared: Compared, known: Sequence[Known] = ()) -> Matrix:
    test = Model("test", "", test=UserTest(("pytest",), Path(), compared=compared))
    return replace(matrix, models=(test,), stages=(registry.TEST,), known=tuple(known))


def upgrade(prober: SuiteProber, known: Sequence[Known] = ()) -> Results:
    matrix = of_the_test(commands.matrix_of(prober.world, {}), "results", known)
    return commands.upgrade(prober, *prober.suite.ends, matrix).results


def bisect(prober: SuiteProber) -> Results:
    matrix = of_the_test(commands.matrix_of(prober.world, {}), "everything")
    return commands.bisect_freezes(prober, *prober.suite.ends, matrix).results


def blames(results: Results) -> list[StoredFinding]:
    return [finding for finding in results.findings if finding.kind in ("introduced", "fixed", "together")]


def grades(suite: SuiteWorld) -> Iterator[str]:
    """What is true of the gate in this world, and then each mistake that it makes."""
    found = upgrade(SuiteProber(suite))
    is_broken = bool(suite.breaking(suite.ends[1]))
    yield "broken" if is_broken else "healthy"
    if is_broken and found.exit_code == 0:
        yield "passed although broken"
    if found.exit_code == 3 or (found.exit_code and not is_broken):
        yield "no verdict" if is_broken else "failed although healthy"
    if is_broken and blames(found):
        yield "release named"
    for pins in found.recommendation.sets if found.recommendation and found.exit_code else ():
        if suite.breaking({name: number(pins.pins[name]) for name in suite.world.packages}):
            yield "broken set recommended"
    searched = blames(bisect(SuiteProber(suite))) if suite.is_script else []
    if not all(_is_true(suite, finding) for finding in (*blames(found), *searched)):
        yield "wrong blame"
    if suite.is_script and any(x.strikes(suite.ends[1]) for x in suite.regressions) != bool(searched):
        yield "changed output missed"
    if any(disagreements(found)):
        yield "disagrees with its cells"


def _is_true(suite: SuiteWorld, finding: StoredFinding) -> bool:
    """Each of its boundaries has to be where some regression begins or ends, and it names no flaky test."""
    good, bad = finding.last_good or finding.first_good, finding.first_bad or finding.last_bad
    ends = {finding.package: bad} if finding.package and bad else finding.packages
    return {test.name for test in suite.tests if test.failure_rate}.isdisjoint(finding.tests) and all(
        any(
            number(label) in span and not (good and number(good) in span)
            for regression in suite.regressions
            if (span := regression.when.get(name))
        )
        for name, label in ends.items()
    )


def tally(seeds: Iterable[int], flaky_rate: float = 0, fault_rate: float = 1) -> Counter[str]:
    return Counter(grade for seed in seeds for grade in grades(generate(seed, flaky_rate, fault_rate)))
