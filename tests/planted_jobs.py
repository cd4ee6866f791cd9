"""Whole jobs, up to their reports, in a planted world. They build no environment."""

from benchmarks.planted import commands
from benchmarks.planted.prober import FakeProber
from benchmarks.planted.world import Fault, Package, World
from harness.jobs.nightly.archive import Archive
from harness.jobs.nightly.night import run_night
from harness.jobs.nightly.past import Past
from harness.report import mail


def fault(message, stage="load", **when):
    return Fault(f"Error: {message}", stage, when)


class PlantedEngine(FakeProber):
    def __init__(self, releases, *faults, models=("m",)):
        """`releases` has the number of each package's releases, which are named 1.0, 1.1 and so on."""
        packages = {name: Package(count) for name, count in releases.items()}
        super().__init__(World(packages, tuple(packages), faults, models))

    def run(self, selection=None, **axes):
        return commands.run(self, commands.matrix_of(self.world, axes), selection).results

    def bisect(self, **axes):
        return commands.bisect(self, commands.matrix_of(self.world, axes)).results

    def night(self, out, newest, keep=30, **axes):
        """One night, on which release 1.`newest` of each package is the newest. Gives it with its mail."""
        self.today, archive = newest, Archive(out)
        with archive.exclusive():
            past, name = archive.past(), archive.new_name()
            tonight = run_night(self, commands.matrix_of(self.world, axes), past or Past(), name, keep, [])
            archive.add(name, tonight.results, tonight.watch, lambda key: out / "no log", keep)
        return tonight, mail.summary(tonight.results, tonight.news, out, first_night=past is None)
