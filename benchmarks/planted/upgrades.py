"""Check `upgrade`, and `bisect` of a command, against the truth of planted suites."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.planted import commands
from benchmarks.planted.suites import SuiteProber, SuiteWorld, generate
from benchmarks.planted.world import label, number
from harness.jobs.bisect import states
from harness.jobs.upgrade import holding_back
from harness.jobs.upgrade.holding_back import UpgradeResult
from harness.judges.investigation import Investigation
from harness.plan.cells import Cell
from harness.search.bisection import Scope
from harness.search.claims import Claim
from harness.search.prober import Measurements
from harness.spec.freeze import Freeze, FreezeEntry
from harness.spec.matrix import Known, Model, NamedEnvironment
from harness.spec.pins import Pin
from harness.spec.user_test import Compared, UserTest
from harness.stages import registry


def ends(prober: SuiteProber, compared: Compared) -> tuple[Cell, Cell]:
    freezes = (
        Freeze([FreezeEntry(x, Pin(x, label(n))) for x, n in end.items()]) for end in prober.suite.ends
    )
    matrix = replace(
        commands.matrix_of(prober.world, {}),
        models=(Model("test", "", test=UserTest(("pytest",), Path(), compared=compared)),),
        environments=tuple(
            NamedEnvironment(x, freeze=y) for x, y in zip(("from", "to"), freezes, strict=True)
        ),
        stages=(registry.TEST,),
    )
    old, new = (replace(x, slot="") for x in commands.job_of(prober, matrix).cells)
    return old, new


def upgrade(prober: SuiteProber, known: Sequence[Known] = ()) -> UpgradeResult:
    return holding_back.measure(
        Investigation(Measurements(prober), Scope()), [ends(prober, "numbers")], known
    )


def bisect(prober: SuiteProber) -> list[Claim]:
    return states.between(Investigation(Measurements(prober), Scope()), *ends(prober, "everything")).claims


def grades(suite: SuiteWorld) -> Iterator[str]:
    """What is true of the gate in this world, and then each mistake that it makes."""
    found = upgrade(SuiteProber(suite))
    is_broken = bool(suite.breaking(suite.ends[1]))
    yield "broken" if is_broken else "healthy"
    if is_broken and found.exit_code == 0:
        yield "passed although broken"
    if found.exit_code == 3 or (found.exit_code and not is_broken):
        yield "no verdict" if is_broken else "failed although healthy"
    if is_broken and any(x.is_blame for x in found.found.claims):
        yield "release named"
    labels = [cell.versions.stages[registry.TEST.name].labels for cell in found.newest if found.exit_code]
    if any(suite.breaking({x: number(own[x]) for x in suite.world.packages}) for own in labels):
        yield "broken set recommended"
    searched = bisect(SuiteProber(suite)) if suite.is_script else []
    if not all(_is_true(suite, claim) for claim in (*found.found.claims, *searched) if claim.is_blame):
        yield "wrong blame"
    if suite.is_script and any(x.strikes(suite.ends[1]) for x in suite.regressions) != any(
        x.is_blame for x in searched
    ):
        yield "changed output missed"


def _is_true(suite: SuiteWorld, claim: Claim) -> bool:
    """Each of its boundaries has to be where some regression begins or ends, and it names no flaky test."""
    flaky = {x.name for x in suite.tests if x.failure_rate}
    return flaky.isdisjoint(claim.tests) and all(
        any(
            number(x.bad) in span and number(x.good) not in span
            for y in suite.regressions
            if (span := y.when.get(x.package))
        )
        for x in claim.edges
    )


def tally(seeds: Iterable[int], flaky_rate: float = 0, fault_rate: float = 1) -> Counter[str]:
    return Counter(grade for seed in seeds for grade in grades(generate(seed, flaky_rate, fault_rate)))
