"""`bisect` and `upgrade` of a planted test suite, between two freeze files that differ in 23 packages."""

import time
from types import SimpleNamespace

from benchmarks.planted import suites, upgrades
from benchmarks.planted.world import Package, World
from harness.jobs.bisect.states import bisect_states
from harness.jobs.upgrade.job import between
from harness.search.bisection import Scope


class SuiteEngine(suites.SuiteProber):
    """p7 1.5 breaks `test_lost`."""

    def __init__(self, *others):
        packages, lost = {f"p{n}": Package(9) for n in range(23)}, suites.Test("t.py::test_lost")
        fault = suites.Regression("fails", lost, {"p7": range(5, 9)})
        tests = lost, suites.Test("t.py::test_fine"), *others
        super().__init__(suites.SuiteWorld(World(packages, tuple(packages)), tests, (fault,)))
        self.started, self.index = time.time(), self
        self.steps = SimpleNamespace(executions=self.executions, seen=self.executions)

    def use_references(self, *cells):
        """A planted world compares no outputs."""

    def check_files(self, cells):
        """It has no files."""


def bisected():
    engine = SuiteEngine()
    good, bad = upgrades.ends(engine, "everything")
    ends = [good.with_setup(environment="good")], bad.with_setup(environment="bad")
    return bisect_states(engine, *ends, Scope(), [])


def upgraded():
    engine = SuiteEngine(suites.Test("t.py::test_old", failure_rate=1))
    return between(engine, [upgrades.ends(engine, "numbers")], [], [])
