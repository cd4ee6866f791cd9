"""`bisect` and `upgrade` of a planted test suite, between two freeze files that differ in 23 packages."""

from benchmarks.planted import suites, upgrades
from benchmarks.planted.world import Package, World


class SuiteEngine(suites.SuiteProber):
    """p7 1.5 breaks `test_lost`."""

    def __init__(self, *others):
        packages, lost = {f"p{n}": Package(9) for n in range(23)}, suites.Test("t.py::test_lost")
        fault = suites.Regression("fails", lost, {"p7": range(5, 9)})
        tests = lost, suites.Test("t.py::test_fine"), *others
        super().__init__(suites.SuiteWorld(World(packages, tuple(packages)), tests, (fault,)))


def bisected():
    return upgrades.bisect(SuiteEngine())


def upgraded():
    return upgrades.upgrade(SuiteEngine(suites.Test("t.py::test_old", failure_rate=1)))
