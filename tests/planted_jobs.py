"""Whole jobs, up to their reports, in a planted world. They build no environment."""

import time
from types import SimpleNamespace

from benchmarks.planted import commands
from benchmarks.planted.prober import PYTHON, FakeProber
from benchmarks.planted.world import Fault, Package, World
from harness.jobs.bisect.matrix import bisect_matrix
from harness.jobs.nightly.archive import Archive
from harness.jobs.nightly.night import run_night
from harness.jobs.nightly.past import Past
from harness.jobs.shared.matrix_run import CellFilter, MatrixRun, plan_matrix
from harness.report import mail
from harness.search.findings import as_finding
from harness.search.prober import Measurements


def fault(message, stage="load", **when):
    return Fault(f"Error: {message}", stage, when)


class PlantedEngine(FakeProber):
    def __init__(self, releases, *faults, models=("m",)):
        """`releases` has the number of each package's releases, which are named 1.0, 1.1 and so on."""
        packages = {name: Package(count) for name, count in releases.items()}
        super().__init__(World(packages, tuple(packages), faults, models))
        self.started, self.index = time.time(), self
        store = SimpleNamespace(has=lambda digest: False)
        self.steps = SimpleNamespace(executions=self.executions, seen=self.executions, store=store)

    def installed(self, python):
        return PYTHON, {}

    def use_references(self, *cells):
        """A planted world compares no outputs."""

    def check_files(self, cells):
        """Its models have no files."""

    def job(self, selection=None, **axes):
        plan = plan_matrix(self, commands.matrix_of(self.world, axes))
        return MatrixRun(Measurements(self), plan, selection or CellFilter())

    def run(self, selection=None, **axes):
        job = self.job(selection, **axes)
        return job.results(self, map(as_finding, job.measurements.settled(job.claims)))

    def bisect(self, **axes):
        return bisect_matrix(self, self.job(**axes), every_release=False)

    def night(self, out, newest, keep=30, **axes):
        """One night, on which release 1.`newest` of each package is the newest. Gives it with its mail."""
        self.today, archive = newest, Archive(out)
        with archive.exclusive():
            past, name = archive.past(), archive.new_name()
            tonight = run_night(self, commands.matrix_of(self.world, axes), past or Past(), name, keep, [])
            archive.add(name, tonight.results, tonight.watch, lambda key: out / "no log", keep)
        return tonight, mail.summary(tonight.results, tonight.news, out, first_night=past is None)
